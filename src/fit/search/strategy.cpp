// Which starts a fit is solved from.
#include "fit/search/strategy.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "fit/search/local.hpp"
#include "fit/search/runaway.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/solve.hpp"
#include "start/starts.hpp"

namespace talweg {
namespace {

using squares::Solution;

// A global search asks for this many times the usual agreement, and may work as much longer.
constexpr std::size_t global_effort = 6;

// Follows starts to their minima, as the options say.
class Follower {
 public:
  Follower(const FitProblem& problem, const FitOptions& options)
      : problem_(problem),
        options_(options),
        residuals_(make_residuals(problem)),
        settings_(settings_of(options)) {}

  // From the user's start. A linear parameter that has none is solved for.
  Solution follow_given() {
    std::vector<double> start(problem_.start().begin(), problem_.start().end());
    squares::Settings settings = settings_;
    for (std::size_t i = 0; i < start.size(); ++i) {
      if (!std::isnan(start[i])) continue;
      start[i] = std::clamp(problem_.prepared->linear[i] != 0 ? 0.0 : 1.0, problem_.lower[i],
                            problem_.upper[i]);
      settings.project_start = true;
    }
    return follow(start, settings);
  }

  // From starts found for the parameters that are NaN in `given`.
  Solution follow_found(std::span<const double> given) {
    const std::size_t effort = options_.global ? global_effort : 1;
    Solution best;
    for (const std::vector<double>& start :
         start::find_starts(problem_, {.given = given, .seed = options_.seed, .effort = effort})) {
      Solution next = follow(start, settings_);
      if (best.point.empty() || is_verified_instead(next, best)) {
        best = std::move(next);
      } else if (!is_verified_instead(best, next)) {
        squares::keep_better(best, std::move(next));
      }
      if (interrupted() || best.status == Status::converged || options_.max_iterations) break;
    }
    return best;
  }

 private:
  Solution follow(std::span<const double> start, const squares::Settings& settings) {
    const auto solver = options_.max_iterations ? squares::solve_once : squares::solve;
    return unless_run_off(problem_, solver(problem_.with(*residuals_), start, settings));
  }

  // A fit can chase noise without end, as when two terms merge with ever greater opposite heights.
  // A true minimum is worth more, if the data cannot tell the two apart.
  [[nodiscard]] bool is_verified_instead(const Solution& one, const Solution& other) const {
    const double variance = other.cost / static_cast<double>(problem_.rows.count);
    return one.status == Status::converged && other.status != Status::converged &&
           one.cost <= other.cost + 10 * variance;
  }

  const FitProblem& problem_;
  const FitOptions& options_;
  std::unique_ptr<squares::Residuals> residuals_;
  squares::Settings settings_;
};

// Whether a found minimum is reason enough to give up the one that the user's start led to.
bool justifies_restart(const Solution& found, const Solution& own) {
  if (!squares::is_better(found, own)) return false;
  if (own.status != Status::converged) return true;
  return found.cost < (found.status == Status::converged ? 1 - 1e-5 : 0.5) * own.cost &&
         found.cost < own.cost - 10 * own.noise;
}

}  // namespace

Found find_minimum(const FitProblem& problem, const FitOptions& options) {
  bool any_given = false;
  bool any_missing = false;
  bool any_nonlinear = false;
  for (std::size_t i = 0; i < problem.lower.size(); ++i) {
    if (problem.prepared->linear[i] != 0) continue;
    any_nonlinear = true;
    (std::isnan(problem.slots[i]) ? any_missing : any_given) = true;
  }
  Follower follower(problem, options);
  Solution own = any_missing ? follower.follow_found(problem.start()) : Solution();
  if (own.point.empty()) own = follower.follow_given();
  if (any_nonlinear && interrupted()) own.status = Status::interrupted;

  const bool searches = options.global || (!follows_start_only(options) && !squares::is_sound(own));
  if (!searches || !any_given || own.status == Status::interrupted) return {std::move(own)};
  Solution found = follower.follow_found(std::vector(problem.lower.size(), unknown));
  const bool restarted = justifies_restart(found, own);
  Solution& kept = restarted ? found : own;
  kept.iterations = own.iterations + found.iterations;
  kept.evaluations = own.evaluations + found.evaluations;
  if (interrupted()) kept.status = Status::interrupted;
  return {std::move(kept), restarted};
}

}  // namespace talweg
