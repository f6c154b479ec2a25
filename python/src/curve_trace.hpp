// Tracing a model f(x, *parameters), and running a trace that is no formula for one row.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "eval/evaluator.hpp"
#include "recording.hpp"

namespace talweg::python {

struct CurveCall {
  nb::handle function;
  nb::handle x;
  /// Null unless x has a number for each row.
  const Array* flat_x;
  std::size_t rows;
  std::span<const std::string> parameters;
};

struct TraceWay {
  /// With x hidden in a tracer too, the graph is a formula in x. Otherwise the function is given x
  /// itself, and whatever it computes from x alone is captured.
  bool hides_x = true;
  bool mirrored = false;
};

struct CurveTrace {
  /// Its `refusal` says why, if there is no root.
  std::shared_ptr<Recording> recording;
  std::optional<NodeId> root;
  bool hid_x = false;
  /// Whether the value has fewer dimensions than each predictor.
  bool flattens = false;
};

/// Begins in this way, and goes on to whichever other a refusal points to.
[[nodiscard]] CurveTrace trace_curve(const CurveCall& call, TraceWay way);

/// The name, with underscores after it until no parameter has it.
[[nodiscard]] std::string unused_name(std::string name, std::span<const std::string> parameters);

/// A model that works on whole arrays, as a convolution or a linear system does, compiled for the
/// x that it was traced at. Use it with the GIL held.
class ArrayCurve {
 public:
  explicit ArrayCurve(CurveTrace trace);

  /// Its first predictor.
  [[nodiscard]] std::span<const double> x() const;
  /// For each row, the value or else the derivative by each parameter.
  [[nodiscard]] std::vector<double> run(bool differentiate, std::span<const double> parameters);

 private:
  std::shared_ptr<Recording> recording_;
  Program values_;
  Program slopes_;
};

}  // namespace talweg::python
