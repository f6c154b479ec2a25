// The noise in a function's values, estimated from a table of differences (Moré and Wild, 2011).
#pragma once

#include <cassert>
#include <cstddef>
#include <span>
#include <vector>

#include "linalg/vectors.hpp"

namespace talweg {

/// From five or more values at evenly spaced points on a short line; 0 if one is not finite.
[[nodiscard]] inline double noise_level(std::span<const double> samples) {
  // Fourth differences remove the trend, and multiply independent noise by about sqrt(70).
  constexpr std::size_t order = 4;
  constexpr double gain = 8;
  assert(samples.size() > order);
  std::vector<double> table(samples.begin(), samples.end());
  for (std::size_t round = 0; round < order; ++round) {
    for (std::size_t k = 0; k + 1 < table.size(); ++k) table[k] = table[k + 1] - table[k];
    table.pop_back();
  }
  return linalg::all_finite(table) ? linalg::largest(table) / gain : 0;
}

}  // namespace talweg
