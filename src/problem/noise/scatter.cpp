// How far the rows scatter about a fit, and so how large its errors are.
#include "problem/noise/scatter.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "problem/noise/deviation.hpp"

namespace talweg {
namespace {

// Sums over the rows, where ψ = w·r is half of the loss's slope.
struct InfluenceSums {
  double weights = 0;
  double squared_pulls = 0;
  double slopes = 0;
  double squared_slopes = 0;
  double inliers = 0;
  double inlier_moments = 0;
};

InfluenceSums sum_influence(Loss loss, double scale, std::span<const double> residuals,
                            double limit) {
  InfluenceSums sums;
  for (const double residual : residuals) {
    const double weight = robust_charge(loss, residual, scale).weight;
    const double slope = weight > 0 ? weight * curvature_share(loss, residual, scale) : 0;
    sums.weights += weight;
    sums.squared_pulls += std::pow(weight * residual, 2);
    sums.slopes += slope;
    sums.squared_slopes += slope * slope;
    if (std::abs(residual) > limit) continue;
    sums.inliers += 1;
    sums.inlier_moments += weight * residual * residual;
  }
  return sums;
}

// Huber's sandwich, with the rows of J weighted so that outliers lend no leverage (Yohai, Stahel
// and Zamar, 1991). The covariance is Σψ²·Σw / (Σψ')² · (JᵀWJ)⁻¹, times a correction for few rows.
// Far inside the loss's scale, this is that of least squares.
Dispersion robust_scatter(const NoiseModel& noise, std::span<const double> residuals,
                          std::size_t rank, RobustScale robust) {
  const auto [scale, least] = robust;
  const double observed =
      std::max(clipped_deviation(residuals, rank, median_deviation(residuals, rank)), least);
  const InfluenceSums sums =
      sum_influence(noise.loss, scale, residuals, outlier_threshold(residuals.size()) * observed);
  const auto fitted = static_cast<double>(rank);
  const double freedom = sums.inliers - fitted;
  double slopes = sums.slopes;
  double unevenness = std::max(sums.inliers * sums.squared_slopes / (slopes * slopes) - 1, 0.0);
  if (scale < observed || !(slopes > 0)) {
    // Too few rows lie inside so small a scale to show the mean of ψ'. For normal errors it is the
    // mean of ψ·r/σ² (Stein's lemma).
    slopes = sums.inlier_moments / (observed * observed) * sums.inliers / freedom;
    unevenness = 0;
  }
  const double correction =
      sums.inliers / freedom * std::pow(1 + fitted / sums.inliers * unevenness, 2);
  const double cost_unit = sums.squared_pulls == 0 ? 0 : correction * sums.squared_pulls / slopes;
  const double variance = sums.squared_pulls == 0 ? 0 : cost_unit * sums.weights / slopes;
  if (!noise.sigma) {
    return freedom > 0 ? Dispersion{observed, variance, cost_unit, freedom, observed}
                       : Dispersion{unknown, unknown, unknown, 0, observed};
  }
  if (!(freedom > 0 && observed > least)) return {.observed = observed};
  return {1, variance / (observed * observed), cost_unit / (observed * observed), infinity,
          observed};
}

}  // namespace

Dispersion measure_scatter(std::span<const FittedResponse> responses, std::size_t rank,
                           RobustScale robust) {
  const NoiseModel& noise = responses[0].noise;
  std::vector<double> residuals;
  double cost = 0;
  double freedom = -static_cast<double>(rank);
  for (const FittedResponse& response : responses) {
    assert(response.noise.loss == noise.loss &&
           response.noise.is_absolute() == noise.is_absolute());
    residuals.insert(residuals.end(), response.residuals.begin(), response.residuals.end());
    cost += response.cost;
    freedom += static_cast<double>(response.rows);
  }
  if (noise.is_robust()) return robust_scatter(noise, residuals, rank, robust);
  if (noise.is_absolute()) return {};
  const double variance = freedom > 0 ? cost / freedom : unknown;
  return {std::sqrt(variance), variance, variance, freedom};
}

// A row that lies within its stated errors is no outlier, however well the others agree.
double outlier_limit(const NoiseModel& noise, std::size_t rows, const Dispersion& scatter) {
  return outlier_threshold(rows) *
         (noise.sigma ? std::max(scatter.observed, 1.0) : scatter.observed);
}

}  // namespace talweg
