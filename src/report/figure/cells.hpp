// The evenly spaced cells along one side of a map or an image.
#pragma once

#include <cmath>
#include <cstddef>

#include "talweg/figure.hpp"
#include "talweg/table.hpp"

namespace talweg::picture {

/// A picture has at most so many cells along a side.
inline constexpr std::size_t most_cells = 512;

struct MapSide {
  Axis axis;
  double first = 0;
  double step = 1;
  std::size_t cells = 0;

  [[nodiscard]] double centre(double cell) const { return first + step * cell; }
  [[nodiscard]] std::size_t cell_at(double value) const {
    return std::lround((value - first) / step);
  }
};

/// No cells, unless the key's values lie on an even lattice.
[[nodiscard]] MapSide side_for(const Column& key);

}  // namespace talweg::picture
