// The pictures of a batch: each parameter as a map, or along the fits' one axis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "report/figure/album.hpp"
#include "report/figure/cells.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"
#include "talweg/batch.hpp"

namespace talweg {
namespace picture {
namespace {

constexpr std::size_t no_fit = -1;

// What one panel shows of every fit.
struct Measure {
  std::string name;
  std::vector<double> values;
  /// Empty for what is positive and has no errors of its own: an error, or the objective.
  std::vector<double> errors;
};

// NaN for the fits that did not converge.
std::vector<double> where_converged(const BatchResult& result, std::vector<double> values) {
  for (std::size_t fit = 0; fit < values.size(); ++fit) {
    if (result.status[fit] != Status::converged) values[fit] = unknown;
  }
  return values;
}

Measure measure_of(const BatchResult& result, const ParameterMap& map) {
  Measure measure = {map.name, where_converged(result, map.values),
                     where_converged(result, map.errors)};
  for (std::size_t fit = 0; fit < result.size(); ++fit) {
    if ((result.notes[fit] & FitNote::undetermined) != 0 && std::isnan(map.errors[fit]))
      measure.values[fit] = unknown;
  }
  return measure;
}

// The values that should set the scale. Fits to mere noise scatter widely, and would hide the
// rest; so one whose error is far above the good fits' counts only if it surely differs from them.
std::vector<double> reliable_values(const Measure& measure) {
  constexpr double large_error = 5;  // Times that of the best tenth of the fits.
  constexpr double surely = 4;       // In standard errors.
  const double usual = quantile_of(measure.errors, 0.1);
  std::vector<double> values = measure.values;
  if (!(usual > 0)) return values;
  for (std::size_t fit = 0; fit < values.size(); ++fit) {
    if (measure.errors[fit] > large_error * usual) values[fit] = unknown;
  }
  const Interval good = extent_of(values, false);
  for (std::size_t fit = 0; fit < values.size(); ++fit) {
    const double value = measure.values[fit];
    const double error = measure.errors[fit];
    if (value + surely * error < good.lower || value - surely * error > good.upper)
      values[fit] = value;
  }
  return values;
}

// The middle 98% of the reliable values; logarithmic for errors of very different sizes.
Axis scale_of(const Measure& measure) {
  const std::vector<double> values = reliable_values(measure);
  const Interval limits = {quantile_of(values, 0.01), quantile_of(values, 0.99)};
  return {.limits = limits,
          .log = measure.errors.empty() && limits.lower > 0 && limits.upper > 30 * limits.lower};
}

// Which fit each cell of a map shows, row by row.
struct MapPlan {
  MapSide across;
  MapSide up;
  std::vector<std::size_t> fits;
  /// An array's rows run down the page.
  bool downwards = false;
};

MapPlan map_plan(const BatchResult& result) {
  if (result.keys.size() == 2) {
    const bool swapped = equal_ignoring_case(result.keys[0].name, "y") ||
                         equal_ignoring_case(result.keys[1].name, "x");
    const Column& x = result.keys[swapped ? 1 : 0];
    const Column& y = result.keys[swapped ? 0 : 1];
    MapPlan plan = {side_for(x), side_for(y)};
    const std::size_t cells = plan.across.cells * plan.up.cells;
    if (cells > 0 && cells <= 20 * result.size()) {
      plan.fits.assign(cells, no_fit);
      for (std::size_t fit = 0; fit < result.size(); ++fit)
        plan.fits[plan.up.cell_at(y.values[fit]) * plan.across.cells +
                  plan.across.cell_at(x.values[fit])] = fit;
      return plan;
    }
  }
  const std::size_t columns = result.shape.size() > 1 ? result.shape.back() : 0;
  if (columns <= 1 || columns == result.size()) return {};
  MapPlan plan = {{{.label = "column"}, 0, 1, columns},
                  {{.label = result.shape.size() > 2 ? "row, one map beneath another" : "row"},
                   0,
                   1,
                   result.size() / columns},
                  first_places(result.size()),
                  true};
  return plan;
}

Panel map_panel(const MapPlan& plan, const Measure& measure) {
  Grid grid = {.scale = scale_of(measure), .colors = rising_colors()};
  // Fills in the cells' centres, and returns the axis.
  const auto lay = [](const MapSide& side, std::vector<double>& centres) {
    const auto cells = static_cast<double>(side.cells);
    centres.resize(std::min(side.cells, most_cells));
    for (std::size_t k = 0; k < centres.size(); ++k)
      centres[k] = side.centre(
          (static_cast<double>(k) + 0.5) * cells / static_cast<double>(centres.size()) - 0.5);
    Axis axis = side.axis;
    axis.limits = {side.centre(-0.5), side.centre(cells - 0.5)};
    axis.whole = side.step == 1;
    return axis;
  };
  Panel panel = {.title = measure.name, .x = lay(plan.across, grid.x), .y = lay(plan.up, grid.y)};
  panel.aspect = std::clamp(
      (panel.y.limits.upper - panel.y.limits.lower) / (panel.x.limits.upper - panel.x.limits.lower),
      0.4, 1.5);
  if (plan.downwards) std::swap(panel.y.limits.lower, panel.y.limits.upper);
  for (const double y : grid.y) {
    for (const double x : grid.x) {
      const std::size_t fit =
          plan.fits[plan.up.cell_at(y) * plan.across.cells + plan.across.cell_at(x)];
      grid.values.push_back(fit == no_fit ? unknown : measure.values[fit]);
    }
  }
  // An exact zero has no logarithm, but must not pass for a failure.
  if (grid.scale.log) std::ranges::replace(grid.values, 0.0, grid.scale.limits.lower);
  panel.grid = std::move(grid);
  return panel;
}

// The axis along which the fits lie, and the place of each.
std::pair<Axis, std::vector<double>> fits_axis(const BatchResult& result) {
  constexpr std::size_t most_names = 24;
  const Column* key = result.keys.size() == 1 ? result.keys.data() : nullptr;
  if (key != nullptr && key->levels.empty())
    return {column_axis(key->name, key->unit), key->values};
  std::vector<double> places(result.size());
  std::iota(places.begin(), places.end(), 0.0);
  if (key == nullptr || places.size() > most_names)
    return {{.label = "fit", .whole = true}, places};
  Axis axis = {.label = key->name};
  for (std::size_t fit = 0; fit < places.size(); ++fit) {
    const double level = key->values[fit];
    const std::string name = std::isnan(level) ? "" : key->levels[static_cast<std::size_t>(level)];
    axis.ticks.push_back({places[fit], name});
    axis.turned |= text_width(name, small_size) > 140 / static_cast<double>(places.size());
  }
  return {axis, places};
}

Panel sequence_panel(const BatchResult& result, const Measure& measure) {
  const auto [axis, places] = fits_axis(result);
  Panel panel = {.x = axis, .y = {.label = measure.name, .log = scale_of(measure).log}};
  const std::vector<double> reliable = reliable_values(measure);
  const Style dots = {
      .color = blue, .marker = Marker::dot, .size = places.size() > 300 ? 1.8 : 3.5};
  for (const bool framed : {false, true}) {
    std::vector<std::size_t> fits;
    for (std::size_t fit = 0; fit < places.size(); ++fit) {
      if (!std::isnan(measure.values[fit]) && std::isnan(reliable[fit]) != framed)
        fits.push_back(fit);
    }
    const std::vector<double> x = picked(places.data(), fits);
    const std::vector<double> y = picked(measure.values.data(), fits);
    if (!measure.errors.empty())
      panel.series.emplace_back(error_bars(x, y, picked(measure.errors.data(), fits), grey))
          .framed = framed;
    panel.series.push_back({.mark = Mark::points, .style = dots, .x = x, .y = y, .framed = framed});
  }
  return panel;
}

Figure batch_figure(const BatchResult& result, const std::vector<Measure>& measures,
                    std::string caption) {
  if (measures.empty()) fail("every parameter is fixed, so there is no map to draw");
  const MapPlan plan = map_plan(result);
  const bool maps = !plan.fits.empty();
  Figure figure = {.caption = std::move(caption)};
  for (const Measure& measure : std::span(measures).first(std::min(measures.size(), most_places)))
    figure.panels.push_back(maps ? map_panel(plan, measure) : sequence_panel(result, measure));
  const Panel& first = figure.panels[0];
  arrange(figure, maps ? 3.6 : 3.2,
          maps             ? 0.75 + 2.1 * std::min(first.aspect, 1.2)
          : first.x.turned ? 3
                           : 2.3);
  if (measures.size() > most_places)
    add_note(figure, fmt::format("The first {} parameters.", most_places));
  if (maps) add_note(figure, "Extreme values take the end colours.");
  std::size_t lacking = 0;
  for (std::size_t fit = 0; fit < result.size(); ++fit) {
    const auto lacks = [&](const Measure& measure) { return std::isnan(measure.values[fit]); };
    lacking += std::ranges::any_of(measures, lacks) ? 1 : 0;
  }
  if (lacking > 0)
    add_note(figure, fmt::format("{}: {} masked, not converged or undetermined.",
                                 maps ? "Grey" : "Left out", count_of(lacking, "fit")));
  return figure;
}

// What a figure shows of each parameter that is not fixed.
std::vector<Measure> measures_of(const BatchResult& result, bool errors) {
  std::vector<Measure> measures;
  for (const ParameterMap& map : result.parameters) {
    if (map.role == Role::fixed || measures.size() > most_places) continue;
    measures.push_back(errors ? Measure{"error of " + map.name, where_converged(result, map.errors)}
                              : measure_of(result, map));
  }
  return measures;
}

Page batch_page(const BatchResult& result) {
  Page page = page_of({.message = report::batch_verdict(result), .warnings = result.warnings}, "",
                      result.model, to_text(result));
  page.title = "Batch of fits";
  page.converged = result.converged();
  page.tables = {{"Parameters, over the fits that converged", report::summary_rows(result)}};
  return page;
}

}  // namespace
}  // namespace picture

Album album(const BatchResult& result) {
  using namespace picture;
  const auto maps = [&result](const FigureOptions&) {
    return batch_figure(result, measures_of(result, false), "Each parameter in every fit.");
  };
  const auto errors = [&result](const FigureOptions&) {
    return batch_figure(result, measures_of(result, true),
                        "The standard error of each parameter in every fit.");
  };
  const auto objective = [&result](const FigureOptions&) {
    return batch_figure(result, {{"objective", where_converged(result, result.objective)}},
                        "The objective of every fit. It is high where the model does not suit.");
  };
  return {{{"maps", maps}, {"errors", errors}, {"objective", objective}},
          [&result] { return batch_page(result); }};
}

}  // namespace talweg
