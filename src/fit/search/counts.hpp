// Fitting counts by their Poisson likelihood.
#pragma once

#include "fit/search/strategy.hpp"

namespace talweg {

[[nodiscard]] Found fit_counts(const FitProblem& problem, const FitOptions& options);

/// A descent that can end where the model is zero in an empty bin, and start where it is negative.
[[nodiscard]] squares::Solution descend_to_edge(const FitProblem& problem,
                                                std::span<const double> start);

/// Whether a small part of a standard error would make the model negative.
[[nodiscard]] bool is_at_edge(const FitProblem& problem, const squares::Solution& solution);

}  // namespace talweg
