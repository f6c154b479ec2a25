// Whether a point is a minimum of a least-squares problem, judged without regard to how it was
// found.
#pragma once

#include <vector>

#include "solve/squares/iterate.hpp"

namespace talweg::squares {

struct Verdict {
  enum Finding {
    minimum,
    /// Stationary, but only because no nonlinear parameter has any effect.
    flat,
    /// Not stationary. Progress may resume with the parameters in `held` kept still.
    slope,
    /// `Iterate::probed` is lower: this is a saddle, or the edge of a plateau.
    lower_nearby,
    /// A Gram matrix is too ill-conditioned to say.
    needs_factor,
  };

  Finding finding = slope;
  /// The parameters that the linear model does not describe: on a plateau, or at a kink.
  std::vector<char> held;
  Determination determination;
};

/// `is_convex` says that the point is known to be no saddle.
[[nodiscard]] Verdict examine(Iterate& at, double tolerance, bool is_convex = false);

/// Only the first part of that: `flat` or `minimum`, by whether the parameters have any effect.
[[nodiscard]] Verdict examine_effects(Iterate& at);

/// In saddle.cpp. Whether the cost curves down along some direction; `probed` is then lower.
[[nodiscard]] bool finds_way_down(Iterate& at, const Verdict& verdict);

enum class NoiseFinding {
  as_thought,
  /// The iterate and the evaluator now expect other noise, so the descent must be repeated.
  revised,
  /// The rounding error that excused a slope comes only from differences of noise.
  swollen_jacobian,
};

/// In noise.cpp. Where derivatives come from differences and noise could have swayed the verdict,
/// measures it.
[[nodiscard]] NoiseFinding check_noise(Iterate& at, const Verdict& verdict);

}  // namespace talweg::squares
