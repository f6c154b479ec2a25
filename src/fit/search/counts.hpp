// Keeping a fit of counts, successes or events where its likelihood exists.
#pragma once

#include "fit/search/local.hpp"

namespace talweg {

/// Under least squares, with about the variance that each count suggests.
[[nodiscard]] FitProblem weighted_by_counts(const FitProblem& problem);

/// Refits the plain twins of the blocks to counts that are raised ever further, until the
/// likelihood exists.
[[nodiscard]] std::vector<double> lifted_start(const JointProblem& joint, const JointProblem& twins,
                                               std::vector<double> point);

/// As `solve_from`, but counts can also end where the model is zero in an empty bin.
[[nodiscard]] squares::Solution solve_within_domain(const JointProblem& joint,
                                                    std::span<const double> start,
                                                    const FitOptions& options);

/// A descent that can end there, and start where the model is negative.
[[nodiscard]] squares::Solution descend_to_edge(const JointProblem& joint,
                                                std::span<const double> start);

/// Whether a small part of a standard error would carry the model out of its domain.
[[nodiscard]] bool is_at_edge(const JointProblem& joint, const squares::Solution& solution);

}  // namespace talweg
