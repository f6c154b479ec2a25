// How far the rows scatter about a fit, and so how large its errors are.
#include "problem/noise/scatter.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "kernel/scatter.hpp"
#include "problem/noise/deviation.hpp"

namespace talweg {
namespace {

Dispersion robust_scatter(const NoiseModel& noise, std::span<const double> residuals,
                          std::size_t rank, RobustScale robust) {
  const auto [scale, least] = robust;
  const double observed =
      std::max(clipped_deviation(residuals, rank, median_deviation(residuals, rank)), least);
  const auto [variance, cost_unit, freedom] = sandwich_scatter<double>(
      StoredResiduals{residuals}, residuals.size(), rank, noise.loss, scale, observed);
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
