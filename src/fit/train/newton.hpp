// The exact optimum, by Newton's method.
#pragma once

#include "fit/train/outcome.hpp"

namespace talweg::training {

struct NewtonSettings {
  /// The size of the last step in standardised units. What is left after it is far smaller.
  double tolerance = 1e-6;
  std::size_t most_iterations = 300;
  /// May be null.
  Monitor* monitor = nullptr;
};

/// Minimizes over some of the pages, from a start.
[[nodiscard]] Outcome newton(Objective& objective, const Pages& pages, Vector start,
                             const NewtonSettings& settings);

/// Minimizes over all the rows. Where there are many, it starts from the answer for a sample.
[[nodiscard]] Outcome solve_exactly(Objective& objective, const NewtonSettings& settings);

/// A scale for Huber's loss that suits the residuals of a robust fit: 95% efficient if they are
/// normal.
[[nodiscard]] double estimate_huber_scale(Objective& objective);

}  // namespace talweg::training
