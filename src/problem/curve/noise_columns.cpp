// Filling in and checking what describes the noise of a fit's rows.
#include "problem/curve/noise_columns.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "eval/evaluator.hpp"
#include "problem/noise/covariance.hpp"

namespace talweg {
namespace {

// As a floor that 0 lies above.
constexpr double just_below_zero = -1e-300;

void fill_column(std::size_t column, std::vector<double> values, Rows& rows) {
  rows.columns[column] = rows.storage.emplace_back(std::move(values)).data();
}

// A response of 0 or less may be no fitted value. Such a row starts with the usual noise.
std::vector<double> first_noise(const NoiseFormula& formula, const FitProblem& problem) {
  std::vector<double> values =
      noise_values(formula, *problem.prepared, problem.rows.columns, problem.response());
  if (!formula.reads_fit) return values;
  std::vector<double> usable;
  std::ranges::copy_if(values, std::back_inserter(usable), is_usable_noise);
  if (!usable.empty())
    std::ranges::replace_if(values, std::not_fn(is_usable_noise), median(std::move(usable)));
  return values;
}

void factor_covariance(const Data& data, const FitOptions& options, FitProblem& problem) {
  Rows& rows = problem.rows;
  std::vector<std::size_t> numbers(rows.count);
  for (std::size_t row = 0; row < rows.count; ++row) numbers[row] = rows.number_of(row);
  problem.noise_data.covariance_factor = std::make_shared<const linalg::Matrix>(
      covariance_factor(options.covariance, data.rows(), numbers));
  std::vector<double> sigma(rows.count);
  for (std::size_t row = 0; row < rows.count; ++row)
    sigma[row] = std::sqrt(options.covariance[numbers[row] * (data.rows() + 1)]);
  fill_column(*problem.noise().sigma, std::move(sigma), rows);
}

void check_successes(const Data& data, const FitProblem& problem) {
  constexpr double rounding = 1e-9;
  const ColumnIndex trials = problem.noise().weights;
  bool at_most_one = true;
  bool fractions = false;
  for (std::size_t row = 0; row < problem.rows.count; ++row) {
    const double count = trials ? problem.rows.columns[*trials][row] : 1;
    const double share = problem.response()[row];
    const std::size_t number = problem.rows.number_of(row) + 1;
    if (!trials && share != 0 && share != 1) {
      fail("{}the response is {} in data row {}; with no trials it must be 0 or 1", place_of(data),
           share, number);
    }
    if (share < 0 || share > 1) {
      fail("{}data row {} has {:g} successes in {:g} trials", place_of(data), number, share * count,
           count);
    }
    at_most_one = at_most_one && share * count < 1 + rounding;
    fractions =
        fractions || (count > 1 && share * count > rounding && share * count < 1 - rounding);
  }
  if (at_most_one && fractions) {
    fail(
        "{}the response looks like a proportion, but must count the successes; multiply it by the "
        "trials on the left of the model",
        place_of(data));
  }
}

}  // namespace

void require_range_of_events(const FitOptions& options) {
  if (!options.range || !std::isfinite(options.range->upper - options.range->lower))
    fail("a fit to events needs the range in which they were counted, with both ends: LO:HI");
  const auto [lower, upper] = *options.range;
  // The bins and the integral need digits between the ends.
  constexpr double narrowest = 1e-9;
  if (!(std::abs(upper - lower) > narrowest * std::abs(upper)))
    fail("the range {}:{} is too narrow to hold a density of events", lower, upper);
}

std::vector<double> noise_values(const NoiseFormula& formula, const PreparedModel& prepared,
                                 std::vector<const double*> columns, std::span<const double> fit) {
  columns[prepared.fit_column()] = fit.data();
  std::vector<double> values(fit.size());
  double* const start = values.data();
  Evaluator(formula.program, columns, fit.size()).run({}, {.columns = {&start, 1}});
  return values;
}

void compute_weights_of_data(const Data& data, FitProblem& problem) {
  const NoiseModel& noise = problem.noise();
  const NoiseFormula* formula = problem.prepared->formula_for(noise.weights);
  Rows& rows = problem.rows;
  if (formula != nullptr && !formula->reads_fit) {
    std::vector<double> weights =
        noise_values(*formula, *problem.prepared, rows.columns, std::vector<double>(rows.count));
    std::vector<std::size_t> kept;
    for (std::size_t row = 0; row < rows.count; ++row) {
      if (weights[row] != 0) kept.push_back(row);
    }
    fill_column(formula->column, std::move(weights), rows);
    if (kept.size() < rows.count) keep_rows(kept, rows);
  }
  if (noise.loss == Loss::binomial && noise.weights)
    require_above(data, rows, *noise.weights, 0, "the number of trials", "0 or more");
}

void complete_noise(const Data& data, const FitOptions& options, FitProblem& problem) {
  const NoiseModel& noise = problem.noise();
  Rows& rows = problem.rows;
  for (const NoiseFormula& formula : problem.prepared->noise_formulas) {
    if (rows.columns[formula.column] == nullptr)
      fill_column(formula.column, first_noise(formula, problem), rows);
  }
  if (noise.correlated) factor_covariance(data, options, problem);
  if (noise.sigma) require_above(data, rows, *noise.sigma, 0, "sigma", "positive", problem.threads);
  if (noise.weights)
    require_above(data, rows, *noise.weights, 0, "the weight", "0 or more", problem.threads);
  if (noise.sigma_x)
    require_above(data, rows, *noise.sigma_x, just_below_zero, "sigma_x", "0 or more");
  // Until the scatter of y is estimated, x is taken as exact.
  if (noise.sigma_x && !noise.sigma) problem.noise_data.sigma_x_factor = 0;
  if (noise.loss == Loss::binomial) check_successes(data, problem);
  if (noise.loss == Loss::poisson) {
    require_above(data, rows, problem.prepared->response_column, just_below_zero, "the count",
                  "0 or more");
  }
}

}  // namespace talweg
