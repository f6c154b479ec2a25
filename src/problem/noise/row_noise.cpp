// Autoregressive series: fitting one, and drawing from it.
#include "problem/noise/row_noise.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace talweg {

double Autoregression::long_run_variance() const {
  return std::pow(innovation / (1 - std::reduce(coefficients.begin(), coefficients.end())), 2);
}

std::size_t Autoregression::memory(std::size_t most) const {
  constexpr double time_constants = 5;
  const double gain = std::sqrt(long_run_variance()) / innovation;
  const double terms = time_constants * static_cast<double>(coefficients.size()) * (1 + gain);
  return terms < static_cast<double>(most) ? static_cast<std::size_t>(terms) : most;
}

Autoregression autoregression_of(std::span<const double> autocovariances) {
  std::vector<double> coefficients;
  double variance = autocovariances[0];
  for (std::size_t lag = 1; lag < autocovariances.size(); ++lag) {
    double unexplained = autocovariances[lag];
    for (std::size_t k = 1; k < lag; ++k)
      unexplained -= coefficients[k - 1] * autocovariances[lag - k];
    const double reflection = unexplained / variance;
    if (!(std::abs(reflection) < 1)) break;
    const std::vector<double> before = coefficients;
    for (std::size_t k = 1; k < lag; ++k) coefficients[k - 1] -= reflection * before[lag - k - 1];
    coefficients.push_back(reflection);
    variance *= 1 - reflection * reflection;
  }
  return {coefficients, std::sqrt(variance)};
}

std::vector<double> RowNoise::draw(Random& random) const {
  const std::size_t burn_in = correlation.memory(order.size());
  std::vector<double> series(burn_in + order.size());
  for (std::size_t term = 0; term < series.size(); ++term) {
    series[term] = correlation.innovation * random.normal();
    for (std::size_t k = 0; k < std::min(term, correlation.coefficients.size()); ++k)
      series[term] += correlation.coefficients[k] * series[term - k - 1];
  }
  std::vector<double> noise(order.size());
  for (std::size_t k = 0; k < order.size(); ++k)
    noise[order[k]] = deviation[k] * series[burn_in + k];
  return noise;
}

}  // namespace talweg
