// Estimates of the residuals' standard deviation that outliers do not disturb.
#include "problem/noise/deviation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernel/loss.hpp"
#include "talweg/result.hpp"

namespace talweg {
namespace {

double freedom_of(std::size_t rows, std::size_t fitted) {
  return rows > fitted ? static_cast<double>(rows - fitted) : 1;
}

// The variance of a standard normal variable that is cut off at ±limit.
double truncated_variance(double limit) {
  const double density = std::exp(-limit * limit / 2) / std::sqrt(2 * std::numbers::pi);
  return 1 - 2 * limit * density / std::erf(limit / std::numbers::sqrt2);
}

double deviation_within(std::span<const double> residuals, std::size_t fitted, double deviation,
                        double limit) {
  double squares = 0;
  std::size_t kept = 0;
  for (const double residual : residuals) {
    const bool inside = std::abs(residual) <= limit;
    squares += inside ? residual * residual : 0;
    kept += inside ? 1 : 0;
  }
  if (kept <= fitted) return deviation;
  return std::sqrt(squares / freedom_of(kept, fitted) / truncated_variance(limit / deviation));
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
  // With few rows the deviation is itself uncertain, so the limit is wider.
  return deviation * 2.5 * (1 + 4 / freedom_of(rows, fitted));
}

double clipped_deviation(std::span<const double> residuals, std::size_t fitted, double guess) {
  double deviation = guess;
  for (int round = 0; round < 20; ++round) {
    if (!(deviation > 0 && deviation < infinity)) return deviation;
    const double before = deviation;
    deviation = deviation_within(residuals, fitted, before,
                                 clipping_limit(before, residuals.size(), fitted));
    if (std::abs(deviation - before) <= 0.01 * before) break;
  }
  // A last, wider cut takes in the tails.
  return deviation_within(residuals, fitted, deviation,
                          1.3 * clipping_limit(deviation, residuals.size(), fitted));
}

double outlier_threshold(std::size_t rows) {
  return std::max(3.0, std::sqrt(2 * std::log(static_cast<double>(rows))) + 0.45);
}

}  // namespace talweg
