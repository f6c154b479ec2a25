// The value that a NumPy function is called with, so that what it computes is recorded.
//
// The common cases are here, for speed: scalars, and arrays of one shape. Everything else goes to
// talweg/_tracing.py, which takes it apart into those.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "recording.hpp"

namespace talweg::python {

class Tracer {
 public:
  /// The array's elements are the node's rows, in C order. A uniform node fills any shape.
  Tracer(std::shared_ptr<Recording> recording, NodeId node, Shape shape = {})
      : recording(std::move(recording)), shape(std::move(shape)), node_(node) {}

  [[nodiscard]] NodeId node();
  /// Whether it depends on a parameter.
  [[nodiscard]] bool varies() const {
    return blocks.is_valid() || recording->graph[node_].has_parameter;
  }
  /// Element `index` of a vector.
  [[nodiscard]] Tracer element(std::size_t index);
  /// Python's `sum` adds elements one by one. While they are neighbours, that stays one node.
  [[nodiscard]] std::optional<Tracer> plus_next_elements(const Tracer& next) const;
  [[nodiscard]] bool is_elements() const { return elements_.count > 0; }
  /// The long vector that this is one element of, and its index there.
  [[nodiscard]] std::optional<std::pair<Tracer, std::size_t>> origin() const;

  std::shared_ptr<Recording> recording;
  Shape shape;
  /// Whether NumPy would hold it as bool.
  bool logical = false;
  /// A `talweg._blocks.Blocks`, for an array that is not one node.
  nb::object blocks;

 private:
  NodeId node_;
  /// If there are any, the tracer is the sum of these rows of `node_`, not yet taken.
  struct {
    std::size_t length = 0;
    std::size_t first = 0;
    std::size_t count = 0;
  } elements_;
};

/// `count` values of a traced result.
struct Part {
  NodeId node;
  std::size_t count;
};

/// Runs `call`, which passes tracers to a function and returns the parts of its result, and closes
/// the recording. If the function cannot be traced there are no parts, and the recording says why.
[[nodiscard]] std::vector<Part> record(const std::shared_ptr<Recording>& recording,
                                       const std::function<std::vector<Part>()>& call);

/// What a traced function returned, flattened.
[[nodiscard]] std::vector<Part> parts_of(const std::shared_ptr<Recording>& recording,
                                         nb::handle result);

/// The whole parameter vector.
[[nodiscard]] nb::object parameter_vector(const std::shared_ptr<Recording>& recording);

/// An attribute of `talweg._tracing`, whose import gives Tracer its remaining methods.
[[nodiscard]] nb::object tracing(const char* name);

}  // namespace talweg::python
