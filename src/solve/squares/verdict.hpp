// Whether a point is a minimum of a least-squares problem, judged without regard to how it was
// found.
#pragma once

#include <vector>

#include "solve/squares/site.hpp"

namespace talweg::squares {

struct Verdict {
  enum Finding {
    minimum,
    /// Stationary, but only because no nonlinear parameter has any effect.
    flat,
    /// Not stationary. Progress may resume with the parameters in `held` kept still.
    slope,
    /// `Site::probed` is lower: this is a saddle, or the edge of a plateau.
    lower_nearby,
    /// A Gram matrix is too ill-conditioned to say.
    needs_factor,
  };

  Finding finding = slope;
  /// The parameters that the linear model does not describe: on a plateau, or at a kink.
  std::vector<char> held;
  Determination determination;
};

[[nodiscard]] Verdict examine(Site& site, double tolerance);

}  // namespace talweg::squares
