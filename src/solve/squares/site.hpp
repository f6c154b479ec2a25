// A point of a problem with its linear model, and the means to look at points near it.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "solve/squares/linear_model.hpp"

namespace talweg::squares {

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

struct Site {
  Site(const Problem& problem, std::span<const double> start)
      : problem(problem),
        point(start.begin(), start.end()),
        model(start.size()),
        nearby(start.size()) {}

  /// Evaluates into `nearby`, and returns the cost: NaN if it or a derivative is not finite.
  double look_at(std::span<const double> other, Fold kind) {
    ++evaluations;
    return nearby.evaluate(problem.residuals, other, kind);
  }

  /// Looks at point + distance·direction, kept inside the bounds, and leaves that in `probed`.
  /// Then `nearby` has a gradient and a diagonal, and no more.
  double look_along(std::span<const double> direction, double distance) {
    return glance_at(place_probe(direction, distance));
  }
  double glance_at(std::span<const double> other) {
    return look_at(other, problem.residuals.folds_edges() ? Fold::edges : Fold::gram);
  }

  /// Whether a look costs several times what the cost alone does.
  [[nodiscard]] bool looks_are_dear() const { return problem.residuals.calls_in_fold() > 2; }
  /// The cost alone, which may leave `nearby` as it was.
  double cost_at(std::span<const double> other) {
    if (!looks_are_dear()) return glance_at(other);
    ++evaluations;
    return problem.residuals.cost(other);
  }
  double cost_along(std::span<const double> direction, double distance) {
    return cost_at(place_probe(direction, distance));
  }

  /// The cost's curvature along a direction, from one probe, over that of the linear model.
  double curvature_ratio(std::span<const double> direction, double distance) {
    const double rise = cost_along(direction, distance) - cost;
    std::vector<double> step(point.size());
    double by_slope = 0;
    for (int i = 0; i < model.size(); ++i) {
      step[i] = probed[i] - point[i];
      by_slope += 2 * model.gradient(i) * step[i];
    }
    const double by_curvature = -model.decrease(step) - by_slope;
    return by_curvature > 100 * noise() ? (rise - by_slope) / by_curvature : unknown;
  }

  std::span<const double> place_probe(std::span<const double> direction, double distance) {
    probed.resize(point.size());
    for (std::size_t i = 0; i < point.size(); ++i) {
      probed[i] =
          std::clamp(point[i] + distance * direction[i], problem.lower[i], problem.upper[i]);
    }
    return probed;
  }

  [[nodiscard]] double rounding() const {
    return residual_rounding(model, point, data_squared(), epsilon);
  }
  /// The squared norm of data whose rounding error would be that of the residuals.
  [[nodiscard]] double data_squared() const {
    return problem.data_squared + (deviation / epsilon) * (deviation / epsilon);
  }
  [[nodiscard]] double noise() const { return cost_rounding(cost, rounding(), epsilon); }
  [[nodiscard]] bool on_bound(std::size_t i) const {
    return point[i] <= problem.lower[i] || point[i] >= problem.upper[i];
  }
  /// The mean cost of a degree of freedom.
  [[nodiscard]] double variance() const {
    return cost /
           static_cast<double>(problem.rows > point.size() ? problem.rows - point.size() : 1);
  }

  const Problem& problem;
  std::vector<double> point;
  double cost = unknown;
  double first_cost = unknown;
  /// The noise of a residual beyond rounding, if any was measured.
  double deviation = 0;
  LinearModel model;
  LinearModel nearby;
  std::vector<double> probed;
  std::size_t evaluations = 0;
};

}  // namespace talweg::squares
