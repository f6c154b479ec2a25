// Giving a fit the intervals that its options ask for.
#pragma once

#include "fit/constraints/restrictions.hpp"
#include "problem/curve/curve_values.hpp"

namespace talweg {

/// The bounds of one of the Quantities.
[[nodiscard]] Interval bounds_of(const FitProblem& problem, std::size_t quantity);

void add_symmetric_intervals(const FitProblem& problem, const Dispersion& scatter,
                             FitResult& result);

/// Profile or bootstrap intervals, if `options` asks for them, for a result that converged.
void add_intervals(const FitProblem& problem, const squares::Solution& solution,
                   const Dispersion& scatter, const Quantities& quantities,
                   const Restrictions& restrictions, const FitOptions& options, FitResult& result);

}  // namespace talweg
