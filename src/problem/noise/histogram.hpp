// A histogram of events, whose bins are narrow where the events crowd.
#pragma once

#include <span>
#include <vector>

#include "talweg/result.hpp"

namespace talweg {

struct Histogram {
  /// One more than the counts, in rising order.
  std::vector<double> edges;
  std::vector<double> counts;
  /// About the geometric mean, over the events, of their number per unit of x.
  double typical_density = 0;
};

/// Even bins, each of which is halved for as long as its events are clearly not spread evenly. So a
/// peak shows however narrow it is. There must be events, and all within the range.
[[nodiscard]] Histogram histogram_of(std::span<const double> events, Interval range);

}  // namespace talweg
