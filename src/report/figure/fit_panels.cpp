// The picture of a fit: the data and the curve, with the residuals beneath.
#include "report/figure/fit_panels.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "expr/analysis.hpp"
#include "fit/predict/fitted.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/split.hpp"
#include "report/figure/album.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"
#include "report/figure/thinning.hpp"
#include "report/landscape/survey.hpp"

namespace talweg::picture {
namespace {

using survey::projected;
using Doubles = std::vector<double>;

// More points than this are drawn paler, so that the curve shows over them.
constexpr std::size_t most_dark_points = 400;
constexpr Style curve_style = {.color = blue, .width = 1.6};

// The fitted rows of one group and response, and where each is drawn along the x axis.
struct DrawnRows : FittedRows {
  Doubles x;
  /// The response's place among several.
  std::size_t place = 0;

  /// This response's part of a prediction for them all at `count` rows.
  [[nodiscard]] Doubles own(const Doubles& values, std::size_t count) const {
    const std::span part = std::span(values).subspan(place * count, count);
    return {part.begin(), part.end()};
  }
};

// A model with one predictor is drawn against it, and any other against its own values.
bool has_curve(const FitScene& scene, const FitResult& result) {
  const std::span<const BoundName> predictors = given_predictors(*result.prepared);
  return predictors.size() == 1 && scene.sets[0].columns[predictors[0].column].levels.empty();
}

void add_each_response(DrawnRows all, std::vector<DrawnRows>& shown) {
  if (response_labels(*all.result->prepared).empty()) return shown.push_back(std::move(all));
  const Doubles codes = std::move(all.predictors.back().values);
  all.predictors.pop_back();
  for (const std::vector<std::size_t>& chosen : rows_by_value(codes)) {
    if (shown.size() == most_places) return;
    DrawnRows& rows = shown.emplace_back(all);
    rows.place = static_cast<std::size_t>(codes[chosen[0]]);
    for (Doubles* values :
         {&rows.x, &rows.response, &rows.residual, &rows.sigma, &rows.weight, &rows.outlier,
          &rows.bands.value, &rows.bands.lower, &rows.bands.upper}) {
      if (!values->empty()) *values = projected(*values, chosen);
    }
  }
}

std::vector<DrawnRows> groups_shown(const FitScene& scene, const FigureOptions& look) {
  const FitResult* only = look.group.empty() ? nullptr : &scene.result.group_named(look.group);
  std::vector<DrawnRows> shown;
  double rows_before = 0;
  for (FittedRows& rows : rows_by_group(scene.model, scene.sets, scene.options, scene.result)) {
    Doubles x =
        has_curve(scene, *rows.result) ? std::move(rows.predictors[0].values) : rows.bands.value;
    if (given_predictors(*rows.result->prepared).empty())
      std::iota(x.begin(), x.end(), rows_before + 1);
    rows_before += static_cast<double>(x.size());
    if (only != nullptr ? rows.result != only : shown.size() >= most_places) continue;
    if (!scene.x.empty()) x = scene.x;
    add_each_response({std::move(rows), std::move(x)}, shown);
  }
  return shown;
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

// Where the curve is highest and lowest in each narrow strip: among the rows, so that no narrow
// peak is missed, and among unevenly spaced probes, so that no quick wave is drawn as a slow one.
Doubles curve_abscissae(const DrawnRows& rows, bool log) {
  constexpr std::size_t steps = 600;
  constexpr std::size_t probes = 12 * steps;
  const Interval range = extent_of(rows.x, log);
  if (!(range.lower < range.upper)) return {rows.x[0]};
  const Scale scale({.limits = range, .log = log});
  Doubles probed(probes);
  Random random(0);
  for (std::size_t k = 0; k < probes; ++k)
    probed[k] = scale.value((static_cast<double>(k) + random.uniform()) / probes);
  Doubles x = projected(rows.x, extremes_by_strip(rows.x, rows.bands.value, scale, steps));
  const Doubles predicted = rows.own(rows.result->predict(probed), probes);
  for (const std::size_t k : extremes_by_strip(probed, predicted, scale, steps))
    x.push_back(probed[k]);
  x.insert(x.end(), {range.lower, range.upper});
  std::ranges::sort(x);
  x.erase(std::unique(x.begin(), x.end()), x.end());
  return x;
}

struct Curve {
  Doubles x;
  Bands bands;
};

Curve curve_of(const DrawnRows& rows, bool log) {
  const PreparedModel& prepared = *rows.result->prepared;
  if (prepared.dynamics ||
      (!prepared.callback && is_row_by_row(prepared.graph, {&prepared.curve, 1}))) {
    Doubles x = curve_abscissae(rows, log);
    Bands bands = rows.result->bands(x);
    for (Doubles* values : {&bands.value, &bands.lower, &bands.upper})
      *values = rows.own(*values, x.size());
    return {std::move(x), std::move(bands)};
  }
  // Such a model is known only at the rows themselves.
  std::vector<std::size_t> order(rows.x.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t row) { return rows.x[row]; });
  return {projected(rows.x, order),
          {.value = projected(rows.bands.value, order),
           .lower = projected(rows.bands.lower, order),
           .upper = projected(rows.bands.upper, order)}};
}

void add_points(const DrawnRows& rows, const Doubles& y, bool with_bars, Panel& panel) {
  const std::size_t count = y.size();
  const double size = count <= 60 ? 4 : count <= most_dark_points ? 3 : count <= 2000 ? 2.2 : 1.9;
  if (with_bars && !rows.sigma.empty()) {
    panel.series.push_back(
        error_bars(rows.x, y, rows.sigma, count <= most_dark_points ? grey : 0xc4c4c4));
    panel.series.back().framed = false;
  }
  Series points = {
      Mark::points,
      "data",
      {.color = count <= most_dark_points ? ink : grey, .marker = Marker::dot, .size = size},
      rows.x,
      y};
  Series outliers = {
      Mark::points,
      "outliers",
      {.color = vermilion, .width = 1.2, .marker = Marker::cross, .size = size + 1.5}};
  outliers.framed = false;
  for (std::size_t row = 0; row < rows.outlier.size(); ++row) {
    if (rows.outlier[row] == 0) continue;
    outliers.x.push_back(rows.x[row]);
    outliers.y.push_back(std::exchange(points.y[row], unknown));
  }
  panel.series.push_back(std::move(points));
  panel.series.push_back(std::move(outliers));
}

// Far tails would only pile up along the baseline.
void trim_tails(Doubles& values) {
  const Interval range = extent_of(values, false);
  const double faint = std::max(-range.lower, range.upper) / 300;
  const auto shows = [&](double value) { return std::abs(value) >= faint; };
  std::fill(values.begin(), std::ranges::find_if(values, shows), unknown);
  std::fill(values.rbegin(), std::find_if(values.rbegin(), values.rend(), shows), unknown);
}

// The baseline is what the terms leave of the curve.
void add_parts(Parts parts, const Doubles& x, Doubles baseline, Panel& panel) {
  for (const auto& [label, values] : parts.terms)
    std::ranges::transform(baseline, values, baseline.begin(), std::minus());
  constexpr std::array colors = {vermilion, green, purple, orange, sky};
  constexpr std::array dashes = {Dash::dashed, Dash::dash_dot};
  for (std::size_t k = 0; parts.shows_terms && k < parts.terms.size(); ++k) {
    auto& [label, values] = parts.terms[k];
    if (!panel.y.log) trim_tails(values);
    if (parts.has_baseline) std::ranges::transform(values, baseline, values.begin(), std::plus());
    Series line = {.label = label,
                   .style = {colors[k % colors.size()], 1.2, dashes[k % dashes.size()]},
                   .x = x,
                   .y = std::move(values),
                   .framed = false};
    if (parts.terms.size() > colors.size()) {
      line.label = label.starts_with("peak") ? "peaks" : "terms";
      line.style = {.color = colors[0], .width = 0.8};
    }
    panel.series.push_back(std::move(line));
  }
  if (!parts.has_baseline) return;
  panel.series.push_back({.label = "baseline",
                          .style = {.color = black, .width = 1.1, .dash = Dash::dotted},
                          .x = x,
                          .y = std::move(baseline),
                          .framed = false});
}

Panel residual_panel(const DrawnRows& rows, const Axis& x) {
  const bool scaled = !rows.sigma.empty() || rows.result->prepared->noise.is_counting();
  const char* label = scaled                ? "residual/σ"
                      : rows.weight.empty() ? "residual"
                                            : "weighted residual";
  Panel panel = {.x = x, .y = {.label = label}, .attached = true, .weight = 0.33};
  Doubles residual = rows.residual;
  for (std::size_t row = 0; row < residual.size(); ++row) {
    if (scaled) {
      residual[row] /= rows.sigma.empty() ? std::sqrt(rows.bands.value[row]) : rows.sigma[row];
    } else if (!rows.weight.empty()) {
      residual[row] *= std::sqrt(rows.weight[row]);
    }
  }
  add_points(rows, residual, false, panel);
  const Interval range = extent_of(rows.x, x.log);
  panel.series.push_back(
      {.style = {.color = blue, .width = 0.9}, .x = {range.lower, range.upper}, .y = {0, 0}});
  return panel;
}

// A guess of the wrong size should be seen whole, unless that would flatten the data.
bool is_near(const Doubles& curve, const Doubles& data) {
  constexpr double most_stretch = 15;
  const Interval guessed = extent_of(curve, false);
  const Interval seen = extent_of(data, false);
  return std::max(guessed.upper - seen.lower, seen.upper - guessed.lower) <
         most_stretch * (seen.upper - seen.lower);
}

// Whether a curve goes up and down so often that it is drawn as a solid block.
bool fills_panel(const Doubles& curve) {
  const Interval range = extent_of(curve, false);
  constexpr double most_crossings = 120;
  double travel = 0;
  for (std::size_t k = 1; k < curve.size(); ++k) travel += std::abs(curve[k] - curve[k - 1]);
  return travel > most_crossings * (range.upper - range.lower);
}

void add_band(const FitResult& result, const Doubles& x, const Bands& bands, Panel& panel) {
  const Interval spread = extent_of(bands.lower, false);
  if (!(spread.lower <= spread.upper)) return;
  panel.series.push_back({.mark = Mark::band,
                          .label = fmt::format("{:g}% confidence band", 100 * result.level),
                          .style = {.color = sky, .opacity = 0.4},
                          .x = x,
                          .y = bands.lower,
                          .y_end = bands.upper,
                          .framed = false});
}

// For a model of one predictor.
void add_data_and_curve(const FitScene& scene, const DrawnRows& rows, Panel& panel) {
  auto [x, bands] = curve_of(rows, panel.x.log);
  if (!scene.guess) add_band(*rows.result, x, bands, panel);
  add_points(rows, rows.response, true, panel);
  add_parts(scene.parts(*rows.result, x), x, bands.value, panel);
  Series curve = {.label = scene.curve_name(), .style = curve_style, .x = x, .y = bands.value};
  curve.framed = scene.guess && !panel.y.log && is_near(curve.y, rows.response);
  const bool beneath = fills_panel(curve.y);
  if (beneath) curve.style.color = sky;
  panel.series.insert(beneath ? panel.series.begin() : panel.series.end(), std::move(curve));
}

// For a constant the line is level. Otherwise x is the model's value, and the line is y = x.
void add_data_and_line(const FitScene& scene, const DrawnRows& rows, Panel& panel) {
  add_points(rows, rows.response, true, panel);
  const Interval range = extent_of(rows.x, panel.x.log);
  const Doubles ends = {range.lower, range.upper};
  panel.series.push_back({.label = scene.curve_name(),
                          .style = curve_style,
                          .x = ends,
                          .y = rows.predictors.empty() ? Doubles(2, rows.bands.value[0]) : ends,
                          .framed = false});
}

std::string title_of(const FitScene& scene, const FitResult& result) {
  const bool by_column = !scene.result.by.empty() && scene.sets.size() == 1;
  return (by_column ? scene.result.by + " = " : "") + result.group +
         (result.converged() || result.group.empty() ? "" : " (not converged)");
}

Panel curve_panel(const FitScene& scene, const DrawnRows& rows, const FigureOptions& look) {
  const FitResult& result = *rows.result;
  const PreparedModel& prepared = *result.prepared;
  Panel panel = {.title = title_of(scene, result)};
  panel.y = response_axis(scene, rows);
  const bool curved = has_curve(scene, result);
  if (curved) {
    panel.x = axis_for(scene, result, prepared.predictors[0].column);
  } else if (!scene.x.empty() && prepared.axes.x) {
    panel.x = axis_for(scene, result, *prepared.axes.x);
  } else {
    panel.x.label = rows.predictors.empty() ? "row" : "model's " + panel.y.label;
  }
  panel.x.log = look.log_x;
  panel.y.log = look.log_y;
  (curved ? add_data_and_curve : add_data_and_line)(scene, rows, panel);
  return panel;
}

void add_guesses(const FitScene& scene, const FigureOptions& look, Figure& figure) {
  const FitOptions options = held_at_start(scene.model, scene.sets[0], scene.options);
  const FitResult guess = fit_sets(scene.model, scene.sets, options);
  const std::vector<DrawnRows> rows = groups_shown({scene.model, scene.sets, options, guess}, look);
  if (!has_curve(scene, *rows[0].result))
    fail("a guess is drawn over a fit only for a model of one predictor");
  for (std::size_t k = 0; k < std::min(rows.size(), figure.panels.size() / 2); ++k) {
    auto [x, bands] = curve_of(rows[k], look.log_x);
    figure.panels[2 * k].series.push_back(
        {.label = "guess",
         .style = {.color = grey, .width = 1.4, .dash = Dash::dashed},
         .x = std::move(x),
         .y = std::move(bands.value),
         .framed = false});
  }
}

}  // namespace

Figure fit_figure(const FitScene& scene, const FigureOptions& look) {
  const FitResult& whole = scene.result;
  Figure figure = {.caption = fmt::format("The data and the {}, with the residuals beneath.",
                                          scene.curve_name())};
  for (const DrawnRows& rows : groups_shown(scene, look)) {
    figure.panels.push_back(curve_panel(scene, rows, look));
    figure.panels.push_back(residual_panel(rows, figure.panels.back().x));
  }
  if (look.guess) add_guesses(scene, look, figure);
  arrange(figure, 3.7, 3.5);
  const std::size_t responses = std::max<std::size_t>(response_labels(*whole.prepared).size(), 1);
  const std::size_t curves =
      responses * (look.group.empty() ? std::max<std::size_t>(whole.groups.size(), 1) : 1);
  if (curves > most_places) {
    add_note(figure, fmt::format("The first {} of {} {}.", most_places, curves,
                                 responses > 1 ? "curves" : "groups"));
  }
  if (!whole.converged() && !scene.guess)
    add_note(figure, fmt::format("The fit did not converge{}.", failure_remark(whole.status)));
  return figure;
}

Figure states_figure(const FitScene& scene, const FigureOptions& look) {
  constexpr std::size_t points = 1000;
  Figure figure = {.caption =
                       "Each state of the fitted equations, whether it was measured or not."};
  std::size_t count = 0;
  for (const FittedRows& rows :
       rows_by_group(scene.model, scene.sets, scene.options, scene.result)) {
    const FitResult& result = *rows.result;
    if (!look.group.empty() && &result != &scene.result.group_named(look.group)) continue;
    const Dynamics& dynamics = *result.prepared->dynamics;
    const Scale scale(
        {.limits = extent_of(rows.predictors[0].values, look.log_x), .log = look.log_x});
    Doubles times(points);
    for (std::size_t k = 0; k < points; ++k)
      times[k] = scale.value(static_cast<double>(k) / (points - 1));
    for (std::size_t i = 0; i < dynamics.names.size(); ++i) {
      if (++count > most_places) continue;
      Panel panel = {.title = title_of(scene, result),
                     .x = axis_for(scene, result, result.prepared->predictors[0].column),
                     .y = {.label = dynamics.names[i], .log = look.log_y}};
      panel.x.log = look.log_x;
      const Bands bands = Predictor(result, times, dynamics.solution[i]).bands(result.level);
      add_band(result, times, bands, panel);
      panel.series.push_back({.label = "fit", .style = curve_style, .x = times, .y = bands.value});
      figure.panels.push_back(std::move(panel));
    }
  }
  arrange(figure, 3.3, 2.5);
  if (count > most_places)
    add_note(figure, fmt::format("The first {} of {} curves.", most_places, count));
  return figure;
}

FitResult fit_sets(const Model& model, std::span<const Data> sets, const FitOptions& options) {
  return sets.size() > 1 ? fit_together(model, sets, options) : fit(model, sets[0], options);
}

FitOptions held_at_start(const Model& model, const Data& data, FitOptions options) {
  const std::shared_ptr<const PreparedModel> prepared = set_up(model, data, options).prepared;
  std::vector<NamedValue> starts = std::move(options.start.named);
  for (std::size_t k = 0; k < options.start.ordered.size(); ++k)
    starts.push_back({prepared->parameters[k].name, options.start.ordered[k]});
  if (starts.empty()) fail("there is no guess to draw: give starting values, such as a=1");
  for (const NamedValue& start : starts) {
    if (prepared->find(start.name)->role != Role::free) continue;
    options.fix.push_back(start);
    std::erase(options.share, start.name);
  }
  options.start = Values();
  options.subject_to.clear();
  options.penalty.clear();
  options.derive.clear();
  options.intervals = Intervals::none;
  options.loss = Loss::squares;
  options.loss_scale.reset();
  return options;
}

}  // namespace talweg::picture
