// Giving a fit the intervals that its options ask for.
#include "fit/uncertainty/intervals.hpp"

#include <algorithm>
#include <cmath>

#include "expr/analysis.hpp"
#include "fit/search/counts.hpp"
#include "fit/search/local.hpp"
#include "fit/uncertainty/bootstrap.hpp"
#include "fit/uncertainty/profile.hpp"
#include "problem/curve/residuals.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

squares::Solution descend_patiently(const FitProblem& problem, std::span<const double> start,
                                    double tolerance, std::span<const char> held) {
  const std::unique_ptr<squares::Residuals> residuals = make_quickest_residuals(problem);
  const squares::Problem posed = problem.with(*residuals);
  squares::Solution found =
      descend_from(posed, start, {.tolerance = tolerance, .project_start = !held.empty()}, held);
  if (problem.prepared->noise.is_counting() && found.status != Status::converged) {
    FitProblem pinned = view_of(problem);
    for (std::size_t i = 0; i < held.size(); ++i) {
      if (held[i] != 0) pinned.lower[i] = pinned.upper[i] = start[i];
    }
    squares::Solution edge = descend_to_edge(pinned, found.point);
    return edge.cost > found.cost + 1e-6 || std::isnan(edge.cost) ? found : edge;
  }
  if (found.status != Status::iteration_limit) return found;
  return descend_from(posed, found.point, {.tolerance = tolerance, .projecting = true}, held);
}

void add_profiles(const FitProblem& problem, std::span<const double> point,
                  const Dispersion& scatter, const Quantities& quantities,
                  const Restrictions& restrictions, FitResult& result) {
  const std::vector<Estimate*> estimates = estimates_of(result);
  for (std::size_t k = 0; k < estimates.size(); ++k) {
    Estimate& estimate = *estimates[k];
    if (std::isnan(estimate.error)) continue;
    const PinnedFit refit = [&](double value, std::span<const double> from) {
      std::vector<double> start = inside_bounds(problem, from);
      if (estimate.role == Role::free && restrictions.empty()) {
        std::vector<char> held(start.size());
        held[problem.prepared->parameters[k].slot] = 1;
        start[problem.prepared->parameters[k].slot] = value;
        return descend_patiently(problem, start, 1e-6, held);
      }
      squares::Solution found = restrictions.solve(problem, start, Pin{k, value}).solution;
      const double reached = quantities.at(problem.slots_at(found.point)).values[k];
      if (!(std::abs(reached - value) <= 1e-3 * std::abs(value - estimate.value)) ||
          found.status == Status::infeasible) {
        found.cost = unknown;
      }
      return found;
    };
    const auto moves = [&](std::size_t slot) { return slot < point.size(); };
    if (std::ranges::any_of(leaves_used(quantities.graph, {&quantities.nodes[k], 1}, Op::parameter),
                            moves))
      add_profile(estimate, bounds_of(problem, k), point, scatter, refit, result);
  }
}

}  // namespace

Interval bounds_of(const FitProblem& problem, std::size_t quantity) {
  const std::vector<PreparedParameter>& parameters = problem.prepared->parameters;
  if (quantity >= parameters.size() || parameters[quantity].role != Role::free) return {};
  return {problem.lower[parameters[quantity].slot], problem.upper[parameters[quantity].slot]};
}

void add_symmetric_intervals(const FitProblem& problem, const Dispersion& scatter,
                             FitResult& result) {
  const double quantile = two_sided_quantile(result.level, scatter.freedom);
  const std::vector<Estimate*> estimates = estimates_of(result);
  for (std::size_t k = 0; k < estimates.size(); ++k) {
    const double reach = quantile * estimates[k]->error;
    if (std::isnan(reach)) continue;
    const auto [lower, upper] = bounds_of(problem, k);
    estimates[k]->interval = {std::max(estimates[k]->value - reach, lower),
                              std::min(estimates[k]->value + reach, upper)};
  }
}

void add_intervals(const FitProblem& problem, const squares::Solution& solution,
                   const Dispersion& scatter, const Quantities& quantities,
                   const Restrictions& restrictions, const FitOptions& options, FitResult& result) {
  const std::vector<double>& point = solution.point;
  if (options.intervals == Intervals::profile)
    add_profiles(problem, point, scatter, quantities, restrictions, result);
  if (options.intervals != Intervals::bootstrap || std::isnan(scatter.variance)) return;
  const Resampler resampler({&problem, 1}, {&solution, 1}, scatter, result);
  const ResampledFit refit = [&](Random& random, std::span<double> values) {
    const FitProblem drawn = resampler.draw(0, random);
    const squares::Solution found = restrictions.empty()
                                        ? descend_patiently(drawn, point, 1e-5, {})
                                        : restrictions.solve(drawn, point).solution;
    if (!std::isnan(found.cost))
      std::ranges::copy(quantities.at(drawn.slots_at(found.point)).values, values.begin());
    return found.status == Status::converged || found.status == Status::stalled;
  };
  add_percentiles(estimates_of(result), refit, scatter, options, result);
}

}  // namespace talweg
