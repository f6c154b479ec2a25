// From a solution to a result: errors, goodness of fit, the verdict in words, and warnings.
#include "fit/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.hpp"

namespace talweg {
namespace {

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
    default:
      return "No step lowers the misfit, yet this is not a minimum. The model may have a jump, or "
             "end at the edge of its domain; try other starts, or bounds that keep it defined.";
  }
}

// Whether the residuals' scale is known, so that errors are not rescaled by the scatter.
bool has_absolute_errors(const PreparedModel& prepared) {
  return prepared.sigma || prepared.loss == Loss::poisson;
}

void add_statistics(const FitProblem& problem, const squares::Solution& solution,
                    FitResult& result) {
  const PreparedModel& prepared = *problem.prepared;
  const std::size_t fitted =
      solution.status == Status::converged ? solution.determination.rank : prepared.free_count;
  const auto points = static_cast<double>(result.points);
  result.degrees_of_freedom = result.points - fitted;
  if (result.degrees_of_freedom > 0)
    result.reduced_chi_square = solution.cost / static_cast<double>(result.degrees_of_freedom);
  if (prepared.loss == Loss::squares && problem.data_spread > 0)
    result.r_squared = 1 - solution.cost / problem.data_spread;
  if (prepared.loss != Loss::squares && prepared.loss != Loss::poisson) return;
  // Minus twice the log-likelihood, up to a constant.
  const double deviance =
      has_absolute_errors(prepared) ? solution.cost : points * std::log(solution.cost / points);
  result.aic = deviance + 2 * static_cast<double>(fitted);
  result.bic = deviance + std::log(points) * static_cast<double>(fitted);
}

// Each parameter's row of the whitening matrix, from which covariances are inner products.
std::vector<double> whitened_rows(const PreparedModel& prepared, const Expansion& expansion,
                                  const squares::Determination& found) {
  const std::size_t size = prepared.free_count;
  std::vector<double> rows(prepared.parameters.size() * found.rank);
  for (std::size_t k = 0; k < prepared.parameters.size(); ++k) {
    const PreparedParameter& parameter = prepared.parameters[k];
    for (std::size_t j = 0; j < found.rank && parameter.role != Role::fixed; ++j) {
      const double* column = &found.whitening[j * size];
      rows[k * found.rank + j] =
          parameter.role == Role::free
              ? column[parameter.slot]
              : std::inner_product(column, column + size, &expansion.slopes[k * size], 0.0);
    }
  }
  return rows;
}

void add_errors(const PreparedModel& prepared, const Expansion& expansion,
                const squares::Determination& found, FitResult& result) {
  const std::size_t count = prepared.parameters.size();
  const double variance = has_absolute_errors(prepared) ? 1 : result.reduced_chi_square;
  const std::vector<double> rows = whitened_rows(prepared, expansion, found);
  std::vector<std::string> undetermined;
  for (std::size_t k = 0; k < count; ++k) {
    const PreparedParameter& parameter = prepared.parameters[k];
    const bool determined =
        found.complete() || parameter.role == Role::fixed ||
        (parameter.role == Role::free
             ? found.determines_parameter(parameter.slot)
             : found.determines(std::span(expansion.slopes)
                                    .subspan(k * prepared.free_count, prepared.free_count)));
    if (!determined) {
      undetermined.push_back(parameter.name);
      continue;
    }
    const double* row = rows.data() + k * found.rank;
    result.covariance[k * count + k] = 0;
    for (std::size_t j = 0; j <= k; ++j) {
      if (std::isnan(result.covariance[j * count + j])) continue;
      result.covariance[k * count + j] = result.covariance[j * count + k] =
          variance * std::inner_product(row, row + found.rank, rows.data() + j * found.rank, 0.0);
    }
    if (parameter.role != Role::fixed)
      result.parameters[k].error = std::sqrt(result.covariance[k * count + k]);
  }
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
  for (const PreparedParameter& parameter : problem.prepared->parameters) {
    const std::size_t slot = parameter.slot;
    if (parameter.role == Role::free &&
        (point[slot] == problem.lower[slot] || point[slot] == problem.upper[slot]))
      names.push_back(parameter.name);
  }
  if (names.empty()) return;
  result.warnings.push_back(
      {"at_bound", names,
       fmt::format("{} ended on a bound, so the error applies on one side only.",
                   list_in_words(names))});
}

}  // namespace

FitResult summarize(const FitProblem& problem, const Found& found) {
  const PreparedModel& prepared = *problem.prepared;
  const squares::Solution& solution = found.solution;
  FitResult result;
  result.status = solution.status;
  result.message = fit_verdict(solution.status);
  result.method = "lm";
  result.objective = solution.cost;
  result.iterations = solution.iterations;
  result.evaluations = solution.evaluations;
  result.points = problem.rows.count;
  result.prepared = problem.prepared;

  const Expansion expansion = expand(prepared, problem.slots_at(solution.point));
  const std::size_t count = prepared.parameters.size();
  result.parameters.reserve(count);
  for (std::size_t k = 0; k < count; ++k) {
    result.parameters.push_back({.name = prepared.parameters[k].name,
                                 .value = expansion.values[k],
                                 .role = prepared.parameters[k].role});
  }
  result.covariance.assign(count * count, unknown);
  add_statistics(problem, solution, result);
  if (result.converged()) add_errors(prepared, expansion, solution.determination, result);
  warn_of_bounds(problem, solution.point, result);
  if (std::optional<Warning> skipped = skipped_rows_warning(problem.rows))
    result.warnings.push_back(std::move(*skipped));
  if (found.restarted) {
    result.warnings.push_back({"restarted",
                               {},
                               "The given start led to no good minimum, so the fit began again "
                               "from one found from the data."});
  }
  return result;
}

}  // namespace talweg
