// Fitting counts by their Poisson likelihood.
#pragma once

#include "fit/search/local.hpp"

namespace talweg {

[[nodiscard]] Found fit_counts(const FitProblem& problem, const FitOptions& options);

/// As `solve_from`, but counts can also end where the model is zero in an empty bin.
[[nodiscard]] squares::Solution solve_within_domain(const JointProblem& joint,
                                                    std::span<const double> start,
                                                    const FitOptions& options);

/// A descent that can end there, and start where the model is negative.
[[nodiscard]] squares::Solution descend_to_edge(const JointProblem& joint,
                                                std::span<const double> start);

/// Whether a small part of a standard error would make the model of counts negative.
[[nodiscard]] bool is_at_edge(const JointProblem& joint, const squares::Solution& solution);

}  // namespace talweg
