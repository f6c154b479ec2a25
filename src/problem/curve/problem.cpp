// Setting up one fit, and refusing what cannot be fitted.
#include "problem/curve/problem.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "problem/curve/bind_noise.hpp"
#include "problem/curve/events.hpp"
#include "problem/curve/noise_columns.hpp"
#include "problem/curve/quantities.hpp"
#include "problem/curve/responses.hpp"
#include "problem/curve/rivals.hpp"
#include "problem/curve/series_rows.hpp"
#include "problem/curve/whole_series.hpp"

namespace talweg {
namespace {

void set_slots(const FitOptions& options, FitProblem& problem) {
  const PreparedModel& prepared = *problem.prepared;
  problem.slots.assign(prepared.scale_slot() + 1, unknown);
  problem.lower.assign(prepared.free_count, -infinity);
  problem.upper.assign(prepared.free_count, infinity);
  prepared.read_values(parameter_options(options), problem.slots, problem.lower, problem.upper);
  for (const auto& [name, role, slot, node, exponent] : prepared.parameters) {
    if (role != Role::free) continue;
    double& start = problem.slots[slot];
    const Interval side = {problem.lower[slot], problem.upper[slot]};
    if (problem.pins(slot)) start = side.lower;
    if (start < side.lower || start > side.upper)
      fail("the start {}={} lies outside its bounds {}:{}", name, start, side.lower, side.upper);
  }

  if (options.loss_scale) {
    if (!is_robust(options.loss)) fail("the loss '{}' has no scale", to_string(options.loss));
    if (!(*options.loss_scale > 0 && *options.loss_scale < infinity))
      fail("the scale of the loss must be positive, but is {}", *options.loss_scale);
    problem.slots[prepared.scale_slot()] = *options.loss_scale;
  }
}

void set_rows(const Data& data, const FitOptions& options, FitProblem& problem) {
  const PreparedModel& prepared = *problem.prepared;
  Rows& rows = problem.rows;
  if (prepared.noise.loss == Loss::events) require_range_of_events(options);
  const ColumnIndex weights = prepared.noise.weights;
  rows =
      select_rows(data, {prepared.needed_columns, prepared.axes, options.range, options.where,
                         weights < data.columns.size() ? weights : ColumnIndex(), options.threads});
  rows.columns.resize(prepared.first_table());
  compute_weights_of_data(data, problem);
  if (rows.count + options.share.size() < prepared.free_count || rows.count == 0) {
    fail("{}too few rows: {} for {}{}", place_of(data), count_of(rows.count, "usable row"),
         count_of(prepared.free_count, "free parameter"),
         rows.skipped > 0 ? fmt::format(" ({} more have a missing value)", rows.skipped) : "");
  }
  if (prepared.noise.loss == Loss::events) {
    const auto [lower, upper] = std::minmax(options.range->lower, options.range->upper);
    return bin_events({lower, upper}, problem);
  }
  if (prepared.response_column == data.columns.size()) {
    rows.columns[prepared.response_column] =
        rows.storage.emplace_back(computed_response(data, options, problem)).data();
    require_above(data, rows, prepared.response_column, -infinity, "the response",
                  "finite; leave such rows out with a condition");
  }
  complete_noise(data, options, problem);
}

FitProblem set_up_columns(const Model& model, const Data& data, const FitOptions& options) {
  if (options.threads < 0)
    fail("the number of threads must not be negative, but is {}", options.threads);
  FitProblem problem = {.prepared = prepare(model, data, options), .threads = options.threads};
  set_slots(options, problem);
  set_rows(data, options, problem);
  attach_tables(*problem.prepared, problem.rows.columns);
  run_over_series(data, options, problem);
  measure_response(problem);
  problem.require_squarable();
  return problem;
}

}  // namespace

FitProblem set_up(const Model& model, const Data& data, const FitOptions& options) {
  if (!options.versus.empty()) return set_up(model, data, without_rivals(model, options));
  if (needs_stacking(model, data, options)) return set_up_stacked(model, data, options);
  return has_given_noise(options) ? set_up_columns(model, with_given_noise(data, options), options)
                                  : set_up_columns(model, data, options);
}

const Rows& FitProblem::chosen_rows() const {
  return is_unbinned() ? noise_data.events->rows : rows;
}

FitProblem view_of(const FitProblem& problem) {
  FitProblem view = {.prepared = problem.prepared,
                     .slots = problem.slots,
                     .lower = problem.lower,
                     .upper = problem.upper,
                     .data_squared = problem.data_squared,
                     .data_spread = problem.data_spread,
                     .threads = problem.threads,
                     .noise_data = problem.noise_data};
  view.rows.columns = problem.rows.columns;
  view.rows.count = problem.rows.count;
  return view;
}

FitProblem view_of(const FitProblem& problem, std::span<const std::size_t> rows) {
  FitProblem view = view_of(problem);
  view.rows.count = rows.size();
  view.noise_data = {.sigma_x_factor = problem.noise_data.sigma_x_factor};
  const std::size_t count = std::min(view.rows.columns.size(), problem.prepared->first_table());
  for (const double*& column : std::span(view.rows.columns).first(count)) {
    if (column != nullptr) column = view.rows.storage.emplace_back(picked(column, rows)).data();
  }
  measure_response(view);
  return view;
}

FitProblem rows_at(const FitProblem& problem, std::shared_ptr<const PreparedModel> prepared,
                   std::span<const double> x) {
  FitProblem view = {.prepared = std::move(prepared),
                     .slots = problem.slots,
                     .lower = problem.lower,
                     .upper = problem.upper,
                     .threads = problem.threads};
  const PreparedModel& model = *view.prepared;
  Rows& rows = view.rows;
  rows.count = x.size();
  rows.columns.resize(model.first_table());
  attach_tables(model, rows.columns);
  rows.columns[model.callback ? model.predictors.at(0).column : *model.axes.x] = x.data();
  if (model.callback)
    rows.columns[model.response_column] = rows.storage.emplace_back(x.size()).data();
  return view;
}

void measure_response(FitProblem& problem) {
  Evaluator moments(problem.prepared->moments, problem.rows.columns, problem.rows.count,
                    problem.threads);
  std::array<double, 3> sums = {};
  const auto& [weight, excess, squared] = sums;
  double mean = problem.response()[0];
  // About an outlying first row that has little weight, the sums cancel, and must be taken again.
  constexpr int most_rounds = 20;
  constexpr double most_cancellation = 1e6;
  for (int round = 0; round < most_rounds; ++round) {
    moments.run({&mean, 1}, {.values = sums});
    const double shift = excess / weight;
    problem.data_spread = std::max(squared - excess * shift, 0.0);
    mean += shift;
    if (!(squared > most_cancellation * problem.data_spread)) break;
  }
  problem.set_moments(weight, mean, problem.data_spread);
}

void FitProblem::set_moments(double weight, double mean, double spread) {
  data_spread = spread;
  data_squared = spread + weight * mean * mean;
  constexpr double least_square = 1e-260;  // A residual's square may be far smaller, and underflow.
  is_squarable = std::isfinite(data_squared) && (data_squared >= least_square || mean == 0);
  // A count's residual is weighted by about 1/sqrt(count).
  if (noise().is_counting()) data_squared = weight * mean;
}

void FitProblem::require_squarable() const {
  if (!is_squarable)
    fail("the data, or their weights, are too large or too small to square; change their units");
}

std::vector<std::size_t> rows_in_order_of_x(const FitProblem& problem) {
  const std::vector<BoundName>& predictors = problem.prepared->predictors;
  return predictors.empty() ? first_places(problem.rows.count)
                            : rising_order(problem.rows.column(predictors[0].column));
}

double least_deviation(const FitProblem& problem) {
  const double typical = std::sqrt(problem.data_squared / static_cast<double>(problem.rows.count));
  return typical > 0 ? 1e-13 * typical : 1e-100;
}

std::vector<double> FitProblem::slots_at(std::span<const double> point) const {
  std::vector<double> all = slots;
  std::ranges::copy(point, all.begin());
  return all;
}

Expansion expand(const PreparedModel& prepared, std::span<const double> slots) {
  const std::size_t count = prepared.parameters.size();
  if (prepared.ties) return run_with_slopes(*prepared.ties, count, slots);
  Expansion expansion = {.values = std::vector<double>(count)};
  for (std::size_t k = 0; k < count; ++k) expansion.values[k] = slots[prepared.parameters[k].slot];
  return expansion;
}

void call_model(const FitProblem& problem, std::span<const double> slots,
                std::span<double> values) {
  const PreparedModel& prepared = *problem.prepared;
  prepared.callback->values(problem.rows.column(prepared.predictors.at(0).column),
                            expand(prepared, slots).values, values);
}

}  // namespace talweg
