// One fit to one set of rows: set up, solve, summarize.
#include "fit/single.hpp"

#include <algorithm>
#include <optional>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "fit/search/far_rows.hpp"
#include "fit/search/local.hpp"
#include "fit/search/robust.hpp"
#include "fit/search/runaway.hpp"
#include "fit/search/textbook.hpp"
#include "fit/summary.hpp"
#include "fit/uncertainty/intervals.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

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

void check_rules(const FitOptions& options) {
  if (options.tolerance && !(*options.tolerance >= 0 && *options.tolerance < 1))
    fail("the tolerance must be at least 0 and below 1, but is {}", *options.tolerance);
  if (!uses_textbook_rules(options)) return;
  for (const auto& [name, limit] :
       {std::pair("gtol", options.gtol), {"xtol", options.xtol}, {"ftol", options.ftol}}) {
    if (limit && !(*limit >= 0)) fail("{} must be 0 or more, but is {}", name, *limit);
  }
  if (options.tolerance) fail("gtol, xtol and ftol replace the tolerance; give one kind of rule");
  if (uses_minibatches(options))
    fail("the method {} stops by its epochs or the tolerance, not by gtol, xtol or ftol",
         options.method);
  if (!options.share.empty() && !(options.subject_to.empty() && options.penalty.empty()))
    fail("gtol, xtol and ftol cannot stop a shared fit that has constraints or penalties");
}

// Empty if the curve came near the far rows.
std::optional<FitResult> fit_problem(FitProblem& problem, const FarRows& far,
                                     const FitOptions& options) {
  // Formulas in the parameters are compiled only if there is need, and refused before any fitting.
  std::optional<Quantities> quantities;
  std::optional<Restrictions> restrictions;
  if (!options.subject_to.empty() || !options.penalty.empty() || !options.derive.empty() ||
      options.intervals > Intervals::symmetric)
    restrictions.emplace(quantities.emplace(*problem.prepared, options.derive), options);

  Found found = (uses_textbook_rules(options) ? find_by_rules : find_fit)(problem, options);
  Standing standing;
  if (restrictions && !restrictions->empty() && found.solution.status != Status::interrupted) {
    Restricted restricted = restrictions->impose(problem, found.solution);
    standing = std::move(restricted.standing);
    found.solution = std::move(restricted.solution);
    found.solution.cost -= standing.penalty;
    if (!restricted.message.empty()) found.message = std::move(restricted.message);
  }
  if (!far.stay_far(problem, found.solution.point)) return {};
  if (found.solution.status == Status::converged && is_drowned(problem, found.solution.cost)) {
    found.solution.status = Status::stalled;
    found.message =
        "Some rows lie so far out that the rest are lost in the rounding of the loss, so this is "
        "not shown to be a minimum. Leave them out, or use the loss cauchy or tukey.";
  }

  const Dispersion scatter = scatter_of(problem, found.solution);
  FitResult result = summarize(problem, found, scatter);
  result.level = options.level;
  note_standing(standing, result);
  if (quantities) add_derived(problem, found.solution, scatter, *quantities, result);
  if (result.converged()) {
    result.intervals = options.intervals;
    if (options.intervals == Intervals::symmetric)
      add_symmetric_intervals(problem, scatter, result);
    if (quantities && restrictions)
      add_intervals(problem, found.solution, scatter, *quantities, *restrictions, options, result);
    drop_errors_at_limits(result);
    if (options.intervals > Intervals::symmetric && interrupted()) mark_interrupted(result);
  } else if (standing.penalty == 0 && found.message.empty()) {
    explain_runaways(*problem.prepared, runaways(problem, found.solution), result);
  }
  result.objective += far.restore(problem, result);
  return result;
}

}  // namespace

void check_options(const FitOptions& options) {
  constexpr std::size_t fewest_resamples = 20;
  constexpr std::size_t most_resamples = 10'000'000;
  check_method(options);
  check_rules(options);
  check_level(options.level);
  if (options.resamples < fewest_resamples || options.resamples > most_resamples) {
    fail("the number of resamples must be from {} to {}, but is {}", fewest_resamples,
         most_resamples, options.resamples);
  }
}

FitResult fit_single(const Model& model, const Data& data, const FitOptions& options) {
  FitProblem problem = set_up(model, data, options);
  const FarRows far(problem);
  std::optional<FitResult> result = fit_problem(problem, far, options);
  if (!result && !follows_start_only(options) && !uses_textbook_rules(options)) {
    // The start led to a spike through a wild row.
    std::fill_n(problem.slots.begin(), problem.lower.size(), unknown);
    result = fit_problem(problem, far, options);
    if (result) result->warnings.push_back(restarted_warning());
  }
  while (!result) result = fit_problem(problem = set_up(model, data, options), {}, options);
  result->model = model.formula();
  if (uses_minibatches(options)) result->method = options.method;
  return std::move(*result);
}

}  // namespace talweg
