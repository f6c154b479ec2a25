// The rows on which starts are sought.
#include "start/sample.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <memory>
#include <stdexcept>
#include <utility>

#include "core/order.hpp"
#include "core/random.hpp"
#include "expr/analysis.hpp"
#include "problem/curve/curve_values.hpp"
#include "start/terms.hpp"
#include "start/trial_calls.hpp"

namespace talweg::start {
namespace {

// Rows ever further apart around the few places where the response stands out from its neighbours,
// since an even sample can pass over a narrow peak.
void add_sharp_features(const FitProblem& problem, std::vector<std::size_t>& chosen) {
  constexpr std::size_t strata = 256;
  constexpr std::size_t most_features = 24;
  const std::span<const double> y = problem.response();
  std::vector<std::pair<double, std::size_t>> deviations;
  for (std::size_t k = 0; k < strata; ++k) {
    const auto first = y.begin() + std::ssize(y) * k / strata;
    const auto last = y.begin() + std::ssize(y) * (k + 1) / strata;
    const auto [least, most, sum] = reductions().extremes(&*first, last - first);
    const double mean = sum / static_cast<double>(last - first);
    const auto furthest = std::find(first, last - 1, most - mean < mean - least ? least : most);
    const auto row = static_cast<std::size_t>(furthest - y.begin());
    deviations.emplace_back(std::abs(*furthest - mean) * precision_at(problem, row), row);
  }
  std::ranges::sort(deviations, std::greater());

  for (const auto& [deviation, row] : std::span(deviations).first(most_features)) {
    if (!(deviation > 2 * deviations[strata / 2].first)) break;
    chosen.push_back(row);
    for (std::size_t reach = 1; reach <= y.size() / strata / 2; reach *= 2) {
      chosen.push_back(row - std::min(row, reach));
      chosen.push_back(std::min(row + reach, y.size() - 1));
    }
  }
}

std::vector<std::size_t> choose_rows(const FitProblem& problem, std::size_t wanted,
                                     std::span<const std::size_t> key_rows) {
  const std::size_t rows = problem.rows.count;
  std::vector<std::size_t> chosen;
  std::ranges::set_union(Random(0).stratified(rows <= 2 * wanted ? rows : wanted, rows), key_rows,
                         std::back_inserter(chosen));
  if (!problem.prepared->predictors.empty())
    sort_places(chosen, problem.rows.column(problem.prepared->predictors[0].column));
  return chosen;
}

// Marks and times a call. A function that is always slow must still get some trials, so each counts
// for only so much.
class TrialCall {
 public:
  ~TrialCall() {
    constexpr double least_seconds = 2e-3;
    constexpr double most_seconds = 0.1;
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began_;
    if (taken.count() > least_seconds)
      trial_calls.slow_seconds += std::min(taken.count(), most_seconds);
    trial_calls.is_trial = outer_;
  }

 private:
  bool outer_ = std::exchange(trial_calls.is_trial, true);
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

std::shared_ptr<PreparedModel> guarded_callback(const PreparedModel& model) {
  auto guarded = std::make_shared<PreparedModel>(model);
  for (Callback::Function* function : {&guarded->callback->values, &guarded->callback->jacobian}) {
    if (!*function) continue;
    *function = [inner = *function](auto x, auto parameters, std::span<double> out) {
      try {
        const TrialCall marked;
        inner(x, parameters, out);
      } catch (const std::logic_error&) {
        std::ranges::fill(out, unknown);
      } catch (const std::runtime_error&) {
        std::ranges::fill(out, unknown);
      }
    };
  }
  return guarded;
}

}  // namespace

std::vector<std::size_t> find_key_rows(const FitProblem& problem) {
  std::vector<std::size_t> rows;
  if (problem.rows.count <= 2 * smallest_sample) return rows;
  add_sharp_features(problem, rows);
  // The ends decide where a logarithm or a root is finite.
  for (const BoundName& predictor : problem.prepared->predictors) {
    const std::span<const double> x = problem.rows.column(predictor.column);
    const auto ends = reductions().extremes(x.data(), x.size());
    rows.push_back(std::find(x.begin(), x.end() - 1, ends.least) - x.begin());
    rows.push_back(x.rend() - std::find(x.rbegin(), x.rend() - 1, ends.most) - 1);
  }
  return distinct_values(std::move(rows));
}

Sampler::Sampler(const FitProblem& problem)
    : whole_(view_of(problem)), key_rows_(find_key_rows(problem)) {
  const PreparedModel& model = *problem.prepared;
  if (!model.callback) {
    divisible_ = is_row_by_row(model.graph, {&model.curve, 1});
    return;
  }
  const std::shared_ptr<PreparedModel> guarded = guarded_callback(model);
  whole_.prepared = guarded;
  // A callback is given other rows than the user's only where that saves much.
  divisible_ = problem.rows.count > 8 * smallest_sample &&
               is_row_by_row_by_trial(whole_, choose_rows(whole_, smallest_sample, key_rows_));
  guarded->linear = linear_by_trial(draw(smallest_sample));
}

FitProblem Sampler::draw(std::size_t wanted) const {
  return divisible_ ? view_of(whole_, choose_rows(whole_, wanted, key_rows_)) : view_of(whole_);
}

std::optional<FitProblem> with_capped_weights(const FitProblem& sample) {
  constexpr double uneven = 2;
  const ColumnIndex column = sample.noise().column();
  if (!column) return {};
  std::vector<double> precisions(sample.rows.count);
  for (std::size_t row = 0; row < precisions.size(); ++row)
    precisions[row] = precision_at(sample, row);
  const double typical = median(precisions);
  if (!(typical > 0 && std::ranges::max(precisions) > uneven * typical)) return {};
  const std::span<const double> given = sample.rows.column(*column);
  const double cap = given[std::ranges::find(precisions, typical) - precisions.begin()];
  FitProblem capped = view_of(sample);
  std::vector<double>& values = capped.rows.storage.emplace_back(given.begin(), given.end());
  for (std::size_t row = 0; row < values.size(); ++row) {
    if (precisions[row] > typical) values[row] = cap;
  }
  capped.rows.columns[*column] = values.data();
  measure_response(capped);
  return capped;
}

bool take_curve_as_response(FitProblem& view, std::span<const double> point) {
  std::vector<const double*>& columns = view.rows.columns;
  if (view.prepared->plain) {
    view.prepared = view.prepared->plain;
    const std::size_t weights = view.prepared->weights_column();
    columns.resize(std::max(columns.size(), weights + 1));
    columns[weights] = view.rows.storage.emplace_back(view.rows.count, 1.0).data();
  }
  std::vector<double> curve = CurveValues(view).at(point);
  columns[view.prepared->response_column] = view.rows.storage.emplace_back(std::move(curve)).data();
  measure_response(view);
  return view.is_squarable;
}

}  // namespace talweg::start
