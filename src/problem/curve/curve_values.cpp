// The model's value, and the weighted residual, at each row of a fit.
#include "problem/curve/curve_values.hpp"

#include <algorithm>
#include <numeric>

#include "linalg/dense.hpp"
#include "problem/curve/orthogonal.hpp"

namespace talweg {

CurveValues::CurveValues(const FitProblem& problem) : problem_(problem) {
  if (problem.prepared->callback) return;
  evaluator_.emplace(problem.prepared->curve_values, problem.rows.columns, problem.rows.count,
                     problem.threads);
}

void CurveValues::write(std::span<const double> point, std::size_t first,
                        std::span<double> values) {
  slots_ = problem_.slots;
  std::ranges::copy(point, slots_.begin());
  if (!evaluator_) return call_model(problem_, slots_, values);
  columns_ = problem_.rows.columns;
  for (const double*& column : columns_) column = column != nullptr ? column + first : nullptr;
  evaluator_->bind(columns_, values.size());
  double* const destination = values.data();
  evaluator_->run(slots_, {.columns = {&destination, 1}});
}

std::vector<double> CurveValues::at(std::span<const double> point) {
  std::vector<double> values(problem_.rows.count);
  write(point, 0, values);
  return values;
}

void CurveValues::loss_residuals(std::span<const double> point, std::size_t first,
                                 std::span<double> residuals) {
  const NoiseModel& noise = problem_.noise();
  if (noise.sigma_x) {
    std::vector<std::size_t> run(residuals.size());
    std::iota(run.begin(), run.end(), first);
    const FitProblem part = view_of(problem_, run);
    constexpr double rough = 1e-2;  // They serve only to look for structure.
    return CurveValues(NearestPoints(part, rough).at(point)).loss_residuals(point, 0, residuals);
  }
  if (problem_.is_correlated()) {
    std::vector<double> all = at(point);
    linalg::subtract(all, problem_.response(), all);
    linalg::solve_lower(*problem_.noise_data.covariance_factor, all);
    return linalg::copy(std::span(all).subspan(first, residuals.size()), residuals);
  }
  write(point, first, residuals);
  const std::span<const double> response = problem_.response().subspan(first, residuals.size());
  if (noise.loss == Loss::squares) {
    linalg::subtract(residuals, response, residuals);
    const ColumnIndex column = noise.column();
    if (!column) return;
    std::transform(residuals.begin(), residuals.end(), problem_.rows.columns[*column] + first,
                   residuals.begin(), [plain = noise](double residual, double entry) {
                     return residual * plain.precision(entry);
                   });
    return;
  }
  for (std::size_t row = 0; row < residuals.size(); ++row) {
    const double precision = precision_at(problem_, first + row);
    const double scale = problem_.loss_scale();
    double& value = residuals[row];
    if (noise.is_robust()) {
      value = (value - response[row]) * precision;
      value *= robust_charge(noise.loss, value, scale).weight;
    } else {
      value = noise.weigh(value, response[row], precision, scale).residual;
    }
  }
}

std::vector<double> CurveValues::residuals_at(std::span<const double> point) {
  if (problem_.noise().sigma_x)
    return CurveValues(NearestPoints(problem_).at(point)).residuals_at(point);
  std::vector<double> residuals = at(point);
  const std::span<const double> response = problem_.response();
  for (std::size_t row = 0; row < residuals.size(); ++row)
    residuals[row] = (response[row] - residuals[row]) * precision_at(problem_, row);
  return residuals;
}

Dispersion measure_scatter(std::span<const FitProblem> problems,
                           std::span<const squares::Solution> solutions, std::size_t rank) {
  std::vector<FittedResponse> responses;
  responses.reserve(problems.size());
  for (std::size_t k = 0; k < problems.size(); ++k) {
    responses.push_back({problems[k].noise(), problems[k].row_count(), solutions[k].cost});
    if (problems[k].noise().is_robust())
      responses[k].residuals = CurveValues(problems[k]).residuals_at(solutions[k].point);
  }
  return measure_scatter(responses, rank, {problems[0].loss_scale(), least_deviation(problems[0])});
}

}  // namespace talweg
