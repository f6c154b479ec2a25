// Levenberg-Marquardt for a Jacobian that is too large to factor, by conjugate gradients.
#pragma once

#include "solve/sparse/tracker.hpp"

namespace talweg::sparse {

/// Runs from the tracker's point. `converged` means that a full Gauss-Newton step, solved for
/// afresh, would change nothing that matters; saddles are not looked for.
[[nodiscard]] squares::Solution solve_iteratively(Tracker& tracker,
                                                  const squares::Settings& settings);

}  // namespace talweg::sparse
