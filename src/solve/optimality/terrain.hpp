// `noise_level`, under the name that the least-squares solver uses.
#pragma once

#include "solve/differences/noise.hpp"

namespace talweg::descent {

[[nodiscard]] inline double roughness(linalg::In samples) { return noise_level(samples); }

}  // namespace talweg::descent
