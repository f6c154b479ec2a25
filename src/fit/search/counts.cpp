// Fitting counts by their Poisson likelihood. It exists only where the model is positive, so the
// starts come from least squares, lifted until it is. With empty bins, the best fit is often on the
// edge of that region.
#include "fit/search/counts.hpp"

#include <algorithm>
#include <cmath>

#include "fit/search/local.hpp"
#include "fit/search/plain_twin.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/blocks/given_rows.hpp"
#include "solve/squares/solve.hpp"

namespace talweg {
namespace {

// Refits to counts that are raised ever further, until the likelihood exists.
std::vector<double> lifted_start(const FitProblem& problem, const FitProblem& plain,
                                 std::vector<double> point) {
  const std::span<const double> counts = problem.response();
  CurveValues curve(problem);
  FitProblem lifted = view_of(plain);
  std::vector<double> raised(counts.size());
  lifted.rows.columns[lifted.prepared->response_column] = raised.data();
  double lift = 0;
  for (int round = 0; round < 12; ++round) {
    const std::vector<double> values = curve.at(point);
    double deficit = -1;
    for (std::size_t row = 0; row < counts.size(); ++row) {
      if (values[row] < 0 || (values[row] == 0 && counts[row] > 0))
        deficit = std::max(deficit, -values[row]);
    }
    if (deficit < 0) break;
    lift = 2 * (lift + deficit) + 0.01;
    std::ranges::transform(counts, raised.begin(), [&](double count) { return count + lift; });
    measure_response(lifted);
    point = descend_from(lifted.with(*make_residuals(lifted)), point, {.tolerance = 1e-3}).point;
  }
  return point;
}

bool has_empty_bin(const FitProblem& problem) {
  return std::ranges::find(problem.response(), 0.0) != problem.response().end();
}

// The information in a bin, 1/f, has no limit as f goes to 0. But n empty bins cannot tell a rate
// of 1/n from none, so the errors take f as at least that.
squares::Determination determine_at_edge(const FitProblem& problem, std::span<const double> point) {
  const std::vector<double> values = CurveValues(problem).at(point);
  const auto empty = static_cast<double>(std::ranges::count(problem.response(), 0.0));
  PlainTwin twin(problem);
  twin.reweigh([&](std::size_t row) { return 1 / std::max(values[row], 1 / (empty + 1)); });
  return blocks::determine_at(*make_residuals(twin.problem), point);
}

squares::Solution solve_counts(const FitProblem& problem, std::span<const double> start,
                               const FitOptions& options) {
  if (!has_empty_bin(problem) || options.max_iterations) return solve_from(problem, start, options);
  squares::Solution first =
      solve_from(problem, start, {.tolerance = options.tolerance, .max_iterations = 50});
  if (first.status == Status::not_finite || first.status == Status::interrupted ||
      (squares::is_sound(first) && !is_at_edge(problem, first))) {
    return first;
  }
  squares::Solution solution = descend_to_edge(problem, first.point);
  const bool descended = solution.status == Status::converged && solution.cost <= first.cost + 1e-6;
  if (descended) solution.determination = determine_at_edge(problem, solution.point);
  if (!descended || !is_at_edge(problem, solution))
    solution = solve_from(problem, descended ? solution.point : first.point, options);
  count_effort(first, solution);
  return solution;
}

}  // namespace

// A small count in each empty bin is a logarithmic barrier. The minimum is followed as it vanishes.
squares::Solution descend_to_edge(const FitProblem& problem, std::span<const double> start) {
  FitProblem barred = view_of(problem);
  std::vector<double> counts(problem.response().begin(), problem.response().end());
  barred.rows.columns[barred.prepared->response_column] = counts.data();
  const auto fill_empty_bins = [&](double count) {
    std::ranges::replace_copy(problem.response(), counts.begin(), 0.0, count);
  };
  fill_empty_bins(1e-2);
  // Least squares moves the start away from the edge, where the barrier would be too steep.
  PlainTwin twin(barred);
  twin.reweigh([&](std::size_t row) { return 1 / (counts[row] + 1); });
  squares::Solution solution =
      descend_from(twin.problem.with(*make_residuals(twin.problem)), start, {.tolerance = 1e-3});
  solution.point = lifted_start(barred, twin.problem, solution.point);
  const std::unique_ptr<squares::Residuals> unbarred = make_residuals(problem);
  std::vector<double> triangle(triangle_size(start.size() + 1));
  for (int decade = 2; decade <= 10; ++decade) {
    fill_empty_bins(std::pow(10.0, -decade));
    const std::unique_ptr<squares::Residuals> residuals = make_quickest_residuals(barred);
    // The verdict is taken while the barrier is low enough not to matter, yet clear of rounding.
    constexpr int judged = 4;
    const squares::Settings settings = {.tolerance = 1e-6, .max_iterations = 100};
    squares::Solution next =
        decade == judged ? squares::solve_once(barred.with(*residuals), solution.point, settings)
                         : descend_from(barred.with(*residuals), solution.point, settings);
    count_effort(solution, next);
    if (decade > judged) next.status = solution.status;
    next.cost = unbarred->fold(next.point, Fold::gram, triangle);
    // In the end, rounding can carry the last step over the edge.
    if (decade > judged && !(next.cost < solution.cost)) break;
    solution = std::move(next);
  }
  return solution;
}

bool is_at_edge(const FitProblem& problem, const squares::Solution& solution) {
  if (!has_empty_bin(problem)) return false;
  CurveValues curve(problem);
  if (std::ranges::min(curve.at(solution.point)) > 1e-3) return false;
  const std::size_t size = solution.point.size();
  for (std::size_t k = 0; k < solution.determination.rank; ++k) {
    for (const double step : {0.03, -0.03}) {
      std::vector<double> moved = solution.point;
      for (std::size_t i = 0; i < size; ++i)
        moved[i] += step * solution.determination.whitening[k * size + i];
      if (std::ranges::min(curve.at(moved)) < 0) return true;
    }
  }
  return false;
}

Found fit_counts(const FitProblem& problem, const FitOptions& options) {
  Found found;
  const bool started = has_whole_start(problem);
  if (started) {
    found.solution = solve_counts(problem, problem.start(), options);
    if (follows_start_only(options) || (squares::is_sound(found.solution) && !options.global))
      return found;
  }
  // Equal weights see a weak peak best; those of the counts see a faint tail.
  PlainTwin twin(problem);
  const std::span<const double> counts = problem.response();
  for (const bool by_counts : {false, true}) {
    if (by_counts) twin.reweigh([&](std::size_t row) { return 1 / (counts[row] + 1); });
    const Found plain = find_plain_minimum(twin.problem, options);
    squares::Solution solution =
        solve_counts(problem, lifted_start(problem, twin.problem, plain.solution.point), options);
    count_effort(plain.solution, solution);
    if (found.solution.point.empty()) {
      found = {std::move(solution), plain.restarted};
    } else if (squares::keep_better(found.solution, std::move(solution))) {
      found.restarted = started || plain.restarted;
    }
  }
  return found;
}

}  // namespace talweg
