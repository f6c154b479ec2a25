// Where the residuals look like a peak, at any width.
#pragma once

#include <span>
#include <vector>

#include "peaks/noise.hpp"
#include "talweg/peaks.hpp"

namespace talweg::peak_search {

struct Bump {
  /// About those above half its height.
  RowRange rows;
  double height = 0;
  double center = 0;
  double fwhm = 0;
  /// Its height, in standard deviations.
  double score = 0;
};

/// The bumps that score above `least_score`, the tallest first.
[[nodiscard]] std::vector<Bump> find_bumps(const Spectrum& spectrum,
                                           std::span<const double> residual, const Noise& noise,
                                           PeakDirection direction, double least_score);

/// Whether y is skewed downward, at the width where its skew is clearest.
[[nodiscard]] bool leans_down(const Spectrum& spectrum);

}  // namespace talweg::peak_search
