// Evaluating a system for a solver: applies the loss, keeps the best point, and enforces the
// limits.
#include "solve/sparse/tracker.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/loss.hpp"
#include "solve/squares/iterate.hpp"

namespace talweg::sparse {

Tracker::Tracker(const System& system, In start, const Options& options)
    : system(system),
      options(options),
      start_(start.begin(), start.end()),
      weights_(system.rows, 1) {
  here_ = {
      .x = {start.begin(), start.end()}, .residuals = options.first_residuals, .evaluations = 1};
  if (here_.residuals.empty()) {
    here_.residuals.resize(system.rows);
    system.residuals(start, here_.residuals);
  }
  apply_loss();
  best_ = here_;
  near_root_ = 1e-20 * here_.cost;
  data_squared_ = here_.cost * std::pow(system.coarseness / squares::epsilon, 2);
}

double Tracker::move_to(In x) {
  if (std::ranges::equal(x, here_.x)) return here_.cost;
  if (std::ranges::equal(x, best_.x)) {
    here_.residuals = best_.residuals;
  } else {
    if (here_.evaluations == options.max_evaluations) throw Stop(Status::iteration_limit);
    ++here_.evaluations;
    system.residuals(x, here_.residuals);
  }
  here_.x.assign(x.begin(), x.end());
  apply_loss();
  note_if_best();
  // A root at the origin has no scale that would say when to stop.
  if (here_.cost > 0 && here_.cost < near_root_) {
    near_root_ = 0;
    const std::vector<double> asked = here_.x;
    try_zeros();
    if (here_.cost == 0) throw Stop(Status::converged);
    move_to(asked);
  }
  return here_.cost;
}

void Tracker::try_zeros() {
  const Progress before = {.x = here_.x, .cost = here_.cost};
  std::vector<double> rounded = here_.x;
  for (std::size_t i = 0; i < rounded.size(); ++i) {
    const bool allowed = options.lower[i] <= 0 && options.upper[i] >= 0;
    if (allowed && std::abs(rounded[i]) < 1e-4 * std::abs(start_[i])) rounded[i] = 0;
  }
  if (!(move_to(rounded) <= before.cost)) move_to(before.x);
}

void Tracker::note_if_best() {
  if (!(here_.cost < best_.cost)) return;
  const bool slight = best_.cost - here_.cost < options.least_progress * best_.cost;
  ++here_.iterations;
  best_ = here_;
  if (options.callback && !options.callback(best_)) throw Stop(Status::interrupted);
  if (slight) throw Stop(Status::converged);
}

void Tracker::apply_loss() {
  const In residuals = here_.residuals;
  const double scale = options.loss_scale;
  double cost = 0;
  if (options.own_loss) {
    std::vector<double> z(residuals.size());
    std::vector<double> values(residuals.size());
    std::ranges::transform(residuals, z.begin(),
                           [&](double r) { return (r / scale) * (r / scale); });
    options.own_loss(z, values, weights_);
    for (const double value : values) cost += value * scale * scale;
    for (double& weight : weights_) weight = std::sqrt(std::max(weight, 0.0));
  } else if (options.loss == Loss::squares) {
    cost = dot(residuals, residuals);
  } else {
    for (std::size_t i = 0; i < residuals.size(); ++i) {
      const Charge<double> charge = robust_charge(options.loss, residuals[i], scale);
      cost += std::isfinite(residuals[i]) ? charge.cost : unknown;
      weights_[i] = std::sqrt(charge.weight);
    }
  }
  here_.cost = std::isfinite(cost) ? cost : unknown;
}

const Jacobian& Tracker::jacobian(bool careful) {
  careful = careful && !system.exact();
  if (jacobian_point_ == here_.x && (jacobian_careful_ || !careful)) return jacobian_;
  jacobian_.rows = system.rows;
  jacobian_.columns = here_.x.size();
  system.jacobian(here_.x, here_.residuals, {careful, deviation_}, jacobian_);
  jacobian_point_ = here_.x;
  jacobian_careful_ = careful;
  ++here_.jacobians;
  return jacobian_;
}

}  // namespace talweg::sparse
