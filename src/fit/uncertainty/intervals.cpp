// Giving a fit the intervals that its options ask for.
#include "fit/uncertainty/intervals.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/threads.hpp"
#include "expr/analysis.hpp"
#include "fit/search/counts.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/replicas.hpp"
#include "problem/noise/profile.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// Of one of the Quantities.
Interval bounds_of(const FitProblem& problem, std::size_t quantity) {
  const std::vector<Parameter>& parameters = problem.prepared->parameters;
  if (quantity >= parameters.size() || parameters[quantity].role != Role::free) return {};
  return {problem.lower[parameters[quantity].slot], problem.upper[parameters[quantity].slot]};
}

// The k-th smallest of n values lies, on average, k/(n + 1) of the way through their distribution.
double percentile(std::span<const double> sorted, double share) {
  const auto count = static_cast<double>(sorted.size());
  const double place = std::clamp(share * (count + 1) - 1, 0.0, count - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - static_cast<double>(below));
}

// With no constraints, and with any one slot held where it starts.
squares::Solution refit_freely(const JointProblem& joint, std::span<const double> start,
                               double tolerance, std::optional<std::size_t> slot = {}) {
  std::vector<char> held(slot ? start.size() : 0);
  if (slot) held[*slot] = 1;
  const Posed posed(joint, true);
  squares::Solution found = squares::descend(
      posed.problem, start, {.tolerance = tolerance, .project_start = slot.has_value()}, held);
  if (joint.blocks[0].noise().is_counting() && found.status != Status::converged) {
    const std::vector<FitProblem> views =
        slot ? joint.pinned(*slot, start[*slot]) : std::vector<FitProblem>();
    squares::Solution edge = descend_to_edge(slot ? joint.on(views) : joint, found.point);
    return edge.cost > found.cost + 1e-6 || std::isnan(edge.cost) ? found : edge;
  }
  if (found.status != Status::iteration_limit) return found;
  return squares::descend(posed.problem, found.point, {.tolerance = tolerance, .projecting = true},
                          held);
}

// Whether a quantity is the amplitude of a centred exponential, and its interval far from zero.
bool keeps_sign(const Refittable& fit, std::size_t k, const FitResult& result) {
  if (k >= result.parameters.size() || fit.quantities.logarithms[k] == Graph::zero ||
      !(result.parameters[k].error > 0))
    return false;
  const std::size_t rank = result.centred.covariance_factor.size() / result.parameters.size();
  const auto row = std::span(result.centred.covariance_factor).subspan(k * rank, rank);
  return std::abs(result.centred.values[k]) >
         two_sided_quantile(result.level, fit.scatter.freedom) * std::sqrt(linalg::dot(row, row));
}

// Such an amplitude may be uncertain by many powers of ten, so its profile follows its logarithm.
void add_logarithmic_profile(const Refittable& fit, std::size_t k, FitResult& result) {
  Estimate& estimate = result.parameters[k];
  Estimate logarithm = {estimate.name, std::log(std::abs(estimate.value)),
                        estimate.error / std::abs(estimate.value)};
  const PinnedFit refit = [&](double value, std::span<const double> from) {
    squares::Solution found =
        fit.restrictions.solve(fit.joint, fit.joint.inside_bounds(from), Pin{k, value, true})
            .solution;
    if (found.status == Status::infeasible) found.cost = unknown;
    return found;
  };
  const std::size_t before = result.profiles.size();
  add_profile(logarithm, {}, {fit.point, result.objective, fit.scatter, result.level}, refit,
              result.profiles, result.warnings);
  const auto restored = [&](double value) {
    return std::copysign(std::exp(value), estimate.value);
  };
  const Interval ends = logarithm.interval.value_or(Interval());
  const auto [lower, upper] = std::minmax({restored(ends.lower), restored(ends.upper)});
  estimate.interval = {lower, upper};
  for (Profile& profile : std::span(result.profiles).subspan(before)) {
    std::ranges::transform(profile.values, profile.values.begin(), restored);
    if (estimate.value > 0) continue;
    std::ranges::reverse(profile.values);
    std::ranges::reverse(profile.objective);
  }
}

}  // namespace

void add_symmetric_intervals(const FitProblem& problem, const Dispersion& scatter,
                             FitResult& result) {
  const double quantile = two_sided_quantile(result.level, scatter.freedom);
  const std::vector<Estimate*> estimates = estimates_of(result);
  for (std::size_t k = 0; k < estimates.size(); ++k)
    estimates[k]->interval = symmetric_interval(*estimates[k], quantile, bounds_of(problem, k));
}

void add_profile_intervals(const Refittable& fit, std::span<FitResult> parts, FitResult& whole) {
  constexpr double tolerance = 1e-6;
  const JointProblem& joint = fit.joint;
  const std::vector<Parameter>& parameters = joint.blocks[0].prepared->parameters;
  const std::vector<Estimate*> estimates = estimates_of(parts[0]);
  const auto is_free = [&](std::size_t slot) { return slot < joint.layout.width(); };
  for (std::size_t k = 0; k < estimates.size(); ++k) {
    Estimate& estimate = *estimates[k];
    const bool free = estimate.role == Role::free && parameters[k].is_free_slot();
    if (joint.is_single() && keeps_sign(fit, k, whole)) {
      add_logarithmic_profile(fit, k, whole);
      continue;
    }
    // A shared amplitude that was centred can be pinned only at its reference.
    if (!joint.is_single() && estimate.role == Role::free && !free &&
        joint.shared[parameters[k].slot] != 0) {
      for (FitResult& part : parts) part.parameters[k].interval.reset();
    }
    if (std::isnan(estimate.error) ||
        !(joint.is_single() || (free && joint.shared[parameters[k].slot] != 0)) ||
        std::ranges::none_of(
            leaves_used(fit.quantities.graph, {&fit.quantities.nodes[k], 1}, Op::parameter),
            is_free))
      continue;
    const PinnedFit refit = [&](double value, std::span<const double> from) {
      std::vector<double> start = joint.inside_bounds(from);
      if (free && fit.restrictions.empty()) {
        start[parameters[k].slot] = value;
        return refit_freely(joint, start, tolerance, parameters[k].slot);
      }
      squares::Solution found = fit.restrictions.solve(joint, start, Pin{k, value}).solution;
      const double reached = fit.quantities.at(joint.slots_at(found.point, 0)).values[k];
      if (!(std::abs(reached - value) <= 1e-3 * std::abs(value - estimate.value)) ||
          found.status == Status::infeasible)
        found.cost = unknown;
      return found;
    };
    add_profile(estimate, bounds_of(joint.blocks[0], k),
                {fit.point, whole.objective, fit.scatter, whole.level}, refit, whole.profiles,
                whole.warnings);
    for (FitResult& part : parts.subspan(1)) part.parameters[k].interval = estimate.interval;
  }
}

// Resamples take the scatter as known, so the percentiles are widened as t is (Hesterberg, 2015).
std::optional<Interval> percentile_interval(std::vector<double> values, double level,
                                            double freedom) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return {};
  std::ranges::sort(values);
  const double tail = std::erfc(two_sided_quantile(level, freedom) / std::numbers::sqrt2) / 2;
  return Interval{percentile(values, tail), percentile(values, 1 - tail)};
}

void add_bootstrap_intervals(const Refittable& fit, const FitOptions& options,
                             std::span<FitResult> parts, FitResult& whole) {
  constexpr double tolerance = 1e-5;
  constexpr std::size_t most_values = 250'000'000;
  if (std::isnan(fit.scatter.variance)) return;
  const JointProblem& joint = fit.joint;
  std::vector<Estimate*> estimates;
  for (FitResult& part : parts)
    std::ranges::copy(estimates_of(part), std::back_inserter(estimates));
  const std::size_t count = options.resamples;
  const std::size_t width = estimates.size();
  if (count * width > most_values) {
    fail("{} resamples of {} values are too many: the limit on their product is {}", count, width,
         most_values);
  }

  const Replicas replicas(joint, fit.point, fit.scatter);
  std::vector<double> values(count * width, unknown);
  std::vector<char> converged(count);
  const std::uint64_t first_stream = 2 + (fit.resampled ? fit.resampled->first_stream : 0);
  if (fit.resampled) fit.resampled->points.resize(count);
  parallel_for(
      count, whole.prepared->callback ? 1 : options.threads, [&](std::size_t draw, std::size_t) {
        if (interrupted()) return;
        Random random(options.seed, first_stream + draw);
        const std::vector<FitProblem> blocks = replicas.draw(random);
        const JointProblem drawn(blocks, joint.shared, 1);
        const squares::Solution found = fit.restrictions.empty()
                                            ? refit_freely(drawn, fit.point, tolerance)
                                            : fit.restrictions.solve(drawn, fit.point).solution;
        converged[draw] =
            static_cast<char>(found.status == Status::converged || found.status == Status::stalled);
        if (fit.resampled && !std::isnan(found.cost)) fit.resampled->points[draw] = found.point;
        for (std::size_t k = 0; k < blocks.size() && !std::isnan(found.cost); ++k) {
          std::ranges::copy(fit.quantities.at(drawn.slots_at(found.point, k)).values,
                            &values[draw * width + k * fit.quantities.size()]);
        }
      });
  if (interrupted()) return;

  for (std::size_t j = 0; j < width; ++j) {
    if (std::isnan(estimates[j]->error)) continue;
    std::vector<double> own(count);
    for (std::size_t k = 0; k < count; ++k) own[k] = values[k * width + j];
    estimates[j]->interval = percentile_interval(std::move(own), whole.level, fit.scatter.freedom);
  }
  const auto failures = static_cast<std::size_t>(std::ranges::count(converged, 0));
  if (100 * failures <= count) return;
  whole.warnings.push_back(
      {"resamples_failed",
       {},
       fmt::format("{} of {} resampled fits did not converge, so the intervals may be too narrow. "
                   "Try profile intervals.",
                   failures, count)});
}

}  // namespace talweg
