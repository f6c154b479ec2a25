// What the landscapes of functions and of fits share: their axes, their grid and their minima.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "talweg/landscape.hpp"

namespace talweg::survey {

/// The places among `names` of the one or two variables to show.
[[nodiscard]] std::vector<std::size_t> chosen_axes(std::span<const std::string> names,
                                                   const LandscapeOptions& view);

/// What is known about one axis.
struct AxisClues {
  Interval bounds;
  /// The range to show where neither the view nor both bounds are given.
  Interval interest;
  /// Whether a pair of bounds is itself the range to show.
  bool fills_bounds = true;
};

/// Lays out the grid for `land.names`, with about `affordable` points unless the options say.
void lay_grid(Landscape& land, std::span<const AxisClues> clues, const LandscapeOptions& view,
              double affordable);

[[nodiscard]] std::vector<double> evenly_spaced(Interval range, std::size_t count);

/// How many cells from the start of a rising axis a value lies.
[[nodiscard]] double cell_along(const std::vector<double>& axis, double value);

/// The coordinates of one of a surface's values.
[[nodiscard]] std::vector<double> point_of(const Surface& surface, std::size_t index);

/// The indices of up to `most` values with no lower neighbour and some higher one, lowest first.
/// NaN counts as a wall.
[[nodiscard]] std::vector<std::size_t> hollows(const Surface& surface, std::size_t most);

/// Adds a minimum in its rank, unless it is out of view or within a cell of one that is known.
void add_minimum(Landscape& land, LocalMinimum minimum);

/// Throws InputError after Ctrl-C, since half a landscape is of no use.
void stop_if_interrupted();

}  // namespace talweg::survey
