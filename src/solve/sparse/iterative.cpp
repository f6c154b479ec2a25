// Levenberg-Marquardt for a Jacobian that is too large to factor, by conjugate gradients.
#include "solve/sparse/iterative.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/interrupt.hpp"
#include "kernel/lm.hpp"
#include "solve/squares/site.hpp"

namespace talweg::sparse {
namespace {

double inner(In a, In b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0); }

/// A linear model in the sense of kernel/lm.hpp.
class IterativeModel {
 public:
  /// Returns whether the derivatives at the tracker's point are finite.
  bool take(Tracker& tracker) {
    jacobian_ = tracker.jacobian();
    weights_.assign(tracker.weights().begin(), tracker.weights().end());
    gradient_.resize(jacobian_.columns);
    diagonal_.resize(jacobian_.columns);
    image_ = tracker.here().residuals;
    for (std::size_t i = 0; i < image_.size(); ++i) image_[i] *= weights_[i] * weights_[i];
    jacobian_.transposed_times(image_, gradient_);
    jacobian_.column_squares(weights_, diagonal_);
    return std::isfinite(std::reduce(diagonal_.begin(), diagonal_.end()));
  }

  [[nodiscard]] int size() const { return static_cast<int>(gradient_.size()); }
  [[nodiscard]] double gradient(int i) const { return gradient_[i]; }
  [[nodiscard]] double diagonal(int i) const { return diagonal_[i]; }

  /// Conjugate gradients on the normal equations, scaled by their diagonal. The weakest curvature
  /// that they meet stands for the weakest pivot.
  double solve(const Vector& penalty, Vector& step) {
    const std::size_t count = gradient_.size();
    Vector inverse(count);
    Vector remainder(count);
    Vector direction(count);
    Vector product(count);
    for (std::size_t j = 0; j < count; ++j) {
      inverse[j] = penalty[j] < 0 || diagonal_[j] == 0 ? 0 : 1 / (diagonal_[j] + penalty[j]);
      remainder[j] = -gradient_[j];
      direction[j] = inverse[j] * remainder[j];
    }
    std::ranges::fill(step, 0);
    double left = inner(remainder, direction);
    const double goal = 1e-12 * left;
    double weakest = 1;
    for (std::size_t round = 0; left > goal && round < 4 * count + 20 && !interrupted(); ++round) {
      normal_times(direction, product);
      double length = 0;
      for (std::size_t j = 0; j < count; ++j) {
        product[j] += std::max(penalty[j], 0.0) * direction[j];
        length += diagonal_[j] * direction[j] * direction[j];
      }
      const double curvature = inner(direction, product);
      if (!(curvature > 1e-15 * length)) break;
      weakest = std::min(weakest, curvature / length);
      const double distance = left / curvature;
      const double before = std::exchange(left, 0);
      for (std::size_t j = 0; j < count; ++j) {
        step[j] += distance * direction[j];
        remainder[j] -= distance * product[j];
        left += inverse[j] * remainder[j] * remainder[j];
      }
      for (std::size_t j = 0; j < count; ++j)
        direction[j] = inverse[j] * remainder[j] + left / before * direction[j];
    }
    return weakest;
  }

  [[nodiscard]] double decrease(const Vector& step) {
    jacobian_.times(step, image_);
    for (std::size_t i = 0; i < image_.size(); ++i) image_[i] *= weights_[i];
    return -2 * inner(gradient_, step) - inner(image_, image_);
  }

 private:
  void normal_times(In v, Out product) {
    jacobian_.times(v, image_);
    for (std::size_t i = 0; i < image_.size(); ++i) image_[i] *= weights_[i] * weights_[i];
    jacobian_.transposed_times(image_, product);
  }

  Jacobian jacobian_;
  Vector weights_;
  Vector gradient_;
  Vector diagonal_;
  Vector image_;
};

struct BoxLimits {
  const Options& options;

  [[nodiscard]] double lower(int i) const { return options.lower[i]; }
  [[nodiscard]] double upper(int i) const { return options.upper[i]; }
  [[nodiscard]] static double damped(int /*i*/) { return 1; }
};

}  // namespace

squares::Solution solve_iteratively(Tracker& tracker, const squares::Settings& settings) {
  const Vector& start = tracker.here().x;
  const int size = static_cast<int>(start.size());
  LmState<double, Vector> state = {start, start, Vector(size), Vector(size), Vector(size)};
  const LmSettings<double> rules = {
      .tolerance = settings.tolerance,
      .max_iterations = 10.0 * static_cast<double>(settings.max_iterations),
      .data_squared = tracker.data_squared(),
      .least_pivot = 0,
      .epsilon = squares::epsilon};
  const BoxLimits limits = {tracker.options};
  IterativeModel model;
  IterativeModel nearby;
  lm_begin(state, size, 1e-3, true);
  do {
    // Only a trial that may be accepted needs its Jacobian.
    double cost = tracker.move_to(state.trial);
    const bool hopeful = state.iterations < 0 || cost <= state.cost + state.noise;
    if (hopeful && !nearby.take(tracker)) cost = unknown;
    if (lm_judge(state, size, cost)) std::swap(model, nearby);
    if (state.outcome == LmOutcome::running) lm_propose(state, model, limits, rules);
    if (interrupted()) return {.status = Status::interrupted, .point = state.point};
  } while (state.outcome == LmOutcome::running);

  if (state.outcome == LmOutcome::not_finite)
    return {.status = Status::not_finite, .point = state.point};
  if (state.outcome == LmOutcome::out_of_iterations)
    return {.status = Status::iteration_limit, .point = state.point};
  state.damping = 0;
  lm_solve(state, model, limits);
  const double negligible =
      std::max(1e-10, settings.tolerance * 0.02) * state.cost + 10 * state.noise;
  const Status status =
      model.decrease(state.step) <= negligible ? Status::converged : Status::stalled;
  const bool takes_last_step = state.outcome == LmOutcome::settled &&
                               tracker.move_to(state.trial) <= state.cost + 10 * state.noise;
  return {.status = status, .point = takes_last_step ? state.trial : state.point};
}

}  // namespace talweg::sparse
