// Dividing a fit's rows by group, by response and by its other predictors.
#include "report/figure/drawn_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "core/order.hpp"
#include "core/random.hpp"
#include "expr/analysis.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/split.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/scale.hpp"
#include "report/figure/thinning.hpp"

namespace talweg::picture {
namespace {

using Doubles = std::vector<double>;
using RowNumbers = std::vector<std::size_t>;

DrawnRows only_rows(DrawnRows rows, const RowNumbers& chosen) {
  std::vector<Doubles*> columns = {&rows.response,    &rows.residual,    &rows.sigma,
                                   &rows.sigma_x,     &rows.weight,      &rows.outlier,
                                   &rows.bands.value, &rows.bands.lower, &rows.bands.upper};
  for (Column& predictor : rows.predictors) columns.push_back(&predictor.values);
  for (Doubles* values : columns) {
    if (!values->empty()) *values = picked(values->data(), chosen);
  }
  return rows;
}

std::vector<DrawnRows> by_response(DrawnRows all) {
  std::vector<DrawnRows> parts;
  if (response_labels(*all.result->prepared).empty()) {
    parts.push_back(std::move(all));
    return parts;
  }
  const Doubles codes = std::move(all.predictors.back().values);
  all.predictors.pop_back();
  for (const RowNumbers& chosen : rows_by_value(codes))
    parts.emplace_back(only_rows(all, chosen)).place = static_cast<std::size_t>(codes[chosen[0]]);
  return parts;
}

bool varies(const Column& column) {
  return std::ranges::adjacent_find(column.values, std::not_equal_to()) != column.values.end();
}

// The one that --x names, or the time of differential equations, or else the only one that is made
// of numbers and varies.
std::optional<std::size_t> predictor_to_follow(const FitScene& scene, const DrawnRows& rows) {
  const PreparedModel& prepared = *rows.result->prepared;
  const bool chosen = !scene.options.x.empty() || prepared.dynamics;
  RowNumbers candidates;
  for (std::size_t k = 0; k < rows.predictors.size(); ++k) {
    if (!rows.predictors[k].levels.empty()) continue;
    if (chosen && prepared.axes.x == prepared.predictors[k].column) return k;
    if (rows.predictors.size() == 1 || varies(rows.predictors[k])) candidates.push_back(k);
  }
  return candidates.size() == 1 ? std::optional(candidates[0]) : std::nullopt;
}

// The rows that have each set of the other predictors' values; or none, if those are so many that
// they make no curves.
std::vector<RowNumbers> rows_by_others(const DrawnRows& rows, std::size_t along) {
  constexpr std::size_t most_curves = 12;
  constexpr std::size_t least_rows_per_curve = 3;
  std::map<Doubles, RowNumbers> found;
  Doubles key(rows.predictors.size());
  for (std::size_t row = 0; row < rows.response.size(); ++row) {
    for (std::size_t k = 0; k < key.size(); ++k)
      key[k] = k == along ? 0 : rows.predictors[k].values[row];
    found[key].push_back(row);
    if (found.size() > most_curves) return {};
  }
  std::vector<RowNumbers> sets;
  if (rows.response.size() < least_rows_per_curve * found.size()) return sets;
  for (auto& [values, numbers] : found) sets.push_back(std::move(numbers));
  return sets;
}

std::vector<DrawnRows> by_other_predictors(const FitScene& scene, DrawnRows all, bool divide) {
  const std::optional<std::size_t> along = predictor_to_follow(scene, all);
  RowNumbers varying;
  for (std::size_t k = 0; along && k < all.predictors.size(); ++k) {
    if (k != along && varies(all.predictors[k])) varying.push_back(k);
  }
  std::vector<DrawnRows> parts;
  if (along && divide && !varying.empty()) {
    for (const RowNumbers& chosen : rows_by_others(all, *along)) {
      DrawnRows& part = parts.emplace_back(only_rows(all, chosen));
      part.along = along;
      for (const std::size_t k : varying) {
        const Column& other = part.predictors[k];
        part.others += fmt::format("{}{} = {}", part.others.empty() ? "" : ", ", other.name,
                                   other.levels.empty()
                                       ? number_text(other.values[0], 6)
                                       : other.levels[static_cast<std::size_t>(other.values[0])]);
      }
    }
  }
  if (varying.empty()) all.along = along;
  if (parts.empty()) parts.push_back(std::move(all));
  return parts;
}

// New rows: `at` for the predictor that is followed, and the others as they are in these rows.
template <class Predict>
auto predicted_along(const DrawnRows& rows, std::span<const double> at, Predict predict) {
  if (rows.predictors.size() == 1) return predict(at);
  const PreparedModel& prepared = *rows.result->prepared;
  std::vector<Doubles> constants;
  Data data;
  for (std::size_t k = 0; k < rows.predictors.size(); ++k) {
    const Column& predictor = rows.predictors[k];
    const std::span<const double> values =
        k == rows.along ? at : constants.emplace_back(at.size(), predictor.values[0]);
    data.columns.push_back(
        {prepared.column_labels[prepared.predictors[k].column], values, {}, predictor.levels});
  }
  return predict(data);
}

// One response's part of a prediction for them all at `count` rows.
Doubles part_of_response(const Doubles& values, std::size_t place, std::size_t count) {
  const std::span part = std::span(values).subspan(place * count, count);
  return {part.begin(), part.end()};
}

// Where the curve is highest and lowest in each narrow strip: among the rows, so that no narrow
// peak is missed, and among unevenly spaced probes, so that no quick wave is drawn as a slow one.
Doubles curve_abscissae(const DrawnRows& rows, bool log) {
  constexpr std::size_t steps = 600;
  constexpr std::size_t probes = 12 * steps;
  Interval range = extent_of(rows.x, log);
  if (rows.is_histogram() && !log)
    range = {range.lower - rows.weight.front() / 2, range.upper + rows.weight.back() / 2};
  if (!(range.lower < range.upper)) return {rows.x[0]};
  const Scale scale({.limits = range, .log = log});
  Doubles probed(probes);
  Random random(0);
  for (std::size_t k = 0; k < probes; ++k)
    probed[k] = scale.value((static_cast<double>(k) + random.uniform()) / probes);
  Doubles x = picked(rows.x.data(), extremes_by_strip(rows.x, rows.bands.value, scale, steps));
  const Doubles predicted = rows.values_at(probed);
  for (const std::size_t k : extremes_by_strip(probed, predicted, scale, steps))
    x.push_back(probed[k]);
  x.insert(x.end(), {range.lower, range.upper});
  if (std::ranges::count(rows.x, 0.0) > 0) x.push_back(0);
  return distinct_values(std::move(x));
}

// How far each row's error in x moves the curve.
Doubles spread_from_x(const FittedRows& rows) {
  Doubles spread(rows.residual.size());
  if (rows.sigma_x.empty() || rows.predictors.size() != 1) return spread;
  Doubles moved(spread.size());
  for (const double side : {0.5, -0.5}) {
    linalg::move_along(rows.predictors[0].values, side, rows.sigma_x, moved);
    linalg::move_along(spread, 2 * side, rows.result->predict(moved), spread);
  }
  linalg::zero_if_not_finite(spread);
  return spread;
}

}  // namespace

bool DrawnRows::is_histogram() const {
  return result->prepared->noise.loss == Loss::events && !predictors.empty();
}

bool DrawnRows::is_known_between_rows() const {
  const PreparedModel& prepared = *result->prepared;
  return prepared.dynamics ||
         (!prepared.callback && is_row_by_row(prepared.graph, {&prepared.curve, 1}));
}

Doubles DrawnRows::values_at(std::span<const double> at) const {
  const auto predict = [&](const auto& rows) { return result->predict(rows); };
  return part_of_response(predicted_along(*this, at, predict), place, at.size());
}

Bands DrawnRows::bands_at(std::span<const double> at) const {
  const Bands all =
      predicted_along(*this, at, [&](const auto& rows) { return result->bands(rows); });
  return {.value = part_of_response(all.value, place, at.size()),
          .lower = part_of_response(all.lower, place, at.size()),
          .upper = part_of_response(all.upper, place, at.size())};
}

ShownRows rows_shown(const FitScene& scene, const FigureOptions& look, bool divide) {
  const FitResult* only = look.group.empty() ? nullptr : &scene.result.group_named(look.group);
  ShownRows shown;
  double rows_before = 0;
  for (FittedRows& group : rows_by_group(scene.model, scene.sets, scene.options, scene.result)) {
    const double first_row = rows_before + 1;
    rows_before += static_cast<double>(group.response.size());
    if (only != nullptr && group.result != only) continue;
    for (DrawnRows& response : by_response({std::move(group)})) {
      for (DrawnRows& rows : by_other_predictors(scene, std::move(response), divide)) {
        if (++shown.count > most_places) continue;
        rows.x = rows.along ? rows.predictors[*rows.along].values : rows.bands.value;
        if (rows.predictors.empty()) std::iota(rows.x.begin(), rows.x.end(), first_row);
        if (!scene.x.empty()) rows.x = scene.x;
        shown.drawn.push_back(std::move(rows));
      }
    }
  }
  return shown;
}

Curve curve_of(const DrawnRows& rows, bool log) {
  if (rows.is_known_between_rows()) {
    Doubles x = curve_abscissae(rows, log);
    Bands bands = rows.bands_at(x);
    return {std::move(x), std::move(bands)};
  }
  // Such a model is known only at the rows themselves.
  const std::vector<std::size_t> order = rising_order(rows.x);
  return {picked(rows.x.data(), order),
          {.value = picked(rows.bands.value.data(), order),
           .lower = picked(rows.bands.lower.data(), order),
           .upper = picked(rows.bands.upper.data(), order)}};
}

ScaledResiduals scaled_residuals(const DrawnRows& rows) {
  const NoiseModel& noise = rows.result->prepared->noise;
  const Doubles spread = spread_from_x(rows);
  Doubles residuals = rows.residual;
  for (std::size_t row = 0; row < residuals.size(); ++row) {
    double deviation = rows.weight.empty() ? 1 : 1 / std::sqrt(rows.weight[row]);
    if (!rows.sigma.empty()) deviation = std::hypot(rows.sigma[row], spread[row]);
    if (noise.is_counting()) deviation *= std::sqrt(noise.variance(rows.bands.value[row]));
    residuals[row] /= deviation;
  }
  if (!rows.sigma.empty() || noise.is_counting()) return {"residual/σ", std::move(residuals)};
  return {rows.weight.empty() ? "residual" : "weighted residual", std::move(residuals)};
}

Axis axis_for(const FitScene& scene, const FitResult& result, std::size_t column) {
  return column_axis(result.prepared->column_labels[column], scene.sets[0].columns[column].unit);
}

Axis response_axis(const FitScene& scene, const DrawnRows& rows) {
  const PreparedModel& prepared = *rows.result->prepared;
  if (const std::span<const std::string> labels = response_labels(prepared); !labels.empty()) {
    const ColumnIndex column = column_named(scene.sets[0], labels[rows.place], false);
    return column ? axis_for(scene, *rows.result, *column) : Axis{.label = labels[rows.place]};
  }
  return prepared.response_column < prepared.column_labels.size()
             ? axis_for(scene, *rows.result, prepared.response_column)
             : Axis{.label = rows.result->columns_used()[0].column};
}

std::string title_of(const FitScene& scene, const FitResult& result) {
  const bool by_column = !scene.result.by.empty() && scene.sets.size() == 1;
  return (by_column ? scene.result.by + " = " : "") + result.group +
         (result.converged() || result.group.empty() ? "" : " (not converged)");
}

std::string curve_label(const FitScene& scene, const DrawnRows& rows) {
  const std::string group = title_of(scene, *rows.result);
  return group + (group.empty() || rows.others.empty() ? "" : ", ") + rows.others;
}

}  // namespace talweg::picture
