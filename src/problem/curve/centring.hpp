// Fitting exponentials whose data lie far from the origin, as calendar years and timestamps do.
//
// There the amplitude of a*exp(-k*x) is vast and the exponential tiny, so their squares leave the
// range of a double. The same curve is A*exp(-k*(x - x0)), with a reference x0 among the data. A
// centred model has A in the slot of a, and x0 in a further slot. Its parameter a is the formula
// A*exp(k*x0), as a tied one would be.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg {

/// What is to be centred in the blocks of one fit, and where.
class Centring {
 public:
  Centring(std::span<const FitProblem> blocks, const FitOptions& options);
  /// For one block, with the references of another fit of the same model and options.
  Centring(const FitProblem& block, const FitOptions& options, std::span<const double> references);

  /// Gives a block its centred model and start, if it needs them. The problem may have been set up
  /// again with shared parameters fixed, whose slots then have the centred meaning too.
  void apply(std::size_t block, FitProblem& problem) const;

 private:
  void choose_form(std::span<const FitProblem> blocks, const FitOptions& options);

  /// By block and abscissa; NaN for one that is left as it is. Empty if all are.
  std::vector<std::vector<double>> references_;
  /// Flags for each parameter and then each abscissa: all that the centred model depends on.
  std::string form_;
};

/// The slots of a problem's references. Empty unless it is centred.
[[nodiscard]] inline std::span<const double> references_of(const FitProblem& problem) {
  const PreparedModel& prepared = *problem.prepared;
  return std::span(problem.slots).first(prepared.slot_count).last(prepared.reference_count);
}

/// The curve as a formula, in which the parameters' names stand for their slots.
[[nodiscard]] std::string centred_formula(const PreparedModel& prepared,
                                          std::span<const double> references);

}  // namespace talweg
