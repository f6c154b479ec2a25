// The median, and other order statistics.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <vector>

namespace talweg {

/// The value with `rank` others before it in rising order. None may be NaN.
[[nodiscard]] inline double order_statistic(std::vector<double> values, std::size_t rank) {
  assert(rank < values.size());
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::ranges::nth_element(values, place);
  return *place;
}

/// Of an even number of values, the upper of the two in the middle.
[[nodiscard]] inline double median(std::vector<double> values) {
  const std::size_t middle = values.size() / 2;
  return order_statistic(std::move(values), middle);
}

}  // namespace talweg
