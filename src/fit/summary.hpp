// From a solution to a result: errors, goodness of fit, the verdict in words, and warnings.
#pragma once

#include <optional>
#include <string_view>

#include "fit/search/local.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/quantities.hpp"

namespace talweg {

/// The status and its message, the objective and the effort. `message` may be empty.
void state_outcome(const FitProblem& problem, const squares::Solution& solution,
                   std::string_view message, const Dispersion& scatter, const FitOptions& options,
                   FitResult& result);

/// The parameters of one block with their errors, its outliers, and the warnings about it.
void add_estimates(const FitProblem& problem, const squares::Solution& solution,
                   const Dispersion& scatter, FitResult& result);

/// The quantities beyond the parameters, with errors by the first-order rule.
void add_derived(const FitProblem& problem, const squares::Solution& solution,
                 const Dispersion& scatter, const Quantities& quantities, FitResult& result);

/// Sets the degrees of freedom, the reduced chi-square and the information criteria, from the
/// result's objective, points and prepared model.
void add_statistics(std::size_t fitted, FitResult& result);

/// See FitResult::log_weight.
[[nodiscard]] double log_weight_of(const FitProblem& problem);

/// For counts and successes, once the result has its statistics and any `poor_fit`.
void warn_of_overdispersion(FitResult& result);

/// Gives the whole `poor_fit`, if more of its groups have it than chance explains, or if the stated
/// errors rule out the sum of their chi-squares.
void warn_of_poor_groups(FitResult& whole);

/// Gives the whole what is the same in all of its groups, and the warnings about that.
void gather_shared(const Quantities& quantities, std::span<const char> shared, FitResult& whole);

/// For a fit that did not converge. If values ran off to infinity, its status and message then say
/// so, and the warning names them.
[[nodiscard]] std::optional<Warning> explain_runaways(const JointProblem& joint, Found& found);

void mark_interrupted(FitResult& result);
[[nodiscard]] Warning restarted_warning();

}  // namespace talweg
