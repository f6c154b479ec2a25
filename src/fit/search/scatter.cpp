// How far the rows scatter about a fit, and so how large its errors are.
#include "fit/search/scatter.hpp"

#include <algorithm>
#include <cmath>

#include "fit/search/robust.hpp"
#include "kernel/loss.hpp"
#include "problem/curve/curve_values.hpp"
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
Dispersion robust_scatter(const FitProblem& problem, std::span<const double> residuals,
                          std::size_t rank) {
  const double scale = problem.slots.back();
  const double least = least_deviation(problem);
  const double observed =
      std::max(clipped_deviation(residuals, rank, median_deviation(residuals, rank)), least);
  const InfluenceSums sums = sum_influence(problem.prepared->loss, scale, residuals,
                                           outlier_threshold(residuals.size()) * observed);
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
  if (!problem.prepared->sigma) {
    return freedom > 0 ? Dispersion{observed, variance, cost_unit, freedom, observed}
                       : Dispersion{unknown, unknown, unknown, 0, observed};
  }
  if (!(freedom > 0 && observed > least)) return {.observed = observed};
  return {1, variance / (observed * observed), cost_unit / (observed * observed), infinity,
          observed};
}

}  // namespace

Dispersion measure_scatter(std::span<const FitProblem> problems,
                           std::span<const squares::Solution> solutions, std::size_t rank) {
  const PreparedModel& prepared = *problems[0].prepared;
  if (is_robust(prepared.loss)) {
    std::vector<double> residuals = CurveValues(problems[0]).residuals_at(solutions[0].point);
    for (std::size_t k = 1; k < problems.size(); ++k) {
      const std::vector<double> more = CurveValues(problems[k]).residuals_at(solutions[k].point);
      residuals.insert(residuals.end(), more.begin(), more.end());
    }
    return robust_scatter(problems[0], residuals, rank);
  }
  if (has_absolute_errors(prepared)) return {};
  double cost = 0;
  double freedom = -static_cast<double>(rank);
  for (std::size_t k = 0; k < problems.size(); ++k) {
    cost += solutions[k].cost;
    freedom += static_cast<double>(problems[k].rows.count);
  }
  const double variance = freedom > 0 ? cost / freedom : unknown;
  return {std::sqrt(variance), variance, variance, freedom};
}

std::vector<Outlier> find_outliers(const FitProblem& problem, std::span<const double> point,
                                   const Dispersion& scatter) {
  const std::vector<double> residuals = CurveValues(problem).residuals_at(point);
  // A row that lies within its stated errors is no outlier, however well the others agree.
  const double unit = problem.prepared->sigma ? std::max(scatter.observed, 1.0) : scatter.observed;
  const double limit = outlier_threshold(residuals.size()) * unit;
  std::vector<Outlier> outliers;
  for (std::size_t row = 0; row < residuals.size(); ++row) {
    if (std::abs(residuals[row]) > limit)
      outliers.push_back({problem.rows.number_of(row), residuals[row] / scatter.deviation});
  }
  return outliers;
}

}  // namespace talweg
