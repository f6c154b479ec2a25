// Contour lines, and the levels at which to draw them.
#pragma once

#include <span>
#include <vector>

#include "talweg/figure.hpp"
#include "talweg/minimize.hpp"

namespace talweg::picture {

/// Where a surface of two variables crosses a level, as joined lines with NaN between them. A
/// closed line ends where it began. Cells with a corner that is not finite are passed over.
[[nodiscard]] Series contour(const Surface& surface, double level);

/// Round numbers at even steps within `range`.
[[nodiscard]] std::vector<double> linear_levels(Interval range);

/// Levels whose heights above `floor` grow by equal factors, up to the greatest of `sorted`. They
/// start where the grid can still resolve a contour.
[[nodiscard]] std::vector<double> log_levels(std::span<const double> sorted, double floor);

}  // namespace talweg::picture
