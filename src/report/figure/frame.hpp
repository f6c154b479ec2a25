// The range of each axis, from what is drawn along it.
#pragma once

#include <span>
#include <vector>

#include "talweg/figure.hpp"

namespace talweg::picture {

/// The least and greatest of the values that an axis can show; crossed if there are none.
[[nodiscard]] Interval extent_of(std::span<const double> values, bool log);

/// The value below which this share of the finite ones lie; NaN if there are none.
[[nodiscard]] double quantile_of(std::vector<double> values, double share);

/// Sets the limits that a panel and those attached to it lack. Points that end up above or below
/// their panel are moved to its edge, as a series of their own.
void frame(std::span<Panel> place);

}  // namespace talweg::picture
