// A Python function of a vector, traced if it can be: an objective, constraints, or residuals.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "talweg/function.hpp"
#include "tracer.hpp"

namespace talweg::python {

/// Copies what a function returned into `out`, whose size it must have. `what` names it in
/// messages.
void fill_from(nb::handle numbers, std::span<double> out, const char* what);

/// The callbacks that it hands out look at it, so it must outlive them.
class Code {
 public:
  /// `derivatives` may hold "gradient", "value_and_gradient", "hessian", "hessian_times" and
  /// "jacobian", which are for when it runs as a callback. Given a `reason`, it is not traced.
  Code(nb::object function, nb::handle start, nb::dict derivatives, std::string reason);

  [[nodiscard]] bool traced() const { return !parts_.empty(); }
  /// Why it is not.
  [[nodiscard]] const std::string& reason() const { return reason_; }
  [[nodiscard]] const Recording& recording() const { return *recording_; }
  [[nodiscard]] const std::vector<Run>& parts() const { return parts_; }
  [[nodiscard]] std::span<const double> start() const { return recording_->point; }

  /// How many times the function has been called, to trace it or for its values.
  [[nodiscard]] std::size_t calls() const { return calls_; }

  [[nodiscard]] Traced replayed() const;
  [[nodiscard]] Callbacks callbacks() const;
  [[nodiscard]] VectorCallbacks vector_callbacks() const;

  /// Checks the trace's values at x against a real call. If they differ, it is a callback from now
  /// on, and the result is false.
  bool confirm(std::span<const double> x, std::span<const double> values);
  bool confirm(std::span<const double> x) { return confirm(x, traced_values(x)); }
  /// The same, with the values of a real call that was made already.
  bool compare(std::span<const double> x, std::span<const double> values,
               std::span<const double> called);
  [[nodiscard]] bool has_gradient() const;
  /// Whether the user's gradient at x is this one.
  [[nodiscard]] bool gradient_matches(std::span<const double> x,
                                      std::span<const double> exact) const;
  void use_callback(std::string reason);
  /// For a function whose derivatives are about to come from differences, each of which takes a
  /// call.
  void warn_if_slow() const;

  /// Calls it, or another function, with the GIL, and fills `out`, which must be the right size.
  void call(std::span<const double> x, std::span<double> out) const { call(callee(), x, out); }
  static void call(nb::handle function, std::span<const double> x, std::span<double> out,
                   const char* what = "the function's result");

 private:
  [[nodiscard]] nb::handle callee() const {
    ++calls_;
    return function_;
  }
  void trace(bool mirrored);
  [[nodiscard]] std::vector<double> traced_values(std::span<const double> x) const;

  nb::object function_;
  mutable std::size_t calls_ = 0;
  nb::dict derivatives_;
  std::shared_ptr<Recording> recording_;
  std::vector<Run> parts_;
  std::string reason_;
  /// Whether it was to be traced, and could not be.
  bool refused_ = false;
  /// The largest value seen, which bounds the terms that cancel near a minimum or a root.
  double largest_ = 0;
};

}  // namespace talweg::python
