// Fitting counts, successes and events by their likelihood. It exists only where the model is
// positive, and for successes below 1, so the starts come from least squares, lifted until it is.
// With empty bins, the best fit is often on the edge of that region.
#include "fit/search/counts.hpp"

#include <algorithm>
#include <cmath>

#include "fit/search/plain_twin.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/events.hpp"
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

// A view that has a small count in each empty bin, and a failure in each row that has none.
FitProblem with_barrier(const FitProblem& problem, double least) {
  const bool binomial = problem.noise().loss == Loss::binomial;
  FitProblem barred = with_counts(problem, [&](double count) {
    return count == 0 ? least : binomial && count == 1 ? 1 - least : count;
  });
  barred.noise_data.barrier = least;
  return barred;
}

// The mean of a typical row, for thresholds on the model's value.
double unit_of_mean(const FitProblem& problem) {
  return problem.is_unbinned() ? problem.noise_data.events->mean_density() : 1;
}

std::size_t empty_bins(const FitProblem& problem) {
  return std::ranges::count_if(problem.response(),
                               [&](double count) { return problem.noise().room(count) == 0; });
}

// Between its events, a density may reach zero anywhere.
bool can_reach_edge(const FitProblem& problem) {
  return problem.noise().is_counting() && !problem.remote &&
         (problem.is_unbinned() || empty_bins(problem) > 0);
}

// The information in a bin, 1/f, has no limit as f goes to 0. But n empty bins cannot tell a rate
// of 1/n from none, so the errors take f as at least that.
squares::Determination determine_at_edge(const JointProblem& joint, std::span<const double> point) {
  const std::vector<FitProblem> twins = joint.map([&](std::size_t k) {
    const FitProblem& block = joint.blocks[k];
    const std::vector<double> values = CurveValues(block).at(joint.layout.part_of(point, k));
    const auto empty = static_cast<double>(empty_bins(block));
    return plain_twin(block, [&](std::size_t row) {
      const double least = 1 / ((empty + 1) * std::pow(precision_at(block, row), 2));
      return 1 / std::max(block.noise().variance(values[row]), least);
    });
  });
  return squares::determine_at(Posed(joint.on(twins)).problem.evaluator, point);
}

// Successes that a step separates are fitted ever better as the curve steepens, until rounding
// makes the fit exact.
void note_separation(const JointProblem& joint, squares::Solution& solution) {
  constexpr double rounding = 1e-12;
  if (joint.blocks[0].noise().loss == Loss::binomial && solution.status == Status::converged &&
      solution.cost < rounding && !solution.determination.complete())
    solution.status = Status::flat;
}

// How far outside its domain the model lies, or -1 if it has a likelihood.
double deficit_at(const JointProblem& joint, std::span<const double> point) {
  double deficit = -1;
  for (std::size_t k = 0; k < joint.blocks.size(); ++k) {
    const FitProblem& block = joint.blocks[k];
    const std::vector<double> values = CurveValues(block).at(joint.layout.part_of(point, k));
    for (std::size_t row = 0; row < values.size(); ++row) {
      const double room = block.noise().room(values[row]);
      if (room < 0 || (room == 0 && block.response()[row] != values[row]))
        deficit = std::max(deficit, -room);
    }
  }
  const bool unseen = deficit < 0 && joint.blocks[0].is_unbinned();
  return unseen && std::isnan(Posed(joint).cost_at(point)) ? 0 : deficit;
}

}  // namespace

FitProblem weighted_by_counts(const FitProblem& problem) {
  return plain_twin(problem, [&](std::size_t row) {
    const double one = 1 / std::pow(precision_at(problem, row), 2);
    const double more = problem.response()[row] + one;
    const bool binomial = problem.noise().loss == Loss::binomial;
    return 1 / problem.noise().variance(binomial ? more / (1 + 2 * one) : more);
  });
}

std::vector<double> lifted_start(const JointProblem& joint, const JointProblem& twins,
                                 std::vector<double> point) {
  constexpr int most_lifts = 12;
  constexpr double least_lift = 0.01;
  const bool binomial = joint.blocks[0].noise().loss == Loss::binomial;
  double lift = 0;
  for (int round = 0; round < most_lifts; ++round) {
    const double deficit = deficit_at(joint, point);
    if (deficit < 0) break;
    lift = 2 * (lift + deficit) + least_lift * unit_of_mean(joint.blocks[0]);
    const std::vector<FitProblem> lifted = twins.map([&](std::size_t k) {
      FitProblem raised = with_counts(twins.blocks[k], [&](double count) {
        return (count + lift) / (binomial ? 1 + 2 * lift : 1);
      });
      measure_response(raised);
      return raised;
    });
    point = squares::descend(Posed(twins.on(lifted)).problem, point, rough).point;
  }
  return point;
}

squares::Solution solve_within_domain(const JointProblem& joint, std::span<const double> start,
                                      const FitOptions& options) {
  // A descent towards the edge only crawls, so it gets few iterations.
  constexpr std::size_t first_iterations = 50;
  constexpr double negligible_deviance = 1e-6;
  if (std::ranges::none_of(joint.blocks, can_reach_edge) || options.max_iterations)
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
  note_separation(joint, solution);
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
  const auto barred_at = [&](int decade) {
    return joint.map(
        [&](std::size_t k) { return with_barrier(joint.blocks[k], std::pow(10.0, -decade)); });
  };
  // Least squares moves the start away from the edge, where the barrier would be too steep.
  const std::vector<FitProblem> highest = barred_at(first_decade);
  const std::vector<FitProblem> twins =
      joint.map([&](std::size_t k) { return weighted_by_counts(highest[k]); });
  squares::Solution solution = squares::descend(Posed(joint.on(twins)).problem, start, rough);
  solution.point = lifted_start(joint.on(highest), joint.on(twins), solution.point);
  const Posed unbarred(joint);
  for (int decade = first_decade; decade <= last_decade; ++decade) {
    const std::vector<FitProblem> blocks = barred_at(decade);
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
    const FitProblem& problem = joint.blocks[block];
    if (!can_reach_edge(problem)) continue;
    std::vector<double> x;
    if (problem.is_unbinned()) x = problem.noise_data.events->barrier_points();
    const FitProblem watched = x.empty() ? view_of(problem) : rows_at(problem, problem.prepared, x);
    CurveValues curve(watched);
    const auto room_at = [&](std::span<const double> at) {
      const auto [least, most] = std::ranges::minmax(curve.at(at));
      return std::min(problem.noise().room(least), problem.noise().room(most));
    };
    const std::vector<double> point = joint.layout.part_of(solution.point, block);
    if (room_at(point) > clear_of_zero * unit_of_mean(problem)) continue;
    const squares::Determination& found = solution.determination.of_block(block);
    std::vector<double> moved(point.size());
    for (std::size_t k = 0; k < found.rank; ++k) {
      for (const double step : {share_of_error, -share_of_error}) {
        linalg::move_along(point, step, {&found.whitening[k * point.size()], point.size()}, moved);
        if (room_at(moved) < 0) return true;
      }
    }
  }
  return false;
}

}  // namespace talweg
