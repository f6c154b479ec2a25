// The model's value, and the weighted residual, at each row of a fit.
#include "problem/curve/curve_values.hpp"

namespace talweg {

CurveValues::CurveValues(const FitProblem& problem) : problem_(problem) {
  const PreparedModel& prepared = *problem.prepared;
  if (prepared.callback) return;
  if (!prepared.curve_values) {
    Graph graph = prepared.graph;
    program_ = compile(graph, {.columns = {{prepared.curve}}});
  }
  evaluator_.emplace(prepared.curve_values ? *prepared.curve_values : program_,
                     problem.rows.columns, problem.rows.count, problem.threads);
}

std::vector<double> CurveValues::at(std::span<const double> point) {
  const std::vector<double> slots = problem_.slots_at(point);
  std::vector<double> values(problem_.rows.count);
  double* const first = values.data();
  if (evaluator_) {
    evaluator_->run(slots, {.columns = {&first, 1}});
  } else {
    start::call_model(problem_, slots, values);
  }
  return values;
}

std::vector<double> CurveValues::residuals_at(std::span<const double> point) {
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
