// Trying points on a sample: solving exactly for the linear parameters, and descending.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "problem/curve/curve_values.hpp"
#include "solve/squares/dense_model.hpp"
#include "start/terms.hpp"

namespace talweg::start {

/// A point with its cost, which is infinite where the model is not finite.
struct Candidate {
  std::vector<double> point;
  double cost = infinity;
};

/// In standard errors. Among many places, widths or frequencies, noise alone reaches four or five.
inline constexpr double significant = 6;

class Trials {
 public:
  /// The sample comes from a Sampler, and must outlive it.
  explicit Trials(const FitProblem& sample);
  ~Trials();

  /// Moves the linear parameters that are not `held` (which may be empty) to their best values
  /// within the bounds.
  void project(Candidate& candidate, std::span<const char> held);
  /// Runs variable projection on the parameters that are not `held`.
  void descend(Candidate& candidate, std::span<const char> held, std::size_t iterations,
               double tolerance);
  /// The same where `jumps` move a discontinuity. One that has a slope too stops the descent when
  /// it reaches a row, so the other parameters then go on without it.
  void descend_past_jumps(Candidate& candidate, const Indices& jumps, std::span<const char> held,
                          std::size_t iterations, double tolerance);
  /// Moves each of `jumps` downhill by a compass search. Returns whether the cost fell.
  bool slide_jumps(Candidate& candidate, const Indices& jumps);
  /// Whether no change in the parameters comes near to having no effect.
  [[nodiscard]] bool is_determined(std::span<const double> point);
  /// How many standard errors each term's height lies from zero; 0 if it is undetermined.
  [[nodiscard]] std::vector<double> significance(std::span<const double> point,
                                                 std::span<const Term> terms);
  /// Model - data, weighted.
  [[nodiscard]] std::vector<double> residuals(std::span<const double> point);

  /// Whether a cost is so near zero that nothing could be lower.
  [[nodiscard]] bool is_exact(double cost) const;
  /// Whether a cost is below another by more than this fraction of it, and more than rounding.
  [[nodiscard]] bool is_lower(double cost, double other, double fraction) const;
  [[nodiscard]] const FitProblem& sample() const { return sample_; }
  /// A count of the arithmetic so far, in units of about a nanosecond. The clock counts only
  /// where a callback is slow.
  [[nodiscard]] double work() const;
  [[nodiscard]] double projection_work() const { return projection_work_; }
  void add_work(double work) { work_ += work; }

 private:
  class Basis;

  void slide(Candidate& best, std::size_t i, std::size_t partner, double sign, double step);
  double step_linear(std::span<const double> point, std::span<const char> held);

  const FitProblem& sample_;
  std::vector<std::size_t> linear_;
  std::unique_ptr<squares::Residuals> residuals_;
  std::unique_ptr<Basis> basis_;
  CurveValues curve_;
  squares::DenseModel model_;
  std::vector<double> penalty_;
  std::vector<double> step_;
  double projection_work_;
  double descent_work_;
  double first_slow_seconds_;
  double work_ = 0;
};

}  // namespace talweg::start
