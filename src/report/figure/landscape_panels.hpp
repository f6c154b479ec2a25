// The panels in which a landscape is drawn.
#pragma once

#include "talweg/pictures.hpp"

namespace talweg::picture {

enum class Relief { contours, gradient, surface };

/// For a landscape of one variable.
[[nodiscard]] Panel landscape_curve(const Landscape& land);

/// For a landscape of two.
[[nodiscard]] Panel landscape_map(const Landscape& land, Relief relief,
                                  const ContourLevels& levels);

}  // namespace talweg::picture
