// Putting together fits that were made apart.
#include "fit/inference/pooled.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// A joint point for each draw in which every block was refitted.
Resampled pooled_draws(std::span<const FinishedFit> fits, const squares::Layout& layout) {
  std::vector<std::span<const std::vector<double>>> draws;
  for (const FinishedFit& fit : fits) {
    if (!fit.resampled || fit.resampled->points.empty()) return {};
    draws.emplace_back(fit.resampled->points);
  }
  Resampled pooled;
  for (std::size_t draw = 0; draw < draws[0].size(); ++draw) {
    if (std::ranges::any_of(draws, [&](const auto& own) { return own[draw].empty(); })) continue;
    std::vector<double>& point = pooled.points.emplace_back(layout.size());
    for (std::size_t k = 0; k < draws.size(); ++k) layout.set_part(draws[k][draw], k, point);
  }
  return pooled;
}

Dispersion pooled_scatter(std::span<const Dispersion> scatters) {
  double freedom = 0;
  double squares = 0;
  for (const Dispersion& own : scatters) {
    if (std::isinf(own.freedom)) return {};
    freedom += own.freedom;
    if (own.freedom > 0) squares += own.freedom * own.cost_unit;
  }
  const double variance = freedom > 0 ? squares / freedom : unknown;
  return {std::sqrt(variance), variance, variance, freedom};
}

}  // namespace

PooledFit::PooledFit(std::vector<FinishedFit> fits, FitResult& whole) {
  const bool apart = fits.size() > 1;
  if (whole.groups.empty()) parts.push_back(&whole);
  for (FitResult& group : whole.groups) {
    if (!apart || group.converged()) parts.push_back(&group);
  }
  if (apart) {
    std::erase_if(fits,
                  [](const FinishedFit& fit) { return fit.solution.status != Status::converged; });
  }
  assert(!fits.empty());
  if (fits.size() == 1) {
    FinishedFit::operator=(std::move(fits[0]));
    return;
  }
  shared.resize(fits[0].solution.point.size());
  const squares::Layout layout(fits.size(), shared.size(), shared);
  solution = {.status = Status::converged, .point = std::vector<double>(layout.size()), .cost = 0};
  for (std::size_t k = 0; k < fits.size(); ++k) {
    blocks.push_back(std::move(fits[k].blocks[0]));
    layout.set_part(fits[k].solution.point, k, solution.point);
    solution.cost += fits[k].solution.cost;
    own_scatter.push_back(fits[k].scatter);
  }
  resampled = pooled_draws(fits, layout);
  scatter = pooled_scatter(own_scatter);
  if (!std::ranges::all_of(own_scatter, [](const Dispersion& own) { return own.cost_unit > 0; }))
    own_scatter.clear();
}

std::vector<double> PooledFit::weights(double Dispersion::* part) const {
  std::vector<double> all;
  all.reserve(own_scatter.size());
  for (const Dispersion& own : own_scatter) all.push_back(1 / (own.*part));
  return all;
}

// Bartlett's test (1937). Its level is strict, so that the pooled F test remains the usual one.
bool PooledFit::scatters_differ() const {
  constexpr double significance = 1e-3;
  if (own_scatter.empty()) return false;
  if (std::isinf(scatter.freedom))
    return std::ranges::any_of(own_scatter, [](const auto& own) { return own.cost_unit != 1; });
  const auto freedom = static_cast<double>(own_scatter.size() - 1);
  double statistic = 0;
  double reciprocals = -1 / scatter.freedom;
  for (const Dispersion& own : own_scatter) {
    statistic += own.freedom * std::log(scatter.cost_unit / own.cost_unit);
    reciprocals += 1 / own.freedom;
  }
  statistic /= 1 + reciprocals / (3 * freedom);
  return chance_above(statistic / freedom, freedom, infinity) < significance;
}

double PooledFit::freedom_of_sum(std::span<const double> shares) const {
  double sum = 0;
  double spread = 0;
  for (std::size_t k = 0; k < shares.size(); ++k) {
    sum += shares[k];
    spread += shares[k] * shares[k] / own_scatter[k].freedom;
  }
  return sum > 0 ? sum * sum / spread : scatter.freedom;
}

}  // namespace talweg
