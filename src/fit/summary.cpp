// From a solution to a result: errors, goodness of fit, the verdict in words, and warnings.
#include "fit/summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.hpp"
#include "fit/search/counts.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/responses.hpp"
#include "problem/curve/whole_series.hpp"
#include "problem/noise/deviation.hpp"
#include "start/structure.hpp"

namespace talweg {
namespace {

// Each parameter's row of the whitening matrix, from which covariances are inner products.
std::vector<double> whitened_rows(const PreparedModel& prepared, const Expansion& expansion,
                                  const squares::Determination& found) {
  const std::size_t size = prepared.free_count;
  std::vector<double> rows(prepared.parameters.size() * found.rank);
  for (std::size_t k = 0; k < prepared.parameters.size(); ++k) {
    const Parameter& parameter = prepared.parameters[k];
    for (std::size_t j = 0; j < found.rank && parameter.role != Role::fixed; ++j) {
      const double* column = &found.whitening[j * size];
      rows[k * found.rank + j] =
          parameter.is_free_slot()
              ? column[parameter.slot]
              : std::inner_product(column, column + size, &expansion.slopes[k * size], 0.0);
    }
  }
  return rows;
}

void add_errors(const PreparedModel& prepared, const Expansion& expansion,
                const squares::Determination& found, double variance, FitResult& result) {
  const std::size_t count = prepared.parameters.size();
  std::vector<double>& rows = result.covariance_factor = whitened_rows(prepared, expansion, found);
  std::vector<double> products(triangle_size(count));
  fold_stored(Fold::gram, rows.data(), found.rank, count, 1, found.rank, products);
  std::vector<std::string> undetermined;
  for (std::size_t k = 0; k < count; ++k) {
    const Parameter& parameter = prepared.parameters[k];
    const bool determined =
        found.complete() || parameter.role == Role::fixed ||
        (parameter.is_free_slot()
             ? found.determines_parameter(parameter.slot)
             : found.determines(std::span(expansion.slopes)
                                    .subspan(k * prepared.free_count, prepared.free_count)));
    if (!determined) {
      undetermined.push_back(parameter.name);
      continue;
    }
    result.covariance[k * count + k] = 0;
    for (std::size_t j = 0; j <= k; ++j) {
      if (std::isnan(result.covariance[j * count + j])) continue;
      result.covariance[k * count + j] = result.covariance[j * count + k] =
          variance * products[packed(j, k)];
    }
    if (result.parameters[k].role != Role::fixed)
      result.parameters[k].error = std::sqrt(result.covariance[k * count + k]);
  }
  const double deviation = std::sqrt(variance);
  for (double& entry : rows) entry *= deviation;
  if (!undetermined.empty()) {
    const std::string message = fmt::format(
        "The data do not determine {}: other values fit as well. Fix one, or simplify the model.",
        list_in_words(undetermined));
    result.warnings.push_back({"undetermined", undetermined, message});
  }
  if (std::isnan(variance)) {
    result.warnings.push_back(
        {"no_scatter",
         {},
         "There are as many parameters as rows, so no scatter is left to estimate errors from."});
  }
}

void warn_of_bounds(const FitProblem& problem, std::span<const double> point, FitResult& result) {
  std::vector<std::string> names;
  for (const Parameter& parameter : problem.prepared->parameters) {
    const std::size_t slot = parameter.slot;
    if (parameter.role == Role::free && !problem.pins(slot) &&
        (point[slot] == problem.lower[slot] || point[slot] == problem.upper[slot]))
      names.push_back(parameter.name);
  }
  if (names.empty()) return;
  result.warnings.push_back(
      {"at_bound", names,
       fmt::format("{} ended on a bound, so the error applies on one side only.",
                   list_in_words(names))});
}

// Where only some rows are at fault, another start may be no help.
void name_undefined_row(const FitProblem& problem, std::vector<double> point, FitResult& result) {
  const auto undefined = [](double value) { return !std::isfinite(value); };
  std::ranges::replace_if(point, undefined, 1.0);
  const std::vector<double> curve = CurveValues(problem).at(point);
  const auto count = static_cast<std::size_t>(std::ranges::count_if(curve, undefined));
  if (count == 0 || (count == curve.size() && !problem.prepared->dynamics)) return;
  const std::size_t row = std::ranges::find_if(curve, undefined) - curve.begin();
  std::string place = fmt::format("data row {}", problem.rows.number_of(row) + 1);
  for (const auto& [name, column] : given_predictors(*problem.prepared))
    place += fmt::format(", {} = {}", name, problem.rows.columns[column][row]);
  if (problem.prepared->dynamics) {
    result.message = fmt::format(
        "The model is not finite from the start, first in {}. The solution of the equations may "
        "blow up, leave the domain of a root or a logarithm, switch without end, or need too many "
        "steps. Start elsewhere, or give bounds.",
        place);
    return;
  }
  result.message = fmt::format(
      "The model is not finite at the start in {}, first in {}. Look for a logarithm, a root, a "
      "division by zero or an overflow. Leave such rows out with a range or a condition (--range, "
      "--where); or, if a parameter is the cause, start elsewhere.",
      count_of(count, "row"), place);
}

std::vector<Outlier> find_outliers(const FitProblem& problem, std::span<const double> point,
                                   const Dispersion& scatter) {
  const std::vector<double> residuals = CurveValues(problem).residuals_at(point);
  const double limit = outlier_limit(problem.noise(), residuals.size(), scatter);
  std::vector<Outlier> outliers;
  for (std::size_t row = 0; row < residuals.size(); ++row) {
    if (std::abs(residuals[row]) > limit)
      outliers.push_back({problem.rows.number_of(row), residuals[row] / scatter.deviation});
  }
  std::ranges::stable_sort(outliers, {}, &Outlier::row);
  return outliers;
}

void warn_of_zero_scale(const FitProblem& problem, FitResult& result) {
  if (result.outliers.empty() || result.loss_scale > 1000 * least_deviation(problem)) return;
  result.warnings.push_back(
      {"zero_scale",
       {},
       "Over half of the rows fit exactly, so all others count as outliers and the errors mean "
       "nothing. If the data are rounded, give a scale (--loss-scale) of about their last digit."});
}

std::string_view edge_in_words(Loss loss) {
  if (loss == Loss::binomial) return "The model reaches 0 or 1, and a probability goes no further";
  if (loss == Loss::events) return "The density reaches zero, and cannot be lower";
  return "The model reaches zero in an empty bin, and a count's mean cannot be lower";
}

std::string_view fit_verdict(Status status) {
  switch (status) {
    case Status::converged:
      return "Converged to a minimum.";
    case Status::iteration_limit:
      return "Stopped at the iteration limit, short of a minimum. Allow more iterations or start "
             "nearer; if a value keeps growing, the data cannot pin it down, so bound or fix it.";
    case Status::flat:
      return "The fit does not respond to the nonlinear parameters here, so this is not shown to "
             "be a minimum. Start them where the model overlaps the data.";
    case Status::not_finite:
      return "The model or its derivatives are not finite at the start. Look for a logarithm or "
             "root of a negative number, a division by zero or an overflow, and start elsewhere.";
    case Status::interrupted:
      return "Interrupted. These are the best values so far.";
    case Status::infeasible:
      return "No values were found that meet all the constraints and bounds. Check that they do "
             "not contradict each other.";
    case Status::diverged:
      return "The steps keep raising the misfit. Use a smaller step.";
    case Status::unbounded:
      return "The objective falls without end. A penalty should have a lowest value.";
    default:
      return "No step lowers the misfit, yet this is not a minimum. The model may have a jump, or "
             "end at the edge of its domain; try other starts, or bounds that keep it defined.";
  }
}

}  // namespace

std::optional<Warning> explain_runaways(const JointProblem& joint, Found& found) {
  const std::vector<std::size_t> places = runaways(joint, Posed(joint), found.solution);
  if (places.empty()) return {};
  std::vector<std::string> names;
  for (const Parameter& parameter : joint.blocks[0].prepared->parameters) {
    bool ran_off = false;
    for (std::size_t k = 0; parameter.role == Role::free && k < joint.blocks.size(); ++k)
      ran_off = ran_off || std::ranges::count(places, joint.layout.place(k, parameter.slot)) > 0;
    if (ran_off) names.push_back(parameter.name);
  }
  if (found.solution.status == Status::stalled) found.solution.status = Status::flat;
  found.message = fmt::format(
      "The fit runs off to infinity in {}, and finds no minimum on the way. The data show only a "
      "simpler form of the model, such as the straight start of a curve that levels off.",
      list_in_words(names));
  return Warning{
      "undetermined", names,
      fmt::format("The values of {} mean nothing. Fix or bound one, or fit the simpler form.",
                  list_in_words(names))};
}

void mark_interrupted(FitResult& result) {
  result.status = Status::interrupted;
  result.message = fit_verdict(result.status);
}

Warning restarted_warning() {
  return {"restarted",
          {},
          "The given start led to no good minimum, so the fit began again from one found from the "
          "data."};
}

void add_statistics(std::size_t fitted, FitResult& result) {
  const PreparedModel& prepared = *result.prepared;
  const auto points = static_cast<double>(result.points);
  result.degrees_of_freedom = result.points - std::min(fitted, result.points);
  if (prepared.noise.is_robust()) return;
  if (result.degrees_of_freedom > 0 && prepared.noise.loss != Loss::events)
    result.reduced_chi_square = result.objective / static_cast<double>(result.degrees_of_freedom);
  const double deviance =
      prepared.noise.deviance(result.objective, result.points, result.log_weight);
  result.aic = deviance + 2 * static_cast<double>(fitted);
  result.bic = deviance + std::log(points) * static_cast<double>(fitted);
}

void add_derived(const FitProblem& problem, const squares::Solution& solution,
                 const Dispersion& scatter, const Quantities& quantities, FitResult& result) {
  const std::size_t size = solution.point.size();
  const Expansion all = quantities.at(problem.slots_at(solution.point));
  std::vector<std::string> not_finite;
  for (std::size_t k = result.parameters.size(); k < quantities.size(); ++k) {
    Estimate estimate = {
        .name = quantities.names[k], .value = all.values[k], .role = Role::derived};
    if (!std::isfinite(estimate.value)) {
      not_finite.push_back(estimate.name);
    } else if (result.converged()) {
      estimate.error =
          std::sqrt(scatter.variance) *
          unit_error(solution.determination, std::span(all.slopes).subspan(k * size, size));
    }
    result.derived.push_back(std::move(estimate));
  }
  if (!not_finite.empty()) result.warnings.push_back(not_finite_warning(not_finite));
}

void state_outcome(const FitProblem& problem, const squares::Solution& solution,
                   std::string_view message, const Dispersion& scatter, const FitOptions& options,
                   FitResult& result) {
  result.status = solution.status;
  result.message = message.empty() ? fit_verdict(solution.status) : message;
  result.method = uses_minibatches(options) ? options.method : "lm";
  result.objective = solution.cost;
  result.iterations = solution.iterations;
  result.evaluations = solution.evaluations;
  result.points = problem.row_count();
  result.prepared = with_fitted_rows(problem);
  result.scatter = scatter.deviation;
  result.loss_scale = problem.loss_scale();
  result.level = options.level;
}

void add_estimates(const FitProblem& problem, const squares::Solution& solution,
                   const Dispersion& scatter, FitResult& result) {
  const PreparedModel& prepared = *problem.prepared;
  if (result.status == Status::not_finite) name_undefined_row(problem, solution.point, result);

  const Expansion expansion = expand(prepared, problem.slots_at(solution.point));
  const std::size_t count = prepared.parameters.size();
  result.parameters.reserve(count);
  for (std::size_t k = 0; k < count; ++k) {
    const Parameter& parameter = prepared.parameters[k];
    const bool pinned = parameter.role == Role::free && problem.pins(parameter.slot);
    result.parameters.push_back({.name = parameter.name,
                                 .value = expansion.values[k],
                                 .role = pinned ? Role::fixed : parameter.role});
  }
  result.covariance.assign(count * count, unknown);
  if (prepared.noise.is_plain() && problem.data_spread > 0)
    result.r_squared = 1 - solution.cost / problem.data_spread;
  if (prepared.noise.is_robust()) {
    result.outliers = find_outliers(problem, solution.point, scatter);
    warn_of_zero_scale(problem, result);
  }
  if (result.converged())
    add_errors(prepared, expansion, solution.determination, scatter.variance, result);
  warn_of_bounds(problem, solution.point, result);
  if (prepared.noise.is_counting() && result.converged() && !result.warns("at_bound") &&
      is_at_edge(problem, solution)) {
    result.warnings.push_back(
        {"at_constraint",
         {},
         fmt::format("{}, so the errors apply on one side only. Profile intervals allow for that.",
                     edge_in_words(prepared.noise.loss))});
  }
  if (!prepared.noise_caution.empty())
    result.warnings.push_back({"sigma_x_unused", {}, prepared.noise_caution});
  if (std::optional<Warning> skipped = skipped_rows_warning(problem.rows))
    result.warnings.push_back(std::move(*skipped));
}

double log_weight_of(const FitProblem& problem) {
  const NoiseModel& noise = problem.noise();
  if (noise.sigma && noise.follows_fit)
    return -2 * sum_of_logarithms(problem.rows.column(*noise.sigma));
  if (!noise.weights || noise.loss != Loss::squares) return 0;
  return problem.remote ? problem.remote_log_weight
                        : sum_of_logarithms(problem.rows.column(*noise.weights));
}

void warn_of_overdispersion(FitResult& result) {
  // However low the counts are, a row's expected deviance is under this.
  constexpr double most_for_row = 1.4;
  const NoiseModel& noise = result.prepared->noise;
  const bool counts =
      noise.loss == Loss::binomial || (noise.loss == Loss::poisson && !noise.weights);
  const auto freedom = static_cast<double>(result.degrees_of_freedom);
  if (!counts || !result.converged() || result.warns("poor_fit") ||
      !rules_out(result.objective / most_for_row, freedom))
    return;
  result.warnings.push_back(
      {"overdispersed",
       {},
       fmt::format(
           "The rows scatter more than {} noise allows, so the errors are about {:.2g} times too "
           "small, and tests reject too readily. Least squares takes its errors from the scatter.",
           noise.loss == Loss::binomial ? "binomial" : "Poisson",
           std::sqrt(result.objective / freedom))});
}

void warn_of_poor_groups(FitResult& whole) {
  // A fair count of false alarms, which come once or twice in a thousand.
  const auto by_chance = static_cast<std::ptrdiff_t>(whole.groups.size() / 100);
  const auto poor = std::ranges::count_if(
      whole.groups, [](const FitResult& group) { return group.warns("poor_fit"); });
  const NoiseModel& noise = whole.prepared->noise;
  if (poor > by_chance) {
    whole.warnings.push_back(
        {"poor_fit",
         {},
         fmt::format("The model does not suit {} of {}, so the errors are too small.", poor,
                     count_of(whole.groups.size(), "group"))});
  } else if (whole.converged() && noise.sigma && !noise.is_robust() &&
             rules_out(whole.objective, static_cast<double>(whole.degrees_of_freedom))) {
    whole.warnings.push_back(misfit_warning(Misfit::chi_square));
  }
}

void gather_shared(const Quantities& quantities, std::span<const char> shared, FitResult& whole) {
  const FitResult& first = whole.groups[0];
  const std::size_t count = first.parameters.size();
  std::vector<std::size_t> common;
  for (std::size_t k = 0; k < quantities.size(); ++k) {
    if (!quantities.reads_only(quantities.nodes[k], shared)) continue;
    if (k < count) common.push_back(k);
    if (k >= count) whole.derived.push_back(first.derived[k - count]);
  }
  for (const std::size_t i : common) {
    whole.parameters.push_back(first.parameters[i]);
    for (const std::size_t j : common) whole.covariance.push_back(first.covariance[i * count + j]);
  }
  for (Warning warning : first.warnings) {
    std::erase_if(warning.parameters, [&](const std::string& name) {
      return std::ranges::count(whole.parameters, name, &Estimate::name) == 0;
    });
    if (!warning.parameters.empty()) whole.warnings.push_back(std::move(warning));
  }
}

}  // namespace talweg
