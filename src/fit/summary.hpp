// From a solution to a result: errors, goodness of fit, the verdict in words, and warnings.
#pragma once

#include <string_view>

#include "fit/search/strategy.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/quantities.hpp"

namespace talweg {

[[nodiscard]] Dispersion scatter_of(const FitProblem& problem, const squares::Solution& solution);

[[nodiscard]] FitResult summarize(const FitProblem& problem, const Found& found,
                                  const Dispersion& scatter);
[[nodiscard]] inline FitResult summarize(const FitProblem& problem, const Found& found) {
  return summarize(problem, found, scatter_of(problem, found.solution));
}

/// The quantities beyond the parameters, with errors by the first-order rule.
void add_derived(const FitProblem& problem, const squares::Solution& solution,
                 const Dispersion& scatter, const Quantities& quantities, FitResult& result);

/// Sets the degrees of freedom, the reduced chi-square and the information criteria, from the
/// result's objective, points and prepared model.
void add_statistics(std::size_t fitted, FitResult& result);

[[nodiscard]] std::string_view fit_verdict(Status status);
/// For a result that did not converge: says so if these slots, of which there may be none, ran off.
void explain_runaways(const PreparedModel& prepared, std::span<const std::size_t> slots,
                      FitResult& result);
void mark_interrupted(FitResult& result);
[[nodiscard]] Warning restarted_warning();

}  // namespace talweg
