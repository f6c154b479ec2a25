// A suspect is walked back towards zero, with the others refitted. It has run off if that is free
// for several decades and then is not. A redundant parameter can do the same, as `a` in a·sin(b),
// but it is no better determined at the end of the walk than at the start.
#include "fit/runaway.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "fit/binding/series.hpp"
#include "fit/local.hpp"
#include "fit/residuals.hpp"
#include "solve/blocks/given_rows.hpp"
#include "solve/squares/linear_model.hpp"

namespace talweg {
namespace {

// A parameter that has no effect by itself lies on a plateau, which the verdict has judged.
bool is_undetermined_with_others(const squares::Determination& found, std::size_t i) {
  const std::size_t size = found.column_norms.size();
  for (std::size_t first = 0; first < found.null_directions.size(); first += size) {
    const std::span direction = std::span(found.null_directions).subspan(first, size);
    if (direction[i] != 0 && std::ranges::count(direction, 0.0) + 1 == std::ssize(direction))
      return found.rank == 0;
  }
  return !found.determines_parameter(i);
}

// Each value goes on as a power of the one that is walked.
std::vector<double> extrapolated(std::span<const double> before, std::span<const double> last,
                                 double strides) {
  std::vector<double> next(last.begin(), last.end());
  for (std::size_t i = 0; i < next.size(); ++i) {
    const double factor = std::pow(last[i] / before[i], strides);
    if (before[i] * last[i] > 0 && std::isnormal(factor * last[i])) next[i] *= factor;
  }
  return next;
}

std::vector<std::size_t> runaways_among(std::vector<std::size_t> suspects,
                                        const FitProblem& problem, std::span<const double> point) {
  const std::unique_ptr<squares::Residuals> residuals = make_residuals(problem);
  const squares::Settings settings = {.tolerance = 1e-4, .max_iterations = 30};
  const auto refit = [&](std::span<const double> from, std::size_t parameter) {
    std::vector<char> held(from.size());
    held[parameter] = 1;
    return descend_from(problem.with(*residuals), inside_bounds(problem, from), settings, held);
  };
  const auto rank = [&](std::span<const double> at) {
    return blocks::determine_at(*residuals, at).rank;
  };
  const squares::Solution here = {
      .point = {point.begin(), point.end()},
      .cost = squares::LinearModel(point.size()).evaluate(*residuals, point, Fold::gram)};
  const Valley valley = {refit, rank, visible_rise({&problem, 1}, here.cost)};
  std::erase_if(suspects, [&](std::size_t i) { return !has_run_off(valley, here, i); });
  return suspects;
}

}  // namespace

double visible_rise(std::span<const FitProblem> parts, double cost) {
  double rows = 0;
  double data_squared = 0;
  for (const FitProblem& part : parts) {
    rows += static_cast<double>(part.rows.count);
    data_squared += part.data_squared;
  }
  // Outliers add to the cost of a robust loss, but not to its scale, which is NaN for other losses.
  const double variance = std::fmin(cost / rows, std::pow(parts[0].slots.back(), 2));
  return std::min(10 * variance, cost / 2) + 1e-14 * data_squared;
}

std::vector<std::size_t> runaway_suspects(const FitProblem& problem,
                                          const squares::Solution& solution) {
  constexpr std::size_t most_suspects = 8;
  if (!std::isfinite(solution.cost) || solution.status == Status::interrupted) return {};
  squares::Determination examined;
  if (solution.status != Status::converged)
    examined = blocks::determine_at(*make_residuals(problem), solution.point);
  const squares::Determination& found =
      solution.status == Status::converged ? solution.determination : examined;
  const std::size_t size = solution.point.size();
  const PreparedModel& plain =
      problem.prepared->plain ? *problem.prepared->plain : *problem.prepared;
  const double variance = visible_rise({&problem, 1}, solution.cost);
  std::vector<std::size_t> suspects;
  bool nonlinear = false;
  for (std::size_t i = 0; i < size && suspects.size() < most_suspects; ++i) {
    const double value = solution.point[i];
    double spread = 0;
    for (std::size_t k = 0; k < found.rank; ++k)
      spread += variance * std::pow(found.whitening[k * size + i] / value, 2);
    const double allowed = found.inflation > 1e3 || size == 1 ? 0.3 : 1e6;
    if (value == 0 || !(spread > allowed || is_undetermined_with_others(found, i))) continue;
    if (value == (value > 0 ? problem.upper[i] : problem.lower[i])) return {};
    suspects.push_back(i);
    nonlinear |= plain.linear[i] == 0;
  }
  if (!nonlinear) suspects.clear();
  return suspects;
}

bool has_run_off(const Valley& valley, const squares::Solution& solution, std::size_t parameter) {
  constexpr double enough_decades = 4;
  constexpr int most_refits = 24;
  std::vector<double> before = solution.point;
  std::vector<double> last = solution.point;
  double stride = 0.05;
  double last_stride = stride;
  double level = solution.cost;
  for (int refits = 0; refits < most_refits && !interrupted(); ++refits) {
    std::vector<double> start = extrapolated(before, last, stride / last_stride);
    start[parameter] = last[parameter] * std::pow(10, -stride);
    squares::Solution next = valley.refit(start, parameter);
    // The errors say that the first stride is free. If it is not, the fit has followed rounding.
    if (refits == 0) level = std::max(level, next.cost);
    if (next.cost <= level + valley.visible) {
      if (next.point[parameter] != start[parameter] || start[parameter] == 0) return false;
      before = std::exchange(last, std::move(next.point));
      last_stride = std::exchange(stride, 4 * stride);
    } else if (stride > 1) {
      stride /= 8;
    } else {
      return std::log10(solution.point[parameter] / last[parameter]) >= enough_decades &&
             valley.rank(last) >= std::min(valley.rank(solution.point) + 1, last.size());
    }
  }
  return false;
}

std::vector<std::size_t> runaways(const FitProblem& problem, const squares::Solution& solution) {
  constexpr std::size_t screening_rows = 2000;
  std::vector<std::size_t> suspects = runaway_suspects(problem, solution);
  if (!suspects.empty() && problem.rows.count > 5 * screening_rows) {
    FitProblem sample = sample_of(problem, screening_rows, 0);
    sample.data_squared = std::min(sample.data_squared, problem.data_squared);
    suspects = runaways_among(std::move(suspects), sample, solution.point);
  }
  return suspects.empty() ? suspects : runaways_among(std::move(suspects), problem, solution.point);
}

squares::Solution unless_run_off(const FitProblem& problem, squares::Solution solution) {
  if (solution.status == Status::converged && !runaways(problem, solution).empty())
    solution.status = Status::flat;
  return solution;
}

}  // namespace talweg
