// Estimates of the residuals' standard deviation that outliers do not disturb. `fitted` is the
// number of parameters that went into them. A residual that is NaN counts as infinite.
#pragma once

#include <cstddef>
#include <span>

namespace talweg {

/// The `Residuals` of kernel/scatter.hpp.
struct StoredResiduals {
  std::span<const double> values;

  void for_each(auto visit) const {
    for (const double residual : values) visit(residual);
  }
  [[nodiscard]] static double total(double all) { return all; }
};

/// From the median size, less the smallest `fitted`. Quick and rough.
[[nodiscard]] double median_deviation(std::span<const double> residuals, std::size_t fitted);

/// The M-scale that an S-estimator minimizes (Rousseeuw and Yohai, 1984). Up to half of the rows
/// can be outliers, which inflate it.
[[nodiscard]] double m_scale(std::span<const double> residuals, std::size_t fitted);

/// The size beyond which a residual is left out of `clipped_deviation`.
[[nodiscard]] double clipping_limit(double deviation, std::size_t rows, std::size_t fitted);

/// The standard deviation of the rows that lie within a few times itself, found from a first
/// `guess`. It is efficient on normal errors, and far outliers do not inflate it.
[[nodiscard]] double clipped_deviation(std::span<const double> residuals, std::size_t fitted,
                                       double guess);

/// The multiple of the deviation that normal errors seldom reach even once in so many rows.
[[nodiscard]] double outlier_threshold(std::size_t rows);

}  // namespace talweg
