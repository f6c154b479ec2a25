// Confidence intervals, for an objective that is a likelihood or a chi-square.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "minimize/problem.hpp"
#include "problem/noise/profile.hpp"
#include "problem/noise/quantiles.hpp"
#include "solve/differences/callbacks.hpp"
#include "solve/task/meter.hpp"

namespace talweg {
namespace {

// Each variable's profile takes some tens of minimizations.
constexpr std::size_t most_profiled_variables = 200;

bool is_undetermined(const Result& result, const std::string& name) {
  return std::ranges::any_of(result.warnings, [&](const Warning& warning) {
    return warning.code == "undetermined" && std::ranges::count(warning.parameters, name) > 0;
  });
}

}  // namespace

void ObjectiveProblem::add_intervals(MinimizeResult& result) {
  if (options.intervals == Intervals::bootstrap)
    fail("an objective has no rows to resample; choose profile or symmetric intervals");
  if (options.intervals == Intervals::profile && statement.size() > most_profiled_variables) {
    fail("profiles are found for at most {} variables, not {}", most_profiled_variables,
         statement.size());
  }
  if (!result.converged()) return;
  MinimizeResult unused;
  const std::optional<double> errordef = choose_errordef(unused);
  if (!errordef) {
    fail(
        "intervals need errordef: 0.5 if the objective is ln L or -ln L, and 1 if it is -2 ln L or "
        "chi-square");
  }
  result.intervals = options.intervals;
  result.level = options.level;
  const std::span<const Parameter> named = statement.named();
  for (std::size_t k = 0; k < result.parameters.size(); ++k)
    add_interval(named.empty() ? Parameter{.slot = k} : named[k], *errordef, result.parameters[k],
                 result);
  for (std::size_t k = 0; k < result.derived.size(); ++k)
    add_interval(statement.derived[k], *errordef, result.derived[k], result);
  // A budget that ran out has cut the profiles short.
  if (objective_->meter != nullptr && objective_->meter->budget.ran_out()) {
    for (auto* list : {&result.parameters, &result.derived}) {
      for (Estimate& estimate : *list) estimate.interval.reset();
    }
    result.intervals = Intervals::none;
    result.profiles.clear();
  }
  for (Profile& profile : result.profiles) {
    linalg::multiply(profile.objective, sign());
    profile.threshold *= sign();
  }
  if (!interrupted()) return;
  result.status = Status::interrupted;
  result.message = "Interrupted while the intervals were being found.";
}

// A variable on its bound has no standard error, but it has a profile.
void ObjectiveProblem::add_interval(const Parameter& quantity, double errordef, Estimate& estimate,
                                    MinimizeResult& result) {
  const bool free = estimate.role == Role::free;
  const Interval bounds = free ? statement.box[quantity.slot] : Interval();
  if (options.intervals == Intervals::symmetric) {
    estimate.interval =
        symmetric_interval(estimate, two_sided_quantile(options.level, infinity), bounds);
    return;
  }
  if (free ? is_undetermined(result, estimate.name) : std::isnan(estimate.error)) return;
  // A variable is held by its bounds, and any other quantity by a further constraint.
  std::vector<Interval> sides(statement.size());
  for (std::size_t i = 0; i < sides.size(); ++i) sides[i] = statement.box[i];
  std::vector<Interval> limits = limits_;
  std::shared_ptr<descent::VectorEvaluator> constraints = constraints_;
  const bool variable = quantity.role == Role::free;
  if (!variable) {
    const auto own =
        std::make_shared<CompiledFunctions>(statement.tape, std::vector{quantity.node}, In(), 1);
    constraints = constraints_ ? descent::stack({constraints_, own}) : own;
    limits.emplace_back();
  }
  descent::Settings local;
  local.tolerance = options.tolerance.value_or(descent::default_tolerance);
  const PinnedFit refit = [&](double value, std::span<const double> from) {
    (variable ? sides[quantity.slot] : limits.back()) = {value, value};
    const descent::Box box(sides);
    const descent::Task held{task().objective, box, structure_, constraints.get(), limits};
    std::vector<double> start(from.begin(), from.end());
    held.box.clamp(start);
    descent::Progress unseen;
    descent::Outcome found = solve_locally(held, start, local, unseen);
    const bool usable = found.status != Status::infeasible && found.status != Status::not_finite &&
                        std::isfinite(found.point.value);
    return squares::Solution{found.status, std::move(found.point.x),
                             usable ? found.point.value : unknown};
  };
  const Dispersion scale = {.cost_unit = errordef};
  add_profile(estimate, bounds, {result.x, sign() * result.objective, scale, options.level}, refit,
              result.profiles, result.warnings);
}

}  // namespace talweg
