// Measuring the noise of a model that integrates, simulates or rounds.
#pragma once

#include "solve/squares/site.hpp"

namespace talweg::squares {

/// If the cost near the site is much rougher or smoother than was thought, tells the site and its
/// residuals so, and returns true.
bool revise_noise(Site& site);

}  // namespace talweg::squares
