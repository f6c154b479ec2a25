// Fitting counts by their Poisson likelihood. It exists only where the model is positive, so the
// starts come from least squares, lifted until it is. With empty bins, the best fit is often on the
// edge of that region.
#include "fit/search/counts.hpp"

#include <algorithm>
#include <cmath>

#include "fit/search/plain_twin.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/curve_values.hpp"
#include "solve/squares/dense_model.hpp"

namespace talweg {
namespace {

constexpr squares::Settings rough = {.tolerance = 1e-3};

// A view in which each count is replaced by `alter(count)`.
template <class Alter>
FitProblem with_counts(const FitProblem& problem, Alter alter) {
  FitProblem view = view_of(problem);
  std::vector<double>& counts = view.rows.storage.emplace_back(problem.rows.count);
  std::ranges::transform(problem.response(), counts.begin(), alter);
  view.rows.columns[view.prepared->response_column] = counts.data();
  return view;
}

// Under least squares, with about the variance that each count suggests.
FitProblem weighted_by_counts(const FitProblem& problem) {
  return plain_twin(problem, [&](std::size_t row) { return 1 / (problem.response()[row] + 1); });
}

// Refits the twins to counts that are raised ever further, until the likelihood exists.
std::vector<double> lifted_start(const JointProblem& twins, std::vector<double> point) {
  constexpr int most_lifts = 12;
  constexpr double least_lift = 0.01;
  double lift = 0;
  for (int round = 0; round < most_lifts; ++round) {
    double deficit = -1;
    for (std::size_t k = 0; k < twins.blocks.size(); ++k) {
      const FitProblem& twin = twins.blocks[k];
      const std::vector<double> values = CurveValues(twin).at(twins.layout.part_of(point, k));
      for (std::size_t row = 0; row < values.size(); ++row) {
        if (values[row] < 0 || (values[row] == 0 && twin.response()[row] > 0))
          deficit = std::max(deficit, -values[row]);
      }
    }
    if (deficit < 0) break;
    lift = 2 * (lift + deficit) + least_lift;
    const std::vector<FitProblem> lifted = twins.map([&](std::size_t k) {
      FitProblem raised = with_counts(twins.blocks[k], [&](double count) { return count + lift; });
      measure_response(raised);
      return raised;
    });
    point = squares::descend(Posed(twins.on(lifted)).problem, point, rough).point;
  }
  return point;
}

bool has_empty_bin(const FitProblem& problem) {
  return problem.noise().is_counting() && !problem.remote &&
         std::ranges::find(problem.response(), 0.0) != problem.response().end();
}

// The information in a bin, 1/f, has no limit as f goes to 0. But n empty bins cannot tell a rate
// of 1/n from none, so the errors take f as at least that.
squares::Determination determine_at_edge(const JointProblem& joint, std::span<const double> point) {
  const std::vector<FitProblem> twins = joint.map([&](std::size_t k) {
    const FitProblem& block = joint.blocks[k];
    const std::vector<double> values = CurveValues(block).at(joint.layout.part_of(point, k));
    const auto empty = static_cast<double>(std::ranges::count(block.response(), 0.0));
    return plain_twin(block,
                      [&](std::size_t row) { return 1 / std::max(values[row], 1 / (empty + 1)); });
  });
  return squares::determine_at(Posed(joint.on(twins)).problem.evaluator, point);
}

}  // namespace

squares::Solution solve_within_domain(const JointProblem& joint, std::span<const double> start,
                                      const FitOptions& options) {
  // A descent towards the edge only crawls, so it gets few iterations.
  constexpr std::size_t first_iterations = 50;
  constexpr double negligible_deviance = 1e-6;
  if (std::ranges::none_of(joint.blocks, has_empty_bin) || options.max_iterations)
    return solve_from(joint, start, options);
  squares::Solution first = solve_from(
      joint, start, {.tolerance = options.tolerance, .max_iterations = first_iterations});
  if (first.status == Status::not_finite || first.status == Status::interrupted ||
      (squares::is_sound(first) && !is_at_edge(joint, first))) {
    return first;
  }
  squares::Solution solution = descend_to_edge(joint, first.point);
  const bool descended =
      solution.status == Status::converged && solution.cost <= first.cost + negligible_deviance;
  if (descended) solution.determination = determine_at_edge(joint, solution.point);
  if (!descended || !is_at_edge(joint, solution)) {
    solution = solve_from(joint, descended ? solution.point : first.point, options);
  } else if (!runaways(joint, Posed(joint), solution).empty()) {
    solution.status = Status::flat;
  }
  count_effort(first, solution);
  return solution;
}

// A small count in each empty bin is a logarithmic barrier. The minimum is followed as it vanishes.
squares::Solution descend_to_edge(const JointProblem& joint, std::span<const double> start) {
  // The verdict is taken while the barrier is low enough not to matter, yet clear of rounding.
  constexpr int first_decade = 2;
  constexpr int judged_decade = 4;
  constexpr int last_decade = 10;
  constexpr squares::Settings settings = {.tolerance = 1e-6, .max_iterations = 100};
  const auto with_barrier = [&](int decade) {
    const double least = std::pow(10.0, -decade);
    return joint.map([&](std::size_t k) {
      return with_counts(joint.blocks[k], [&](double count) { return count == 0 ? least : count; });
    });
  };
  // Least squares moves the start away from the edge, where the barrier would be too steep.
  const std::vector<FitProblem> highest = with_barrier(first_decade);
  const std::vector<FitProblem> twins =
      joint.map([&](std::size_t k) { return weighted_by_counts(highest[k]); });
  squares::Solution solution = squares::descend(Posed(joint.on(twins)).problem, start, rough);
  solution.point = lifted_start(joint.on(twins), solution.point);
  const Posed unbarred(joint);
  for (int decade = first_decade; decade <= last_decade; ++decade) {
    const std::vector<FitProblem> blocks = with_barrier(decade);
    const Posed barred(joint.on(blocks), true);
    squares::Solution next = decade == judged_decade
                                 ? squares::solve_once(barred.problem, solution.point, settings)
                                 : squares::descend(barred.problem, solution.point, settings);
    count_effort(solution, next);
    if (decade > judged_decade) next.status = solution.status;
    next.cost = unbarred.cost_at(next.point);
    // In the end, rounding can carry the last step over the edge.
    if (decade > judged_decade && !(next.cost < solution.cost)) break;
    solution = std::move(next);
  }
  return solution;
}

bool is_at_edge(const JointProblem& joint, const squares::Solution& solution) {
  constexpr double clear_of_zero = 1e-3;
  constexpr double share_of_error = 0.03;
  for (std::size_t block = 0; block < joint.blocks.size(); ++block) {
    if (!has_empty_bin(joint.blocks[block])) continue;
    CurveValues curve(joint.blocks[block]);
    const std::vector<double> point = joint.layout.part_of(solution.point, block);
    if (std::ranges::min(curve.at(point)) > clear_of_zero) continue;
    const squares::Determination& found = solution.determination.of_block(block);
    std::vector<double> moved(point.size());
    for (std::size_t k = 0; k < found.rank; ++k) {
      for (const double step : {share_of_error, -share_of_error}) {
        linalg::move_along(point, step, {&found.whitening[k * point.size()], point.size()}, moved);
        if (std::ranges::min(curve.at(moved)) < 0) return true;
      }
    }
  }
  return false;
}

Found fit_counts(const FitProblem& problem, const FitOptions& options) {
  Found found;
  const bool started = has_whole_start(problem);
  if (started) {
    found.solution = solve_within_domain(problem, problem.start(), options);
    if (follows_start_only(options) || (squares::is_sound(found.solution) && !options.global))
      return found;
  }
  // Equal weights see a weak peak best; those of the counts see a faint tail.
  for (const FitProblem& twin : {plain_twin(problem), weighted_by_counts(problem)}) {
    const Found plain = find_plain_minimum(twin, options);
    squares::Solution solution =
        solve_within_domain(problem, lifted_start(twin, plain.solution.point), options);
    count_effort(plain.solution, solution);
    if (squares::keep_better(found.solution, std::move(solution)))
      found.restarted = started || plain.restarted;
  }
  return found;
}

}  // namespace talweg
