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
