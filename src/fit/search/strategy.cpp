// Which starts a least-squares fit of one block is solved from.
#include "fit/search/strategy.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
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
