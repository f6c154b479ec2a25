// Estimates of the residuals' standard deviation that outliers do not disturb.
#include "problem/noise/deviation.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernel/scatter.hpp"
#include "talweg/result.hpp"

namespace talweg {
namespace {

double freedom_of(std::size_t rows, std::size_t fitted) {
  return rows > fitted ? static_cast<double>(rows - fitted) : 1;
}

}  // namespace

double median_deviation(std::span<const double> residuals, std::size_t fitted) {
  // The median of a few thousand rows is near enough.
  const std::size_t stride = (residuals.size() / 4096) | 1;
  std::vector<double> sizes;
  sizes.reserve(residuals.size() / stride + 1);
  for (std::size_t row = 0; row < residuals.size(); row += stride)
    sizes.push_back(std::isnan(residuals[row]) ? infinity : std::abs(residuals[row]));
  const auto middle = sizes.begin() + static_cast<std::ptrdiff_t>(std::min(
                                          (sizes.size() + fitted / stride) / 2, sizes.size() - 1));
  std::ranges::nth_element(sizes, middle);
  return *middle / 0.6745;
}

double m_scale(std::span<const double> residuals, std::size_t fitted) {
  constexpr double tuning = 1.5476;  // Makes the mean of Tukey's loss half its ceiling.
  double scale = median_deviation(residuals, fitted);
  for (int round = 0; round < 30 && scale > 0 && scale < infinity; ++round) {
    double total = 0;
    for (const double residual : residuals) {
      const double ratio = std::isnan(residual) ? 1 : residual / (tuning * scale);
      total += 3 * robust_charge(Loss::tukey, ratio, 1.0).cost;
    }
    const double factor = std::sqrt(2 * total / freedom_of(residuals.size(), fitted));
    scale *= factor;
    if (std::abs(factor - 1) < 1e-3) break;
  }
  return scale;
}

double clipping_limit(double deviation, std::size_t rows, std::size_t fitted) {
  return deviation * clipping_multiple<double>(rows, fitted);
}

double clipped_deviation(std::span<const double> residuals, std::size_t fitted, double guess) {
  return deviation_by_clipping<double>(StoredResiduals{residuals}, residuals.size(), fitted, guess);
}

double outlier_threshold(std::size_t rows) { return outlier_multiple<double>(rows); }

}  // namespace talweg
