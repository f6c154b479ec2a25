// One look at all the rows, to find the units in which training works.
#pragma once

#include <span>
#include <vector>

#include "train/rows/store.hpp"

namespace talweg::training {

/// A standardised feature is (x - centre) / scale. A point holds the coefficients of these, and
/// then the score at the centres.
struct Scaling {
  std::vector<double> centre;
  std::vector<double> scale;

  [[nodiscard]] static Scaling identity(std::size_t width);
  /// The user's coefficients and intercept for a point, and back.
  [[nodiscard]] std::vector<double> to_user(std::span<const double> point) const;
  [[nodiscard]] std::vector<double> from_user(std::span<const double> coefficients) const;
};

struct Survey {
  /// With an intercept, columns are centred; but a sparse one only if it is in every row.
  Scaling scaling;
  /// The columns that are zero in every row once they are centred.
  std::vector<char> constant;
  /// About how far each standardised column strays from zero.
  std::vector<double> reach;
  /// Whether every number is finite, and every weight above zero. If not, the rest means nothing.
  bool usable = true;
  double weight = 0;
  double y_mean = 0;
  double y_lowest = 0;
  double y_highest = 0;
  /// The first few distinct responses, in rising order.
  std::vector<double> labels;
};

[[nodiscard]] Survey survey(const Store& store, bool intercept, int threads);

}  // namespace talweg::training
