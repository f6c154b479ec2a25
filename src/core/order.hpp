// Putting things in order: their places, and order statistics such as the median.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

namespace talweg {

/// 0, 1, 2 and so on.
[[nodiscard]] inline std::vector<std::size_t> first_places(std::size_t count) {
  std::vector<std::size_t> places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

/// Sorts places by their keys, and leaves those of equal keys in their order.
inline void sort_places(std::span<std::size_t> places, std::span<const double> keys) {
  const auto key = [keys](std::size_t place) { return keys[place]; };
  if (!std::ranges::is_sorted(places, {}, key)) std::ranges::stable_sort(places, {}, key);
}

/// The place of the least key, then that of the next, and so on.
[[nodiscard]] inline std::vector<std::size_t> rising_order(std::span<const double> keys) {
  std::vector<std::size_t> places = first_places(keys.size());
  sort_places(places, keys);
  return places;
}

/// A copy of the values at those places.
template <class Value>
[[nodiscard]] std::vector<Value> picked(const Value* values, std::span<const std::size_t> places) {
  std::vector<Value> chosen(places.size());
  std::ranges::transform(places, chosen.begin(), [&](std::size_t place) { return values[place]; });
  return chosen;
}

/// The different values, in rising order. None may be NaN.
template <class Value>
[[nodiscard]] std::vector<Value> distinct_values(std::vector<Value> values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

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
