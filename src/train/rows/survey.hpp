// One look at all the rows, to find the units in which training works.
#pragma once

#include <vector>

#include "train/rows/store.hpp"

namespace talweg::training {

/// A standardised feature is (x - centre) / scale. A point holds the coefficients of these, and
/// then the score at the centres.
struct Scaling {
  Vector centre;
  Vector scale;

  [[nodiscard]] static Scaling identity(std::size_t width) {
    return {Vector(width, 0), Vector(width, 1)};
  }
  /// The user's coefficients and intercept for a point, and back.
  [[nodiscard]] Vector to_user(In point) const;
  [[nodiscard]] Vector from_user(In coefficients) const;
};

struct Survey {
  /// With an intercept, columns are centred; but a sparse one only if it is in every row.
  Scaling scaling;
  /// The columns that are zero in every row once they are centred.
  std::vector<char> constant;
  /// About the largest size in each standardised column.
  Vector largest;
  /// Whether every number is finite, and every weight above zero. If not, the rest means nothing.
  bool usable = true;
  double weight = 0;
  double y_mean = 0;
  double y_lowest = 0;
  double y_highest = 0;
  /// The first few distinct responses, in rising order.
  Vector labels;
};

[[nodiscard]] Survey survey(const Store& store, bool intercept, int threads);

}  // namespace talweg::training
