// The stand-in on which starts are sought: some of the rows, always under least squares.
#include "fit/start/sample.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "core/random.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "fit/start/misfit.hpp"

namespace talweg::start {
namespace {

// Rows ever further apart around the few places where the response leaps out from its neighbours,
// since an even sample can pass over a narrow peak.
void add_sharp_features(const FitProblem& problem, std::vector<std::size_t>& chosen) {
  constexpr std::size_t stretches = 256;
  constexpr std::size_t most_features = 24;
  const std::span<const double> y = problem.response();
  std::vector<std::pair<double, std::size_t>> leaps;
  for (std::size_t k = 0; k < stretches; ++k) {
    const auto first = y.begin() + std::ssize(y) * k / stretches;
    const auto last = y.begin() + std::ssize(y) * (k + 1) / stretches;
    const double mean = std::reduce(first, last) / static_cast<double>(last - first);
    const auto furthest = std::ranges::max_element(
        first, last, {}, [&](double value) { return std::abs(value - mean); });
    const auto row = static_cast<std::size_t>(furthest - y.begin());
    leaps.emplace_back(std::abs(*furthest - mean) * precision_at(problem, row), row);
  }
  std::ranges::sort(leaps, std::greater());

  for (const auto& [leap, row] : std::span(leaps).first(most_features)) {
    if (!(leap > 2 * leaps[stretches / 2].first)) break;
    chosen.push_back(row);
    for (std::size_t reach = 1; reach <= y.size() / stretches / 2; reach *= 2) {
      chosen.push_back(row - std::min(row, reach));
      chosen.push_back(std::min(row + reach, y.size() - 1));
    }
  }
}

// One row at random from each stretch of the data: even cover, but no even spacing to alias with.
std::vector<std::size_t> choose_rows(const FitProblem& problem, std::size_t wanted,
                                     std::span<const std::size_t> landmarks) {
  const std::size_t rows = problem.rows.count;
  std::vector<std::size_t> chosen(rows <= 2 * wanted ? rows : wanted);
  Random random(0);
  for (std::size_t k = 0; k < chosen.size(); ++k) {
    const std::size_t first = rows * k / chosen.size();
    chosen[k] = first + random.below(rows * (k + 1) / chosen.size() - first);
  }
  std::vector<std::size_t> even = std::exchange(chosen, {});
  std::ranges::set_union(even, landmarks, std::back_inserter(chosen));
  if (!problem.prepared->predictors.empty()) {
    const double* x = problem.rows.columns[problem.prepared->predictors[0].column];
    const auto place = [x](std::size_t row) { return x[row]; };
    if (!std::ranges::is_sorted(chosen, {}, place)) std::ranges::stable_sort(chosen, {}, place);
  }
  return chosen;
}

double middle_of(std::span<double> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Hampel's filter: a row far from the median of its neighbours is probably an outlier.
void discount_spikes(std::span<const double> y, std::span<double> weights) {
  constexpr std::size_t width = 5;
  if (y.size() < 3 * width) return;
  std::vector<double> distances(y.size());
  std::vector<double> steps(y.size() - 1);
  for (std::size_t row = 0; row < y.size(); ++row) {
    std::array<double, width> near = {};
    const std::size_t first = std::clamp(row, width / 2, y.size() - 1 - width / 2) - width / 2;
    std::ranges::copy(y.subspan(first, width), near.begin());
    distances[row] = std::abs(y[row] - middle_of(near)) * std::sqrt(weights[row]);
    if (row > 0) steps[row - 1] = std::abs(y[row] - y[row - 1]) * std::sqrt(weights[row]);
  }
  const double ordinary = 3 * middle_of(steps);
  for (std::size_t row = 0; row < y.size() && ordinary > 0; ++row) {
    if (distances[row] > ordinary) weights[row] *= std::pow(ordinary / distances[row], 2);
  }
}

// Weights under which least squares ends near the minimum of the sample's own loss.
std::vector<double> imitating_weights(const FitProblem& sample) {
  const std::span<const double> y = sample.response();
  std::vector<double> weights(y.size());
  for (std::size_t row = 0; row < y.size(); ++row)
    weights[row] = std::pow(precision_at(sample, row), 2);
  if (sample.prepared->loss == Loss::poisson) {
    const double mean = std::reduce(y.begin(), y.end()) / static_cast<double>(y.size());
    for (std::size_t row = 0; row < y.size() && mean > 0; ++row)
      weights[row] /= y[row] + std::max(0.1 * mean, std::min(10 * mean, 3.0));
  } else if (sample.prepared->predictors.size() == 1) {
    discount_spikes(y, weights);
  }
  return weights;
}

}  // namespace

std::vector<std::size_t> find_landmarks(const FitProblem& problem) {
  std::vector<std::size_t> rows;
  if (problem.rows.count <= 2 * smallest_sample) return rows;
  add_sharp_features(problem, rows);
  // The ends decide where a logarithm or a root is finite.
  for (const BoundName& predictor : problem.prepared->predictors) {
    const std::span<const double> x = problem.rows.column(predictor.column);
    const auto [least, most] = std::ranges::minmax_element(x);
    for (const auto end : {least, most}) rows.push_back(end - x.begin());
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  return rows;
}

std::shared_ptr<const PreparedModel> under_squares(const FitProblem& problem) {
  if (problem.prepared->loss == Loss::squares) return problem.prepared;
  const auto model = std::make_shared<PreparedModel>(*problem.prepared);
  model->loss = Loss::squares;
  model->sigma.reset();
  model->weights = problem.rows.columns.size();
  if (model->callback) return model;
  Graph& graph = model->graph;
  model->linear = linear_parameters(graph, model->curve, model->free_count);
  model->folded = derivatives(graph, model->curve, model->free_count);
  model->folded.push_back(
      graph.make(Op::subtract, model->curve, graph.column(model->response_column)));
  const NodeId precision = graph.make(Op::sqrt, graph.column(*model->weights));
  for (NodeId& column : model->folded) column = graph.make(Op::multiply, precision, column);
  model->linearization = compile(graph, {.folded = model->folded});
  return model;
}

FitProblem draw_sample(const FitProblem& problem, std::shared_ptr<const PreparedModel> model,
                       std::size_t wanted, std::span<const std::size_t> landmarks) {
  const bool divisible = !model->callback && is_row_by_row(model->graph, {&model->curve, 1});
  FitProblem sample =
      divisible ? view_of(problem, choose_rows(problem, wanted, landmarks)) : view_of(problem);
  Rows& rows = sample.rows;
  if (problem.prepared->loss != Loss::squares)
    rows.columns.push_back(rows.storage.emplace_back(imitating_weights(sample)).data());
  sample.prepared = std::move(model);
  return sample;
}

}  // namespace talweg::start
