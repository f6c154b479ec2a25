// The value that a NumPy function is called with, so that what it computes is recorded.
//
// Arithmetic on doubles of one shape is here, for speed. The rest of NumPy is in talweg/_tracing,
// which builds it from the pieces in tracer_arrays.cpp.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "expr/complex.hpp"
#include "storage.hpp"

namespace talweg::python {

/// An ndarray or one of NumPy's scalars. See talweg/_tracing/values.py for the terms.
struct Tracer {
  /// A new array whose elements are the value's rows, in C order; or with no shape, a scalar.
  Tracer(std::shared_ptr<Recording> recording, ComplexNode value, Shape shape = {});
  /// The same, for the storages of the real and perhaps the imaginary parts.
  Tracer(std::shared_ptr<Recording> recording, std::array<std::shared_ptr<Storage>, 2> parts,
         Shape shape, char kind);

  [[nodiscard]] std::size_t size() const { return element_count(shape); }
  [[nodiscard]] bool is_symbolic() const { return !wrapped.is_valid() && recording->open; }
  /// Whether it depends on a parameter.
  [[nodiscard]] bool varies() const;
  /// Whether it is all of a storage, in the order in which NumPy would hold it.
  [[nodiscard]] bool is_in_order() const { return !places.is_valid() && parts[0]->ordered; }

  /// Its elements in C order, as the rows of a node or as a uniform node.
  [[nodiscard]] ComplexNode value() const;
  [[nodiscard]] NodeId node() const { return value().real; }
  [[nodiscard]] std::vector<Element> elements(std::size_t part) const;
  /// The ndarray of its elements' places in the storage.
  [[nodiscard]] nb::object place_array() const;

  /// Each takes places that NumPy chose from `place_array()`.
  [[nodiscard]] Tracer element(std::int32_t place) const;
  [[nodiscard]] Tracer view(nb::object chosen) const;

  /// Null for one that wraps an ndarray outside any trace.
  std::shared_ptr<Recording> recording;
  std::array<std::shared_ptr<Storage>, 2> parts;
  Shape shape;
  /// NumPy's letter for its type: b, i, f or c.
  char kind;
  bool is_scalar = false;
  /// Null if it is all of the storage, in C order.
  nb::object places;
  /// If set, it is only this ndarray, and has no storage.
  nb::object wrapped;
};

/// Null if the value is not one.
[[nodiscard]] Tracer* as_tracer(nb::handle value);
[[nodiscard]] nb::object to_python(Tracer tracer);
/// An ndarray of whole numbers, flattened.
[[nodiscard]] RowList rows_of(nb::handle places);

/// The trace that this thread is making, or null.
[[nodiscard]] const std::shared_ptr<Recording>& current_recording();
/// The same, for an operation on this tracer. Refuses one that belongs to another trace.
Recording& recording_of(const Tracer& tracer);

/// Calls the function with `arguments()`, hands its result to `finish`, and closes the recording.
/// If it cannot be traced the result is false, and the recording says why.
[[nodiscard]] bool record(const std::shared_ptr<Recording>& recording, nb::handle function,
                          const std::function<nb::tuple()>& arguments,
                          const std::function<void(const Tracer&)>& finish);

/// A result as a few nodes that follow one another: one for each array that it was joined from.
[[nodiscard]] std::vector<Run> runs_of(const Tracer& result);

/// An attribute of `talweg._tracing`, whose import gives Tracer its remaining methods.
[[nodiscard]] nb::object tracing(const char* name);

/// The operation that a ufunc of this name is, and whether that takes its operands in reverse.
[[nodiscard]] std::optional<std::pair<Op, bool>> operation_named(std::string_view name);
void bind_array_pieces(nb::module_& module, nb::class_<Tracer>& type);

}  // namespace talweg::python
