// The exact optimum, by Newton's method.
#pragma once

#include <cstddef>
#include <optional>

#include "train/cost/outcome.hpp"

namespace talweg::training {

struct NewtonSettings {
  /// The size of the last step in standardised units. What is left after it is far smaller.
  std::optional<double> tolerance;
  std::size_t most_iterations = 300;
  /// May be null.
  Monitor* monitor = nullptr;
  /// Whether the outcome starts with its evaluation, in which the Gram matrix is a large sample's.
  bool sampled_hessian = false;
};

/// Minimizes over some of the pages, from the outcome's point.
void newton(Objective& objective, const Pages& pages, const NewtonSettings& settings,
            Outcome& outcome);

/// Minimizes over all the rows, from the answer for a sample of the rows or of the features.
void solve_exactly(Objective& objective, NewtonSettings settings, Outcome& outcome);

/// Gives Huber's loss a scale that suits the residuals of a robust fit: 95% efficient if they are
/// normal.
void estimate_huber_scale(Objective& objective);

/// The objective's own scale of Huber's loss; or if rounding would hide that, a larger one at which
/// the loss is still all but a multiple of the absolute value.
[[nodiscard]] double solvable_huber_scale(Objective& objective);

}  // namespace talweg::training
