// Measuring the noise of a model that integrates, simulates or rounds.
#pragma once

#include "solve/squares/verdict.hpp"

namespace talweg::squares {

enum class NoiseFinding {
  as_thought,
  /// The cost is much rougher or smoother than was thought. The site and its residuals now know.
  revised,
  /// The Jacobian claims far more rounding error than there is, so a difference has crossed a jump.
  swollen_jacobian,
};

/// Probes the cost near the site, if its derivatives come from differences and the verdict could be
/// the work of noise.
[[nodiscard]] NoiseFinding check_noise(Site& site, const Verdict& verdict);

}  // namespace talweg::squares
