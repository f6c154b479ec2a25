// A finished fit's curve and its bands, at any rows.
#include "fit/predict/predictor.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "fit/predict/inputs.hpp"
#include "io/spellings.hpp"
#include "linalg/dense.hpp"
#include "problem/curve/bind_noise.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/noise_columns.hpp"
#include "problem/curve/split.hpp"
#include "problem/curve/whole_series.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// The codes that a column's texts had in the fit. A text that the fit never saw equals none of
// those that the model tests for.
std::vector<double> recoded(Data data, std::size_t index, std::span<const std::string> fitted) {
  if (std::ranges::any_of(fitted, io::needs_its_spelling)) io::restore_labels(data, index, true);
  const ColumnView& column = data.columns[index];
  std::vector<double> codes(column.values.size(), unknown);
  for (const std::vector<std::size_t>& rows : rows_by_value(column.values)) {
    const auto found = std::ranges::find(fitted, group_name(column, column.values[rows[0]]));
    for (const std::size_t row : rows) codes[row] = static_cast<double>(found - fitted.begin());
  }
  return codes;
}

// By the first-order rule: the curve's variance is the sum of its squared rates of change along
// the columns of the covariance's factor. `rates_along` gives those at each row.
template <class Rates>
std::vector<double> propagated_errors(const FitResult& result, std::span<const double> factor,
                                      std::size_t rows, const Rates& rates_along) {
  std::vector<double> errors(rows, result.converged() ? 0 : unknown);
  const std::size_t count = result.parameters.size();
  const std::size_t rank = count > 0 ? factor.size() / count : 0;
  std::vector<double> direction(count);
  for (std::size_t j = 0; j < rank; ++j) {
    for (std::size_t k = 0; k < count; ++k) direction[k] = factor[k * rank + j];
    const std::vector<double> rates = rates_along(direction);
    for (std::size_t row = 0; row < rows; ++row) errors[row] += rates[row] * rates[row];
  }
  for (double& error : errors) error = std::sqrt(error);
  return errors;
}

// The columns of the covariance's factor as rows, by the slots of the free parameters.
linalg::Matrix free_directions(const FitResult& result) {
  const std::vector<double>& factor =
      result.centred.values.empty() ? result.covariance_factor : result.centred.covariance_factor;
  const std::size_t count = result.parameters.size();
  linalg::Matrix directions(count > 0 ? factor.size() / count : 0, result.prepared->free_count);
  for (std::size_t k = 0; k < count; ++k) {
    const Parameter& parameter = result.prepared->parameters[k];
    for (std::size_t j = 0; parameter.role == Role::free && j < directions.rows; ++j)
      directions(j, parameter.slot) = factor[k * directions.rows + j];
  }
  return directions;
}

// A derivative that is zero in all these rows, as most of a spline's are, costs nothing.
void add_squared_rates(const linalg::Matrix& slopes, const linalg::Matrix& directions,
                       std::span<double> variances) {
  std::vector<std::size_t> acting;
  for (std::size_t i = 0; i < slopes.rows; ++i) {
    if (std::ranges::any_of(slopes[i], [](double slope) { return slope != 0; }))
      acting.push_back(i);
  }
  std::vector<double> rates(variances.size());
  for (std::size_t j = 0; j < directions.rows; ++j) {
    std::ranges::fill(rates, 0);
    for (const std::size_t i : acting) {
      if (directions(j, i) != 0) linalg::move_along(rates, directions(j, i), slopes[i], rates);
    }
    for (std::size_t row = 0; row < rates.size(); ++row) variances[row] += rates[row] * rates[row];
  }
}

// Counts are nearly normal, with a variance of 1/4, on the scale of sqrt(count + 3/8) (Anscombe).
Interval limits_of_count(double mean, double error, double quantile) {
  const double root = std::sqrt(std::max(mean, 0.0) + 0.375);
  const double reach = quantile * std::hypot(0.5, error / (2 * root));
  return {std::max(std::pow(std::max(root - reach, 0.0), 2) - 0.375, 0.0),
          std::pow(root + reach, 2) - 0.375};
}

// And so are proportions, with a variance of 1/(4·trials + 2), on the scale of an arcsine.
Interval limits_of_proportion(double mean, double error, double trials, double quantile) {
  const double all = trials + 0.75;
  const double share = (trials * std::clamp(mean, 0.0, 1.0) + 0.375) / all;
  const double angle = std::asin(std::sqrt(share));
  const double reach = quantile * std::hypot(1 / std::sqrt(4 * trials + 2),
                                             trials / all * error / std::sin(2 * angle));
  const auto proportion = [&](double at) {
    const double sine = std::sin(std::clamp(at, 0.0, std::numbers::pi / 2));
    return std::clamp((sine * sine * all - 0.375) / trials, 0.0, 1.0);
  };
  return {proportion(angle - reach), proportion(angle + reach)};
}

// Sigma or the weights where they are a formula, and not known already; and otherwise nothing. At
// new rows, the response is the fitted value.
std::vector<double> computed_noise(const PreparedModel& model, std::vector<const double*> columns,
                                   std::span<const double> fit) {
  const NoiseFormula* formula = model.formula_for(model.noise.column());
  if (formula == nullptr || (columns[formula->column] != nullptr && !formula->reads_fit)) return {};
  if (columns[model.response_column] == nullptr) columns[model.response_column] = fit.data();
  const auto is_missing = [&](std::size_t column) { return columns[column] == nullptr; };
  if (std::ranges::any_of(columns_read_by(*formula, model), is_missing)) return {};
  return noise_values(*formula, model, std::move(columns), fit);
}

double freedom_of_scatter(const FitResult& result) {
  return result.prepared->noise.is_absolute() ? infinity
                                              : static_cast<double>(result.degrees_of_freedom) -
                                                    static_cast<double>(result.outliers.size());
}

// Where the noise varies along x. It is level beyond the fitted rows.
double deviation_at(const FitResult& result, double x) {
  const std::vector<double>& places = result.noise_x;
  const std::size_t above = std::ranges::upper_bound(places, x) - places.begin();
  if (above == 0 || above == places.size())
    return result.noise_deviation[above == 0 ? 0 : above - 1];
  return std::lerp(result.noise_deviation[above - 1], result.noise_deviation[above],
                   (x - places[above - 1]) / (places[above] - places[above - 1]));
}

// `noise` is the column of sigma or the weights, and `x` the first predictor's; either may be null.
Bands bands_around(const FitResult& result, std::vector<double> values, std::vector<double> errors,
                   const double* noise, const double* x, double level) {
  check_level(level);
  const PreparedModel& prepared = *result.prepared;
  const double quantile = two_sided_quantile(level, freedom_of_scatter(result));
  const double by_default =
      prepared.noise.column() || prepared.noise.loss == Loss::events ? unknown : 1;
  Bands bands = {std::move(values), std::move(errors)};
  for (std::size_t row = 0; row < bands.value.size(); ++row) {
    const double value = bands.value[row];
    const double error = bands.error[row];
    const double given = noise != nullptr ? noise[row] : by_default;
    const double deviation = x != nullptr && !result.noise_x.empty() ? deviation_at(result, x[row])
                             : prepared.noise.sigma                  ? given
                                                    : result.scatter / std::sqrt(given);
    const double reach = quantile * std::hypot(error, deviation);
    Interval limits = {value - reach, value + reach};
    double lower = value - quantile * error;
    double upper = value + quantile * error;
    if (prepared.noise.loss == Loss::binomial) {
      limits = limits_of_proportion(value, error, given, quantile);
      lower = std::max(lower, 0.0);
      upper = std::min(upper, 1.0);
    } else if (prepared.noise.is_counting()) {
      limits = limits_of_count(given * value, given * error, quantile);
      limits = {limits.lower / given, limits.upper / given};
      lower = std::max(lower, 0.0);
    }
    bands.lower.push_back(lower);
    bands.upper.push_back(upper);
    bands.prediction_lower.push_back(limits.lower);
    bands.prediction_upper.push_back(limits.upper);
  }
  return bands;
}

}  // namespace

Predictor::Predictor(const FitResult& result, std::size_t rows)
    : result_(result),
      model_(*result.prepared),
      graph_(model_.graph),
      columns_(model_.first_table()),
      rows_(rows) {
  if (!result.groups.empty()) fail("the fit has a curve for each group; choose one of them");
  attach_tables(model_, columns_);
  slots_ = slots_of(result);
}

Predictor::Predictor(const FitResult& result, const Rows& fitted)
    : Predictor(result, fitted.count) {
  columns_ = fitted.columns;
  curve_ = model_.curve;
}

Predictor::Predictor(const FitResult& result, std::span<const double> x)
    : Predictor(result, x.size()) {
  if (model_.predictors.size() > 1)
    fail("the model has several predictors; give a column for each");
  for (const BoundName& predictor : model_.predictors) columns_[predictor.column] = x.data();
}

Predictor::Predictor(const FitResult& result, std::span<const double> x, NodeId node)
    : Predictor(result, x.size()) {
  columns_[model_.predictors[0].column] = x.data();
  curve_ = node;
}

Predictor::Predictor(const FitResult& result, const Data& data) : Predictor(result, data.rows()) {
  require_equal_lengths(data);
  if (model_.dynamics) take_constants(data);
  const ColumnIndex noise = model_.noise.column();
  if (const ColumnIndex found = noise_column(result, data); noise && found)
    columns_[*noise] = data.columns[*found].values.data();
  if (const NoiseFormula* formula = model_.formula_for(noise)) {
    for (const std::size_t column : columns_read_by(*formula, model_)) {
      const ColumnIndex found = labelled_column(data, model_.column_labels[column]);
      if (found && data.columns[*found].levels.empty() && column != model_.response_column)
        columns_[column] = data.columns[*found].values.data();
    }
  }
  for (std::size_t k = 0; k < model_.predictors.size(); ++k) {
    const BoundName& predictor = model_.predictors[k];
    const std::size_t index = predictor_column(result, k, data);
    const bool text = !model_.levels.empty() && !model_.levels[predictor.column].empty();
    if (!text) require_numbers(data, index);
    columns_[predictor.column] =
        text ? codes_.emplace_back(recoded(data, index, model_.levels[predictor.column])).data()
             : data.columns[index].values.data();
  }
}

// New rows may bring another dose than the one that was fitted.
void Predictor::take_constants(const Data& data) {
  Rows all;
  all.count = rows_;
  for (std::size_t k = 0; const auto& [name, column] : model_.dynamics->constants) {
    double& slot = slots_[model_.dynamics->constant_slot(k++)];
    const ColumnIndex found = labelled_column(data, model_.column_labels[column]);
    const double value =
        found ? sole_value(data, *found, all, "Predict for one of its values at a time") : unknown;
    if (!found || std::isnan(value)) continue;
    const bool text = column < model_.levels.size() && !model_.levels[column].empty();
    if (!text) require_numbers(data, *found);
    slot = value;
    if (!text) continue;
    const std::span<const double> given = data.columns[*found].values;
    const auto row = std::ranges::find(given, value) - given.begin();
    slot = recoded(data, *found, model_.levels[column])[row];
  }
}

NodeId Predictor::curve() {
  if (!curve_) curve_ = frozen_curve(result_, columns_, rows_, graph_);
  return *curve_;
}

std::vector<double> Predictor::call(std::span<const double> parameters) const {
  std::vector<double> values(rows_);
  model_.callback->values({columns_[model_.predictors.at(0).column], rows_}, parameters, values);
  return values;
}

std::vector<double> Predictor::values() {
  return model_.callback ? call(result_.values()) : values_of(curve());
}

std::vector<double> Predictor::values_of(NodeId node) {
  return evaluate_rows(graph_, node, slots_, columns_, rows_);
}

// As `propagated_errors`, from the derivatives of a run of rows at a time.
std::vector<double> Predictor::errors_of(NodeId node) {
  constexpr std::size_t cached_rows = 256;
  const std::size_t size = model_.free_count;
  const linalg::Matrix directions = free_directions(result_);
  Outputs outputs;
  for (const NodeId slope : derivatives(graph_, node, size)) outputs.columns.push_back({slope});
  const Program program = compile(graph_, outputs);
  const std::size_t run = is_row_by_row(graph_, {&node, 1}) ? std::min(cached_rows, rows_) : rows_;
  std::vector<const double*> columns = columns_;
  Evaluator evaluator(program, columns, run);
  linalg::Matrix slopes;
  std::vector<double*> starts(size);
  std::vector<double> errors(rows_);
  for (std::size_t first = 0; first < rows_; first += run) {
    const std::size_t count = std::min(run, rows_ - first);
    for (std::size_t k = 0; k < columns.size(); ++k)
      columns[k] = columns_[k] != nullptr ? columns_[k] + first : nullptr;
    slopes.reset(size, count);
    for (std::size_t i = 0; i < size; ++i) starts[i] = slopes[i].data();
    evaluator.bind(columns, count);
    evaluator.run(slots_, {.columns = starts});
    if (!linalg::all_finite(slopes.values))
      evaluator.run(slots_, {.columns = starts, .zero_wins = true});
    add_squared_rates(slopes, directions, std::span(errors).subspan(first, count));
  }
  for (double& error : errors) error = std::sqrt(error);
  return errors;
}

Bands Predictor::bands(double level) {
  const ColumnIndex noise = model_.noise.column();
  const bool has_formula = model_.formula_for(noise) != nullptr;
  const std::vector<double> computed =
      has_formula ? computed_noise(model_, columns_, this->values()) : std::vector<double>();
  const double* noise_values = !computed.empty() ? computed.data()
                               : noise           ? columns_[*noise]
                                                 : nullptr;
  if (model_.callback) {
    return opaque_bands(
        result_, [&](std::span<const double> point) { return call(point); }, noise_values, level);
  }
  std::vector<double> values = values_of(curve());
  std::vector<double> errors =
      result_.converged() ? errors_of(curve()) : std::vector(rows_, unknown);
  const double* x = model_.predictors.empty() ? nullptr : columns_[model_.predictors[0].column];
  return bands_around(result_, std::move(values), std::move(errors), noise_values, x, level);
}

Bands opaque_bands(const FitResult& result, const OpaqueCurve& curve, const double* noise,
                   double level) {
  constexpr double step = 1e-3;  // Of a standard error.
  std::vector<double> values = curve(result.values());
  const std::size_t rows = values.size();
  std::vector<double> errors = propagated_errors(
      result, result.covariance_factor, rows, [&](std::span<const double> direction) {
        std::vector<double> rates(rows);
        for (const double side : {step, -step}) {
          std::vector<double> point = result.values();
          for (std::size_t k = 0; k < point.size(); ++k) point[k] += side * direction[k];
          const std::vector<double> moved = curve(point);
          if (moved.size() != rows) fail("the number of the model's values changes");
          for (std::size_t row = 0; row < rows; ++row) rates[row] += moved[row] / (2 * side);
        }
        return rates;
      });
  return bands_around(result, std::move(values), std::move(errors), noise, nullptr, level);
}

std::vector<double> slots_of(const FitResult& result) {
  std::vector<double> slots(result.prepared->scale_slot() + 1, unknown);
  for (std::size_t k = 0; k < result.parameters.size(); ++k) {
    const Parameter& parameter = result.prepared->parameters[k];
    if (parameter.role == Role::tied) continue;
    slots[parameter.slot] =
        result.centred.values.empty() ? result.parameters[k].value : result.centred.values[k];
  }
  std::ranges::copy_backward(result.centred.references, slots.end() - 1);
  if (const auto& dynamics = result.prepared->dynamics)
    std::ranges::copy_backward(dynamics->held, slots.end() - 1);
  return slots;
}

}  // namespace talweg
