// Whether a point is a minimum: stationary, not a plateau, and not a saddle.
#include "solve/squares/verdict.hpp"

#include <cmath>

#include "solve/squares/saddle.hpp"

namespace talweg::squares {
namespace {

enum class Response {
  /// As the linear model says.
  regular,
  /// The linear model fails at once, but the cost rises on both sides, as a² does at 0.
  pinned,
  plateau,
  descends,
};

std::vector<double> axis(const Site& site, std::size_t i) {
  std::vector<double> direction(site.point.size());
  direction[i] = 1;
  return direction;
}

// The change in one parameter that the linear model says would just show in the residuals.
double visible_change(const Site& site, int i) {
  return std::sqrt(std::max(site.variance(), 1e8 * site.rounding()) / site.model.diagonal(i));
}

bool keeps_its_slope(Site& site, int i, std::span<const double> direction, double distance) {
  if (site.looks_are_dear() && std::abs(site.curvature_ratio(direction, distance) - 1) < 0.5)
    return true;
  return std::ranges::any_of(std::array{distance, -distance}, [&](double signed_distance) {
    const double cost = site.look_along(direction, signed_distance);
    const double ratio = site.nearby.diagonal(i) / site.model.diagonal(i);
    return std::isfinite(cost) && site.probed[i] != site.point[i] && ratio > 0.01 && ratio < 100;
  });
}

Response response_of(Site& site, int i) {
  const double size = std::abs(site.point[i]);
  const bool has_slope = site.model.diagonal(i) > 0;
  if (has_slope && (site.problem.linear[i] != 0 || visible_change(site, i) <= size))
    return Response::regular;
  const std::vector<double> direction = axis(site, i);
  if (has_slope && keeps_its_slope(site, i, direction, 0.01 * visible_change(site, i)))
    return Response::regular;

  const double noise = 10 * site.noise();
  int sides_that_rise = 0;
  for (const double side : {1, -1}) {
    bool rises = false;
    for (const double reach : {0.01 * size, 0.3 * size, 1e-3, 1.0}) {
      const double cost = site.cost_along(direction, side * reach);
      if (cost < site.cost - noise) return Response::descends;
      rises = cost > site.cost + noise;
      if (rises) break;
    }
    const bool blocked = site.point[i] == (side > 0 ? site.problem.upper : site.problem.lower)[i];
    sides_that_rise += static_cast<int>(rises || blocked);
  }
  return sides_that_rise == 2 ? Response::pinned : Response::plateau;
}

// The slope changes sign across a distance in which curvature could not change it so much.
bool is_at_kink(Site& site, int i) {
  const std::vector<double> direction = axis(site, i);
  const double distance =
      std::max(1e-6 * visible_change(site, i), 16 * epsilon * std::abs(site.point[i]));
  const auto slope_at = [&](double shift) {
    return std::isnan(site.look_along(direction, shift)) ? unknown : site.nearby.gradient(i);
  };
  const double below = slope_at(-distance);
  const double above = slope_at(distance);
  return below < 0 && above > 0 && above - below > 100 * distance * site.model.diagonal(i);
}

// A Gauss-Newton step would move the parameters by under a thousandth of their errors.
bool is_stationary(Site& site, std::span<const char> held, double tolerance) {
  const std::size_t size = site.point.size();
  std::vector<double> memory(2 * size);
  const std::span penalty = std::span(memory).first(size);
  const std::span step = std::span(memory).last(size);
  for (std::size_t i = 0; i < size; ++i) {
    const double slope = site.model.gradient(static_cast<int>(i));
    const bool blocked =
        site.point[i] == (slope > 0 ? site.problem.lower[i] : site.problem.upper[i]);
    penalty[i] = held[i] != 0 || blocked ? -1 : 0;
  }
  site.model.solve(penalty, step);
  const double requested = tolerance * std::max(2 * tolerance, 0.02) * site.cost;
  return site.model.decrease(step) <=
         std::max({1e-6 * site.variance(), requested, 10 * site.noise()});
}

bool is_stationary_but_for_kinks(Site& site, std::span<char> held, double tolerance) {
  bool found = false;
  for (int i = 0; i < site.model.size(); ++i) {
    if (held[i] != 0 || site.problem.linear[i] != 0 || !is_at_kink(site, i)) continue;
    held[i] = 1;
    found = true;
  }
  return found && is_stationary(site, held, tolerance);
}

}  // namespace

Verdict examine(Site& site, double tolerance) {
  Verdict verdict = {.held = std::vector<char>(site.point.size())};
  const auto conclude = [&](Verdict::Finding finding) {
    verdict.finding = finding;
    return std::move(verdict);
  };
  int nonlinear = 0;
  int on_plateau = 0;
  for (int i = 0; i < site.model.size(); ++i) {
    const Response response = response_of(site, i);
    if (response == Response::descends) return conclude(Verdict::lower_nearby);
    // A linear or a vast parameter that acts but shows no slope has a column too small to square.
    const bool underflows = site.problem.linear[i] != 0 || std::abs(site.point[i]) > 1e100;
    if (response == Response::pinned && underflows) return conclude(Verdict::slope);
    verdict.held[i] = static_cast<char>(response != Response::regular);
    if (site.problem.amplitudes[i] != 0) continue;
    ++nonlinear;
    on_plateau += static_cast<int>(response == Response::plateau);
  }

  verdict.determination = site.model.determine(verdict.held);
  if (site.model.kind() == Fold::gram &&
      !(verdict.determination.inflation <= most_gram_inflation)) {
    return conclude(Verdict::needs_factor);
  }
  const bool smooth = is_stationary(site, verdict.held, tolerance);
  if (!smooth && !is_stationary_but_for_kinks(site, verdict.held, tolerance))
    return conclude(Verdict::slope);

  // Nothing lies below a cost of zero.
  if (site.cost <= 1e4 * epsilon * epsilon * site.problem.data_squared)
    return conclude(Verdict::minimum);
  if (nonlinear > 0 && on_plateau == nonlinear) return conclude(Verdict::flat);
  const bool may_curve_down = std::ranges::count(site.problem.linear, 0) > 0;
  if (may_curve_down && smooth && finds_way_down(site, verdict))
    return conclude(Verdict::lower_nearby);
  return conclude(Verdict::minimum);
}

}  // namespace talweg::squares
