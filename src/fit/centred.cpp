// From the centred values of a fit to those of the model as it was written.
#include "fit/centred.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "eval/evaluator.hpp"
#include "problem/curve/centring.hpp"

namespace talweg {
namespace {

void keep_centred(const FitProblem& problem, const squares::Solution& solution,
                  const Dispersion& scatter, FitResult& result) {
  const std::vector<double> slots = problem.slots_at(solution.point);
  const squares::Determination& found = solution.determination;
  const std::size_t rank = result.converged() ? found.rank : 0;
  for (const Parameter& parameter : problem.prepared->parameters) {
    result.centred.values.push_back(parameter.role == Role::tied ? 0 : slots[parameter.slot]);
    for (std::size_t j = 0; j < rank; ++j) {
      result.centred.covariance_factor.push_back(
          parameter.role == Role::free
              ? std::sqrt(scatter.variance) *
                    found.whitening[j * solution.point.size() + parameter.slot]
              : 0);
    }
  }
  const std::span<const double> references = references_of(problem);
  result.centred.references.assign(references.begin(), references.end());
}

// The length of a parameter's row of a factor, which may be in range where its square is not.
double length_of_row(std::span<const double> factor, std::size_t row, std::size_t rows) {
  double length = 0;
  for (const double entry : factor.subspan(row * (factor.size() / rows), factor.size() / rows))
    length = std::hypot(length, entry);
  return length;
}

Warning range_warning(const FitProblem& problem, std::span<const double> point, std::size_t k,
                      const FitResult& result) {
  const PreparedModel& prepared = *problem.prepared;
  const Parameter& parameter = prepared.parameters[k];
  Graph graph = prepared.graph;
  const double value = result.centred.values[k];
  const double logarithm = std::log(std::abs(value)) +
                           evaluate_values(graph, {&parameter.exponent, 1}, problem.slots_at(point),
                                           problem.rows.columns, problem.rows.count)[0];
  const double error =
      length_of_row(result.centred.covariance_factor, k, prepared.parameters.size());
  const bool has_error = error > 0 && !result.warns("undetermined");
  constexpr std::size_t longest = 200;
  std::string formula = centred_formula(prepared, result.centred.references);
  if (formula.size() > longest) formula = formula.substr(0, longest) + "...";
  return {"out_of_range",
          {parameter.name},
          fmt::format("{0} is about {1}10^{2:.0f}, which a double cannot hold, so it is given no "
                      "value. In the same curve written as {3}, {0} is {4:.7g}{5}. The other "
                      "values, their errors and the predictions are not affected.",
                      parameter.name, value < 0 ? "-" : "", logarithm / std::numbers::ln10, formula,
                      value, has_error ? fmt::format(" with an error of {:.3g}", error) : "")};
}

}  // namespace

void add_centred(const FitProblem& problem, const squares::Solution& solution,
                 const Dispersion& scatter, const Quantities* quantities, FitResult& result) {
  const PreparedModel& prepared = *problem.prepared;
  if (prepared.reference_count == 0) return;
  keep_centred(problem, solution, scatter, result);
  const std::size_t count = prepared.parameters.size();
  std::vector<NodeId> lost;
  for (std::size_t k = 0; k < count; ++k) {
    if (prepared.parameters[k].exponent == Graph::zero || result.centred.values[k] == 0 ||
        !std::isfinite(result.centred.values[k]) || std::isnormal(result.parameters[k].value))
      continue;
    lost.push_back(prepared.parameters[k].node);
    result.warnings.push_back(range_warning(problem, solution.point, k, result));
  }

  const Graph& graph = quantities != nullptr ? quantities->graph : prepared.graph;
  const std::vector<Estimate*> estimates = estimates_of(result);
  const std::size_t rank = result.covariance_factor.size() / count;
  for (std::size_t k = 0; k < estimates.size(); ++k) {
    Estimate& estimate = *estimates[k];
    const NodeId node = k < count ? prepared.parameters[k].node : quantities->nodes[k];
    const std::vector<NodeId> read = reachable(graph, {&node, 1});
    if (std::ranges::find_first_of(read, lost) != read.end())
      estimate.value = estimate.error = unknown;
    if (k < count && !std::isnan(estimate.error))
      estimate.error = length_of_row(result.covariance_factor, k, count);
    if (std::isinf(estimate.error)) estimate.error = unknown;
    if (k < count && std::isnan(estimate.value))
      std::ranges::fill(std::span(result.covariance_factor).subspan(k * rank, rank), unknown);
  }
  for (std::size_t at = 0; at < result.covariance.size(); ++at) {
    const Estimate& first = result.parameters[at / count];
    const Estimate& second = result.parameters[at % count];
    if (std::isnan(first.value) || std::isnan(second.value) ||
        (first.error > 0 && second.error > 0 && !std::isnormal(first.error * second.error)))
      result.covariance[at] = unknown;
  }
}

}  // namespace talweg
