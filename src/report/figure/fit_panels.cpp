// The picture of a fit: the data and the curve, with the residuals beneath.
#include "report/figure/fit_panels.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "problem/binding/group_names.hpp"
#include "problem/curve/dynamics.hpp"
#include "problem/curve/rivals.hpp"
#include "report/figure/album.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"

namespace talweg::picture {
namespace {

using Doubles = std::vector<double>;

// The bins, filled, and their outline.
void add_histogram(const FittedRows& rows, Panel& panel) {
  Series outline = {.label = "events", .style = {.color = grey, .width = 0.9}};
  for (std::size_t bin = 0; bin < rows.response.size(); ++bin) {
    const double centre = rows.predictors[0].values[bin];
    const double half = rows.weight[bin] / 2;
    outline.x.insert(outline.x.end(), {centre - half, centre + half});
    outline.y.insert(outline.y.end(), 2, rows.response[bin]);
  }
  if (!panel.y.log) {
    panel.series.insert(panel.series.begin(), {.mark = Mark::band,
                                               .style = {.color = grey, .opacity = 0.25},
                                               .x = outline.x,
                                               .y = std::vector<double>(outline.x.size()),
                                               .y_end = outline.y});
  }
  panel.series.push_back(std::move(outline));
}

void add_points(const DrawnRows& rows, const Doubles& y, bool with_bars, Panel& panel) {
  const std::size_t count = y.size();
  if (with_bars && !rows.sigma_x.empty() && rows.along && count <= most_dark_points) {
    Series& bars =
        panel.series.emplace_back(Series{.style = {.color = grey, .width = 0.7}, .framed = false});
    for (std::size_t k = 0; k < count; ++k)
      add_segment({rows.x[k] - rows.sigma_x[k], rows.x[k] + rows.sigma_x[k]}, {y[k], y[k]}, bars);
  }
  if (with_bars && !rows.sigma.empty()) {
    panel.series.push_back(
        error_bars(rows.x, y, rows.sigma, count <= most_dark_points ? grey : 0xc4c4c4));
    panel.series.back().framed = false;
  }
  Series points = {Mark::points, "data", points_style(count), rows.x, y};
  Series outliers = {
      Mark::points,
      "outliers",
      {.color = vermilion, .width = 1.2, .marker = Marker::cross, .size = points.style.size + 1.5}};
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
  const auto [label, residual] = scaled_residuals(rows);
  Panel panel = {.x = x, .y = {.label = label}, .attached = true, .weight = 0.33};
  add_points(rows, residual, false, panel);
  const Interval range = extent_of(rows.x, x.log);
  Series level = {.style = {.color = blue, .width = 0.9}, .x = {range.lower, range.upper}};
  if (x.log && std::ranges::count(rows.x, 0.0) > 0) level.x.insert(level.x.begin(), 0);
  level.y.resize(level.x.size());
  panel.series.push_back(std::move(level));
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

// Only a curve that has its panel to itself is taken apart.
void add_data_and_curve(const FitScene& scene, const DrawnRows& rows, bool alone, Panel& panel) {
  auto [x, bands] = curve_of(rows, panel.x.log);
  if (!scene.guess) add_band(*rows.result, x, bands, panel);
  rows.is_histogram() ? add_histogram(rows, panel) : add_points(rows, rows.response, true, panel);
  if (alone && rows.predictors.size() == 1)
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

Panel curve_panel(const FitScene& scene, const DrawnRows& rows, const FigureOptions& look) {
  const FitResult& result = *rows.result;
  const PreparedModel& prepared = *result.prepared;
  Panel panel = {.title = curve_label(scene, rows)};
  panel.y = response_axis(scene, rows);
  if (rows.along) {
    panel.x = axis_for(scene, result, prepared.predictors[*rows.along].column);
  } else if (!scene.x.empty() && prepared.axes.x) {
    panel.x = axis_for(scene, result, *prepared.axes.x);
  } else {
    panel.x.label = rows.predictors.empty() ? "row" : "model's " + panel.y.label;
  }
  panel.x.log = look.log_x;
  panel.y.log = look.log_y;
  if (rows.along) {
    add_data_and_curve(scene, rows, !look.overlay || scene.result.groups.empty(), panel);
  } else {
    add_data_and_line(scene, rows, panel);
  }
  return panel;
}

void add_guesses(const FitScene& scene, const FigureOptions& look, Figure& figure) {
  const FitOptions options = held_at_start(scene.model, scene.sets[0], scene.options);
  const FitResult guess = fit_sets(scene.model, scene.sets, options);
  const std::vector<DrawnRows> rows =
      rows_shown({scene.model, scene.sets, options, guess}, look, true).drawn;
  if (!std::ranges::all_of(rows, [](const DrawnRows& each) { return each.along.has_value(); }))
    fail("a guess is drawn over a fit only where that is a curve along one predictor");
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

// The curves of one group share a place, and with `overlay` so do those of all groups. Each
// response keeps its own.
void share_places(const FitScene& scene, std::span<const DrawnRows> shown, bool overlay,
                  Figure& figure) {
  const std::vector<Panel> apart = std::exchange(figure.panels, {});
  const auto together = [&](const DrawnRows& a, const DrawnRows& b) {
    return a.place == b.place && a.along == b.along && (overlay || a.result == b.result);
  };
  for (std::size_t first = 0; first < shown.size(); ++first) {
    const auto is_partner = [&](const DrawnRows& other) { return together(shown[first], other); };
    if (std::ranges::any_of(shown.first(first), is_partner)) continue;
    std::vector<Panel> curves;
    std::vector<Panel> residuals;
    std::vector<std::string> names;
    for (std::size_t k = first; k < shown.size(); ++k) {
      if (!is_partner(shown[k])) continue;
      curves.push_back(apart[2 * k]);
      residuals.push_back(apart[2 * k + 1]);
      names.push_back(overlay ? curve_label(scene, shown[k]) : shown[k].others);
    }
    if (names.size() > 1) {
      curves = {overlaid(curves, names, figure)};
      residuals = {overlaid(residuals, names, figure)};
      if (!overlay) curves[0].title = title_of(scene, *shown[first].result);
    }
    figure.panels.insert(figure.panels.end(), {curves[0], residuals[0]});
  }
}

Figure responses_figure(const FitScene& scene, std::span<const DrawnRows> shown,
                        const FigureOptions& look) {
  Figure figure = {.caption = fmt::format("The data and the {}, with the residuals beneath.",
                                          scene.curve_name())};
  for (const DrawnRows& rows : shown) {
    figure.panels.push_back(curve_panel(scene, rows, look));
    figure.panels.push_back(residual_panel(rows, figure.panels.back().x));
  }
  if (look.guess) add_guesses(scene, look, figure);
  if (shown.size() > 1) share_places(scene, shown, look.overlay, figure);
  arrange(figure, 3.7, 3.5);
  return figure;
}

// A guess and logarithmic axes ask for curves, and so does an overlay of what would be images.
FitView best_view(const FitScene& scene, std::span<const DrawnRows> shown,
                  const FigureOptions& look) {
  if (look.guess || look.log_x || look.log_y) return FitView::responses;
  if (is_complex(scene.result)) return FitView::plane;
  const bool images = !look.overlay && !shown[0].along && suits_image(shown);
  return images ? FitView::image : FitView::responses;
}

}  // namespace

Style points_style(std::size_t count) {
  const double size = count <= 60 ? 4 : count <= most_dark_points ? 3 : count <= 2000 ? 2.2 : 1.9;
  return {.color = count <= most_dark_points ? ink : grey, .marker = Marker::dot, .size = size};
}

Figure fit_figure(const FitScene& scene, const FigureOptions& look, FitView view) {
  const FitResult& whole = scene.result;
  const auto [shown, count] = rows_shown(scene, look, view != FitView::image);
  if (view == FitView::best) view = best_view(scene, shown, look);
  Figure figure = view == FitView::image   ? image_figure(scene, shown)
                  : view == FitView::plane ? plane_figure(scene, shown, look)
                                           : responses_figure(scene, shown, look);
  if (view != FitView::image)
    note_left_out(figure, count, count == whole.groups.size() ? "groups" : "curves");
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
  note_left_out(figure, count, "curves");
  return figure;
}

FitResult fit_sets(const Model& model, std::span<const Data> sets, const FitOptions& options) {
  return sets.size() > 1 ? fit_together(model, sets, options) : fit(model, sets[0], options);
}

FitOptions held_at_start(const Model& model, const Data& data, FitOptions options) {
  options = without_rivals(model, options);
  const std::shared_ptr<const PreparedModel> prepared =
      set_up(model, data, options_of_group(options, {})).prepared;
  std::vector<NamedValue> starts = std::move(options.start.named);
  for (std::size_t k = 0; k < options.start.ordered.size(); ++k)
    starts.push_back({prepared->parameters[k].name, options.start.ordered[k]});
  if (starts.empty()) fail("there is no guess to draw: give starting values, such as a=1");
  for (const NamedValue& start : starts) {
    const Parameter* parameter = prepared->find(start.name.substr(0, start.name.find('[')));
    const bool fixed = std::ranges::count(options.fix, start.name, &NamedValue::name) > 0;
    if (fixed || (parameter != nullptr && parameter->role != Role::free)) continue;
    options.fix.push_back(start);
    std::erase(options.share, start.name);
  }
  options.start = Values();
  options.subject_to.clear();
  options.penalty.clear();
  options.derive.clear();
  options.test.clear();
  options.intervals = Intervals::none;
  if (options.loss < Loss::binomial) options.loss = Loss::squares;
  if (prepared->noise.follows_fit) options.sigma = options.weights = "none";
  options.loss_scale.reset();
  return options;
}

}  // namespace talweg::picture
