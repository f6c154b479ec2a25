// Solving a fit under any loss: from a known start, or from whatever the user gave.
#include "fit/search/local.hpp"

#include <algorithm>
#include <cmath>

#include "fit/search/counts.hpp"
#include "fit/search/minibatch_fit.hpp"
#include "fit/search/robust.hpp"
#include "fit/search/runaway.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/descent.hpp"
#include "solve/squares/solve.hpp"

namespace talweg {
namespace {

// Errors come from the rows as the loss weighs them, not from the curvature that the steps used.
void determine_by_weights(const FitProblem& problem, squares::Solution& solution) {
  const squares::Determination& curved = solution.determination;
  std::vector<char> dead(solution.point.size());
  for (std::size_t i = 0; i < dead.size(); ++i) {
    dead[i] = 1;
    for (std::size_t k = 0; k < curved.rank; ++k) {
      if (curved.whitening[k * dead.size() + i] != 0) dead[i] = 0;
    }
  }
  squares::LinearModel model(dead.size());
  if (curved.complete() && curved.inflation < 1e6) {
    model.evaluate(*make_residuals(problem), solution.point, Fold::gram);
    solution.determination = model.determine(dead);
    return;
  }
  // A column that only depends on others must stay, so that they are seen to move together.
  for (std::size_t i = 0; i < dead.size(); ++i) {
    for (std::size_t at = 0; dead[i] != 0 && at < curved.null_directions.size();
         at += dead.size()) {
      const std::span direction = std::span(curved.null_directions).subspan(at, dead.size());
      if (direction[i] != 0 && std::ranges::count(direction, 0.0) + 1 < std::ssize(dead))
        dead[i] = 0;
    }
  }
  model.evaluate(*make_residuals(problem), solution.point, Fold::qr);
  solution.determination = model.determine(dead);
}

// A long step can carry a width through zero, to the same fit. It gets back the sign of its start.
void restore_signs(const FitProblem& problem, squares::Solution& solution) {
  const std::size_t size = solution.point.size();
  for (std::size_t i = 0; i < size && solution.status == Status::converged; ++i) {
    const double mirrored = -solution.point[i];
    if (!(mirrored * problem.slots[i] > 0) || problem.prepared->linear[i] != 0 ||
        mirrored < problem.lower[i] || mirrored > problem.upper[i])
      continue;
    const std::unique_ptr<squares::Residuals> residuals = make_residuals(problem);
    squares::LinearModel model(size);
    const double cost = model.evaluate(*residuals, solution.point, Fold::gram);
    solution.point[i] = mirrored;
    if (model.evaluate(*residuals, solution.point, Fold::gram) != cost) {
      solution.point[i] = -mirrored;
      continue;
    }
    squares::Determination& found = solution.determination;
    for (std::vector<double>* columns : {&found.whitening, &found.null_directions}) {
      for (std::size_t at = i; at < columns->size(); at += size) (*columns)[at] *= -1;
    }
  }
}

}  // namespace

squares::Settings settings_of(const FitOptions& options) {
  squares::Settings settings;
  settings.tolerance = options.tolerance.value_or(settings.tolerance);
  settings.max_iterations = options.max_iterations.value_or(settings.max_iterations);
  return settings;
}

bool has_whole_start(const FitProblem& problem) {
  return std::ranges::none_of(problem.start(), [](double value) { return std::isnan(value); });
}

std::vector<double> inside_bounds(const FitProblem& problem, std::span<const double> point) {
  std::vector<double> inside(point.size());
  for (std::size_t i = 0; i < inside.size(); ++i)
    inside[i] = std::clamp(point[i], problem.lower[i], problem.upper[i]);
  return inside;
}

squares::Solution solve_from(const FitProblem& problem, std::span<const double> start,
                             const FitOptions& options) {
  const std::unique_ptr<squares::Residuals> residuals = make_quickest_residuals(problem);
  const auto solver = options.max_iterations ? squares::solve_once : squares::solve;
  squares::Solution solution = solver(problem.with(*residuals), start, settings_of(options));
  if (problem.prepared->newton && solution.status == Status::converged)
    determine_by_weights(problem, solution);
  return unless_run_off(problem, std::move(solution));
}

squares::Solution descend_from(const squares::Problem& problem, std::span<const double> start,
                               const squares::Settings& settings, std::span<const char> held) {
  squares::Site site(problem, start);
  squares::Descent descent(site, settings);
  const bool linear = std::ranges::count(problem.linear, 0) == 0;
  const int outcome = descent.run(Fold::gram, linear ? 0 : 1e-3, held);
  if (outcome == LmOutcome::settled) descent.take_last_step();
  return {.status = outcome == LmOutcome::settled      ? Status::converged
                    : outcome == LmOutcome::stuck      ? Status::stalled
                    : outcome == LmOutcome::not_finite ? Status::not_finite
                                                       : Status::iteration_limit,
          .point = site.point,
          .cost = site.cost,
          .iterations = descent.iterations(),
          .evaluations = site.evaluations};
}

Found find_fit(FitProblem& problem, const FitOptions& options) {
  if (uses_minibatches(options)) {
    return find_by_minibatches(
        problem, options,
        {method_named(options.method), options.step, options.batch_size, options.epochs});
  }
  const Loss loss = problem.noise().loss;
  Found found = loss == Loss::squares   ? find_minimum(problem, options)
                : loss == Loss::poisson ? fit_counts(problem, options)
                                        : fit_robustly(problem, options);
  restore_signs(problem, found.solution);
  return found;
}

}  // namespace talweg
