// The minima that a search from many starts has found.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "start/trials.hpp"

namespace talweg::start {

/// A search passes on no more than this many.
inline constexpr std::size_t most_minima = 4;

/// Adds an attempt's end to `minima`, which are distinct and lowest first. `agreeing` counts the
/// attempts that ended at the lowest. `is_lower(cost, other)` tells two minima apart, and of two
/// points at the same one, `found` is kept if it `is_preferred(found, known)`.
void record_minimum(Candidate found, const auto& is_lower, const auto& is_preferred,
                    std::vector<Candidate>& minima, std::size_t& agreeing) {
  if (!std::isfinite(found.cost)) return;
  const auto place = std::ranges::find_if(
      minima, [&](const Candidate& known) { return !is_lower(known.cost, found.cost); });
  const bool is_new = place == minima.end() || is_lower(found.cost, place->cost);
  if (place == minima.begin()) agreeing = is_new ? 1 : agreeing + 1;
  if (is_new) {
    minima.insert(place, std::move(found));
  } else if (is_preferred(found, *place)) {
    *place = std::move(found);
  }
}

}  // namespace talweg::start
