// One fit to one set of rows: set up, solve, summarize.
#include "fit/single.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "fit/local.hpp"
#include "fit/results/summary.hpp"
#include "fit/robust/robust.hpp"
#include "fit/uncertainty/intervals.hpp"
#include "fit/uncertainty/quantiles.hpp"

namespace talweg {
namespace {

bool is_inequality(const FitConstraint& constraint) {
  return constraint.text.find_first_of("<>") != std::string::npos;
}

void note_restrictions(const Restricted& restricted, FitResult& result) {
  result.constraints = restricted.constraints;
  result.objective += restricted.penalty;
  result.penalty_value = restricted.penalty;
  std::vector<std::string> active;
  for (const FitConstraint& constraint : restricted.constraints) {
    if (constraint.active && is_inequality(constraint)) active.push_back(constraint.text);
  }
  if (active.empty() || !result.converged()) return;
  result.warnings.push_back(
      {"at_constraint",
       {},
       fmt::format("The fit presses against {}. The errors are those along that limit.",
                   list_in_words(active))});
}

// What an inequality holds at its limit is not known exactly: it could lie on the allowed side.
void drop_errors_at_limits(FitResult& result) {
  const auto presses = [](const FitConstraint& constraint) {
    return constraint.active && is_inequality(constraint);
  };
  if (std::ranges::none_of(result.constraints, presses)) return;
  for (Estimate* estimate : estimates_of(result)) {
    if (estimate->error != 0) continue;
    estimate->error = unknown;
    if (result.intervals == Intervals::symmetric) estimate->interval.reset();
  }
}

void check_method(const FitOptions& options) {
  const std::string& method = options.method;
  if (!uses_minibatches(options)) {
    if (options.step || options.batch_size || options.epochs)
      fail("a step, a batch size and epochs are for the methods sgd, momentum, nesterov and adam");
    return;
  }
  if (method != "sgd" && method != "momentum" && method != "nesterov" && method != "adam")
    fail("a fit has no method '{}'; use lm, sgd, momentum, nesterov, adam, or none", method);
  if (!options.subject_to.empty() || !options.penalty.empty() || !options.share.empty())
    fail("the method {} cannot be used with constraints, penalties or shared parameters", method);
  if (is_robust(options.loss) && !options.loss_scale)
    fail("with the method {}, the loss '{}' needs its scale", method, to_string(options.loss));
}

// With anything that needs formulas in the parameters, or further fits.
FitResult fit_in_full(FitProblem& problem, const FitOptions& options) {
  Quantities quantities(*problem.prepared, options.derive);
  const Restrictions restrictions(quantities, options);
  Found found = find_fit(problem, options);
  Restricted restricted;
  if (!restrictions.empty() && found.solution.status != Status::interrupted) {
    restricted = restrictions.impose(problem, found.solution);
    found.solution = restricted.solution;
    found.solution.cost -= restricted.penalty;
  }
  const Dispersion scatter = scatter_of(problem, found.solution);
  FitResult result = summarize(problem, found, scatter);
  result.level = options.level;
  note_restrictions(restricted, result);
  add_derived(problem, found.solution, scatter, quantities, result);
  if (!result.converged()) return result;
  result.intervals = options.intervals;
  if (options.intervals == Intervals::symmetric) add_symmetric_intervals(problem, scatter, result);
  add_intervals(problem, found.solution, scatter, quantities, restrictions, options, result);
  drop_errors_at_limits(result);
  if (interrupted()) mark_interrupted(result);
  return result;
}

}  // namespace

void check_options(const FitOptions& options) {
  constexpr std::size_t fewest_resamples = 20;
  constexpr std::size_t most_resamples = 10'000'000;
  check_method(options);
  if (options.tolerance && !(*options.tolerance >= 0 && *options.tolerance < 1))
    fail("the tolerance must be at least 0 and below 1, but is {}", *options.tolerance);
  check_level(options.level);
  if (options.resamples < fewest_resamples || options.resamples > most_resamples) {
    fail("the number of resamples must be from {} to {}, but is {}", fewest_resamples,
         most_resamples, options.resamples);
  }
}

FitResult fit_single(const Model& model, const Data& data, const FitOptions& options) {
  FitProblem problem = set_up(model, data, options);
  const bool plain = options.subject_to.empty() && options.penalty.empty() &&
                     options.derive.empty() && options.intervals <= Intervals::symmetric;
  const auto fit_plainly = [&] {
    const Found found = find_fit(problem, options);
    const Dispersion scatter = scatter_of(problem, found.solution);
    FitResult result = summarize(problem, found, scatter);
    result.level = options.level;
    if (options.intervals == Intervals::symmetric && result.converged()) {
      result.intervals = options.intervals;
      add_symmetric_intervals(problem, scatter, result);
    }
    return result;
  };
  FitResult result = plain ? fit_plainly() : fit_in_full(problem, options);
  result.model = model.formula();
  if (uses_minibatches(options)) result.method = options.method;
  return result;
}

}  // namespace talweg
