// A point of a problem with its linear model, and the means to probe the points near it.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "core/budget.hpp"
#include "kernel/lm.hpp"
#include "solve/squares/problem.hpp"

namespace talweg::squares {

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();
/// A change in the cost is real if it is this many times its rounding error.
inline constexpr double clear_of_rounding = 10;

struct Iterate {
  Iterate(const Problem& problem, std::span<const double> start)
      : problem(problem),
        point(start.begin(), start.end()),
        model(problem.evaluator.make_model(start.size())),
        trial_model(problem.evaluator.make_model(start.size())) {}

  /// Moves `trial_model` to a point, and returns the cost: NaN if it or a derivative is not finite.
  double linearize(std::span<const double> other, Fold kind) {
    if (!Budget::spend_pass()) return unknown;
    ++evaluations;
    return trial_model->evaluate(other, kind);
  }
  /// The cost alone, which may leave `trial_model` as it was.
  double cost_at(std::span<const double> other) {
    if (!problem.evaluator.has_cheap_cost()) return linearize(other, Fold::edges);
    if (!Budget::spend_pass()) return unknown;
    ++evaluations;
    return problem.evaluator.cost(other);
  }

  /// Sets `probed` to point + distance·direction, kept inside the bounds.
  std::span<const double> along(std::span<const double> direction, double distance) {
    probed.resize(point.size());
    for (std::size_t i = 0; i < point.size(); ++i) {
      probed[i] =
          std::clamp(point[i] + distance * direction[i], problem.lower[i], problem.upper[i]);
    }
    return probed;
  }
  /// After this, `trial_model` has the gradient and the diagonal there, and no more.
  double slopes_along(std::span<const double> direction, double distance) {
    return linearize(along(direction, distance), Fold::edges);
  }
  double cost_along(std::span<const double> direction, double distance) {
    return cost_at(along(direction, distance));
  }

  /// The cost's curvature along a direction, from one probe, over that of the linear model. NaN if
  /// rounding could move it by a hundredth.
  double curvature_ratio(std::span<const double> direction, double distance) {
    const double rise = cost_along(direction, distance) - cost;
    std::vector<double> step(point.size());
    double by_slope = 0;
    for (int i = 0; i < model->size(); ++i) {
      step[i] = probed[i] - point[i];
      by_slope += 2 * model->gradient(i) * step[i];
    }
    const double by_curvature = -model->decrease(step) - by_slope;
    return by_curvature > 100 * noise() ? (rise - by_slope) / by_curvature : unknown;
  }

  /// The squared rounding error of the residuals.
  [[nodiscard]] double rounding() const {
    return residual_rounding(*model, point, data_squared(), epsilon);
  }
  /// The squared norm of data whose rounding error would be that of the residuals.
  [[nodiscard]] double data_squared() const {
    return problem.data_squared + (deviation / epsilon) * (deviation / epsilon);
  }
  /// The rounding error of the cost.
  [[nodiscard]] double noise() const { return cost_rounding(cost, rounding(), epsilon); }
  [[nodiscard]] bool on_bound(std::size_t i) const {
    return point[i] <= problem.lower[i] || point[i] >= problem.upper[i];
  }
  /// Whether the parameter lies on a bound that its slope presses against.
  [[nodiscard]] bool is_blocked(int i) const {
    return point[i] == (model->gradient(i) > 0 ? problem.lower[i] : problem.upper[i]);
  }
  /// The share of the cost that the rows near the curve can account for. Tolerances are relative to
  /// that, so that far outliers do not loosen them.
  [[nodiscard]] double inlier_share() const {
    constexpr double most_per_row = 100;
    return std::fmin(1, most_per_row * static_cast<double>(problem.rows) *
                            std::pow(problem.loss_scale, 2) / std::abs(cost));
  }
  /// The mean cost of a degree of freedom.
  [[nodiscard]] double variance() const {
    return inlier_share() * cost /
           static_cast<double>(problem.rows > point.size() ? problem.rows - point.size() : 1);
  }

  const Problem& problem;
  std::vector<double> point;
  double cost = unknown;
  double first_cost = unknown;
  /// The noise of a residual beyond rounding, if any was measured.
  double deviation = 0;
  std::unique_ptr<LinearModel> model;
  std::unique_ptr<LinearModel> trial_model;
  std::vector<double> probed;
  std::size_t evaluations = 0;
};

}  // namespace talweg::squares
