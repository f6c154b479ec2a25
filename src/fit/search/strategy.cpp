// Which starts a least-squares fit of one block is solved from.
#include "fit/search/strategy.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interrupt.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/noise/deviation.hpp"
#include "start/starts.hpp"

namespace talweg {
namespace {

using squares::Solution;

// From the user's start. A linear parameter that has none is solved for.
Solution follow_given(const FitProblem& problem, const FitOptions& options) {
  if (has_whole_start(problem)) return solve_from(problem, problem.start(), options);
  std::vector<double> start(problem.start().begin(), problem.start().end());
  for (std::size_t i = 0; i < start.size(); ++i) {
    if (std::isnan(start[i])) start[i] = problem.prepared->linear[i] != 0 ? 0 : 1;
  }
  return solve_from(problem, JointProblem(problem).inside_bounds(start), options, true);
}

// From starts found for the parameters that are NaN in `given`.
Solution follow_found(const FitProblem& problem, FitOptions options,
                      std::span<const double> given) {
  // A global search asks for this many times the usual agreement, and may work as much longer.
  constexpr std::size_t global_effort = 6;
  // Errors are taken before the last step, so a shorter one keeps the search's path out of their
  // digits.
  if (!options.tolerance) options.tolerance = squares::default_tolerance / 10;
  Solution best;
  for (const std::vector<double>& start : start::find_starts(
           problem,
           {.given = given, .seed = options.seed, .effort = options.global ? global_effort : 1})) {
    squares::keep_better(best, solve_from(problem, start, options));
    if (interrupted() || best.status == Status::converged || options.max_iterations) break;
  }
  return best;
}

// A point with each nonlinear value that had no start multiplied by a factor.
std::vector<double> rescaled(const FitProblem& problem, std::vector<double> point, double factor) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (std::isnan(problem.slots[i]) && problem.prepared->linear[i] == 0) point[i] *= factor;
  }
  return JointProblem(problem).inside_bounds(point);
}

// Whether halving or doubling those values clearly raises the cost, by the measure of the noise
// from row to row, which a misfit does not swell.
bool stands_out(const FitProblem& problem, const Solution& solution) {
  constexpr double deviations = 5;
  const std::vector<double> residuals = CurveValues(problem).residuals_at(solution.point);
  std::vector<double> steps(residuals.size() - 1);
  std::ranges::transform(std::span(residuals).subspan(1), residuals, steps.begin(), std::minus());
  const double clear_rise = std::pow(deviations * median_deviation(steps, 0), 2) / 2;
  std::vector<char> nonlinear(solution.point.size());
  std::ranges::transform(problem.prepared->linear, nonlinear.begin(), std::logical_not());
  const Posed posed(problem);
  return std::ranges::all_of(std::array{0.5, 2.0}, [&](double factor) {
    const std::vector<double> start = rescaled(problem, solution.point, factor);
    return squares::descend(posed.problem, start, {.project_start = true}, nonlinear).cost >
           solution.cost + clear_rise;
  });
}

// The missing starts were chosen to fit best, so one line among many may have begun wide and left
// for a larger one. This tries them at other scales, for a minimum much nearer the given starts.
void keep_near_given(const FitProblem& problem, const FitOptions& options, Solution& best) {
  constexpr double much_nearer = 0.25;
  constexpr int widest = 2;
  constexpr int narrowest = -8;
  const auto is_given = [&](std::size_t i) {
    return problem.prepared->linear[i] == 0 && !std::isnan(problem.slots[i]);
  };
  std::vector<double> start = best.point;
  for (std::size_t i = 0; i < start.size(); ++i)
    start[i] = is_given(i) ? problem.slots[i] : start[i];
  for (int power = widest; power >= narrowest; --power) {
    Solution other =
        solve_from(problem, rescaled(problem, start, std::pow(4, power)), options, true);
    // Some given value moves much less, and none much more.
    bool nearer = false;
    bool further = false;
    for (std::size_t i = 0; i < start.size(); ++i) {
      if (!is_given(i)) continue;
      const double ratio = std::abs((other.point[i] - start[i]) / (best.point[i] - start[i]));
      nearer = nearer || ratio < much_nearer;
      further = further || ratio > 1 / much_nearer;
    }
    if ((squares::is_sound(best) && (!nearer || further)) || !squares::is_sound(other) ||
        !stands_out(problem, other))
      continue;
    count_effort(best, other);
    best = std::move(other);
  }
}

}  // namespace

bool justifies_restart(const Solution& found, const Solution& own) {
  // What is left of the cost, for a found point that is a minimum and for one that is not.
  constexpr double verified_share = 1 - 1e-5;
  constexpr double unverified_share = 0.5;
  if (!squares::is_better(found, own)) return false;
  if (own.status != Status::converged) return true;
  return found.cost <
             (found.status == Status::converged ? verified_share : unverified_share) * own.cost &&
         found.cost < own.cost - 10 * own.noise;
}

Found find_minimum(const FitProblem& problem, const FitOptions& options) {
  bool any_given = false;
  bool any_missing = false;
  bool any_nonlinear = false;
  for (std::size_t i = 0; i < problem.lower.size(); ++i) {
    if (problem.prepared->linear[i] != 0) continue;
    any_nonlinear = true;
    (std::isnan(problem.slots[i]) ? any_missing : any_given) = true;
  }
  Solution own = any_missing ? follow_found(problem, options, problem.start()) : Solution();
  if (any_given && !own.point.empty() && std::isfinite(own.cost) && !options.global &&
      misfit_at(problem, own.point, own.cost) != Misfit::none)
    keep_near_given(problem, options, own);
  if (own.point.empty()) own = follow_given(problem, options);
  if (any_nonlinear && interrupted()) own.status = Status::interrupted;

  const bool searches = options.global || (!follows_start_only(options) && !squares::is_sound(own));
  if (!searches || !any_given || own.status == Status::interrupted) return {std::move(own)};
  Solution found = follow_found(problem, options, std::vector(problem.lower.size(), unknown));
  const bool restarted = justifies_restart(found, own);
  Solution& kept = restarted ? found : own;
  kept.iterations = own.iterations + found.iterations;
  kept.evaluations = own.evaluations + found.evaluations;
  if (interrupted()) kept.status = Status::interrupted;
  return {std::move(kept), restarted};
}

}  // namespace talweg
