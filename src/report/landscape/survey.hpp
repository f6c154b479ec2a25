// What the landscapes of functions and of fits share: their axes, their grid and their minima.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "talweg/figure.hpp"
#include "talweg/landscape.hpp"

namespace talweg::survey {

/// The places among `names` of the one or two variables to show.
[[nodiscard]] std::vector<std::size_t> chosen_axes(std::span<const std::string> names,
                                                   const LandscapeOptions& view);

/// What sets the range of one axis.
struct AxisRange {
  Interval bounds;
  /// The range to show where neither the view nor both bounds are given.
  Interval interest;
  /// Whether a pair of bounds is itself the range to show.
  bool fills_bounds = true;
};

/// Lays out the grid for `land.names`, with about `budget` points unless the options say.
void lay_grid(Landscape& land, std::span<const AxisRange> ranges, const LandscapeOptions& view,
              double budget);

/// The least interval that holds both.
[[nodiscard]] inline Interval hull(Interval a, Interval b) {
  return {std::min(a.lower, b.lower), std::max(a.upper, b.upper)};
}

/// The parameters at a point of a close-up.
[[nodiscard]] inline std::vector<double> unsheared(const CloseUp& close, double u, double v) {
  return {close.centre[0] + close.shear[0] * u,
          close.centre[1] + close.shear[1] * u + close.shear[2] * v};
}

[[nodiscard]] std::vector<double> evenly_spaced(Interval range, std::size_t count);

/// How many cells from the start of a rising axis a value lies.
[[nodiscard]] double cell_along(const std::vector<double>& axis, double value);

/// The coordinates of one of a surface's values.
[[nodiscard]] std::vector<double> point_of(const Surface& surface, std::size_t index);

/// Calls `descend` with the index of up to `most` values of a surface that have no lower neighbour
/// and some higher one, lowest first. NaN counts as a wall.
void for_grid_minima(const Surface& surface, double most,
                     const std::function<void(std::size_t)>& descend);

/// Where a surface of two variables crosses a level, as joined lines with NaN between them. A
/// closed line ends where it began. Cells with a corner that is not finite are passed over.
[[nodiscard]] picture::Series contour(const Surface& surface, double level);

/// Adds a minimum in its rank, unless it is out of view or within a cell of one that is known.
void add_minimum(Landscape& land, LocalMinimum minimum);

[[nodiscard]] inline Goal goal_of(const MinimizeResult& run) {
  return run.maximized ? Goal::maximize : Goal::minimize;
}

/// The minimum that a run was heading for, by Talweg's own method and stopping rule.
[[nodiscard]] MinimizeResult refined(const Function& objective, const MinimizeOptions& options,
                                     const MinimizeResult& run);

/// Throws InputError after Ctrl-C, since half a landscape is of no use.
void stop_if_interrupted();

}  // namespace talweg::survey
