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
  double look_along(std::span<const double> direction, double distance) {
    probed.resize(point.size());
    for (std::size_t i = 0; i < point.size(); ++i) {
      probed[i] =
          std::clamp(point[i] + distance * direction[i], problem.lower[i], problem.upper[i]);
    }
    return look_at(probed, Fold::gram);
  }

  [[nodiscard]] double rounding() const {
    return residual_rounding(model, point, problem.data_squared, epsilon);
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
  LinearModel model;
  LinearModel nearby;
  std::vector<double> probed;
  std::size_t evaluations = 0;
};

}  // namespace talweg::squares
