// The exact optimum, by Newton's method.
#pragma once

#include <optional>

#include "train/cost/outcome.hpp"

namespace talweg::training {

struct NewtonSettings {
  /// The size of the last step in standardised units. What is left after it is far smaller.
  std::optional<double> tolerance;
  std::size_t most_iterations = 300;
  /// May be null.
  Monitor* monitor = nullptr;
  /// If not null: the evaluation at the start, with the Gram matrix of a large sample, which is
  /// used while it serves.
  const Evaluation* borrowed = nullptr;
};

/// Minimizes over some of the pages, from a start.
[[nodiscard]] Outcome newton(Objective& objective, const Pages& pages, Vector start,
                             const NewtonSettings& settings);

/// Minimizes over all the rows. Where there are many, it starts from the answer for a sample.
[[nodiscard]] Outcome solve_exactly(Objective& objective, NewtonSettings settings);

/// A scale for Huber's loss that suits the residuals of a robust fit: 95% efficient if they are
/// normal.
[[nodiscard]] double estimate_huber_scale(Objective& objective);

}  // namespace talweg::training
