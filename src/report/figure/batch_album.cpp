// The pictures of a batch: each parameter as a map, or along the fits' one axis.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "report/figure/album.hpp"
#include "report/figure/finish.hpp"
#include "report/figure/palette.hpp"
#include "talweg/batch.hpp"

namespace talweg {
namespace picture {
namespace {

constexpr std::size_t no_fit = -1;

std::string key_label(const Column& key) {
  return key.unit.empty() ? key.name : fmt::format("{} ({})", key.name, key.unit);
}

std::vector<double> sorted_finite(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  std::ranges::sort(values);
  return values;
}

double quantile_of(const std::vector<double>& sorted, double share) {
  if (sorted.empty()) return unknown;
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

// NaN for the fits that did not converge.
std::vector<double> trusted(const BatchResult& result, std::vector<double> values) {
  for (std::size_t fit = 0; fit < values.size(); ++fit) {
    if (result.status[fit] != Status::converged) values[fit] = unknown;
  }
  return values;
}

// One side of a map: evenly spaced cells.
struct MapSide {
  std::string label;
  double first = 0;
  double step = 1;
  std::size_t cells = 0;

  [[nodiscard]] double centre(double cell) const { return first + step * cell; }
  [[nodiscard]] std::size_t cell_at(double value) const {
    return std::lround((value - first) / step);
  }
};

// No cells, unless the key's values lie on an even lattice.
MapSide side_for(const Column& key) {
  std::vector<double> distinct = sorted_finite(key.values);
  if (!key.levels.empty() || distinct.size() < key.values.size()) return {};
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  if (distinct.size() < 2) return {};
  std::vector<double> gaps(distinct.size() - 1);
  std::transform(distinct.begin() + 1, distinct.end(), distinct.begin(), gaps.begin(),
                 std::minus());
  const double span = distinct.back() - distinct[0];
  const double steps = std::round(span / quantile_of(sorted_finite(gaps), 0.5));
  if (steps > 4 * static_cast<double>(distinct.size())) return {};
  const MapSide side = {key_label(key), distinct[0], span / steps,
                        static_cast<std::size_t>(steps) + 1};
  const auto on_lattice = [&](double value) {
    return std::abs(side.centre(static_cast<double>(side.cell_at(value))) - value) < side.step / 4;
  };
  return std::ranges::all_of(distinct, on_lattice) ? side : MapSide();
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
  MapPlan plan = {{"column", 0, 1, columns},
                  {"row", 0, 1, result.size() / columns},
                  std::vector<std::size_t>(result.size()),
                  true};
  std::iota(plan.fits.begin(), plan.fits.end(), 0);
  return plan;
}

Panel map_panel(const MapPlan& plan, const std::vector<double>& values, std::string title) {
  static constexpr std::size_t most_cells = 512;
  const std::vector<double> sorted = sorted_finite(values);
  Grid grid = {.scale = {.limits = {quantile_of(sorted, 0.01), quantile_of(sorted, 0.99)}},
               .colors = rising_colors()};
  // Fills in the cells' centres, and returns the axis.
  const auto lay = [](const MapSide& side, std::vector<double>& centres) {
    const auto cells = static_cast<double>(side.cells);
    centres.resize(std::min(side.cells, most_cells));
    for (std::size_t k = 0; k < centres.size(); ++k)
      centres[k] = side.centre(
          (static_cast<double>(k) + 0.5) * cells / static_cast<double>(centres.size()) - 0.5);
    return Axis{.label = side.label,
                .limits = {side.centre(-0.5), side.centre(cells - 0.5)},
                .whole = side.step == 1};
  };
  Panel panel = {
      .title = std::move(title), .x = lay(plan.across, grid.x), .y = lay(plan.up, grid.y)};
  panel.aspect = std::clamp(
      (panel.y.limits.upper - panel.y.limits.lower) / (panel.x.limits.upper - panel.x.limits.lower),
      0.4, 1.5);
  if (plan.downwards) std::swap(panel.y.limits.lower, panel.y.limits.upper);
  for (const double y : grid.y) {
    for (const double x : grid.x) {
      const std::size_t fit =
          plan.fits[plan.up.cell_at(y) * plan.across.cells + plan.across.cell_at(x)];
      grid.values.push_back(fit == no_fit ? unknown : values[fit]);
    }
  }
  panel.grid = std::move(grid);
  return panel;
}

Panel sequence_panel(const BatchResult& result, std::vector<double> values,
                     std::span<const double> errors, std::string name) {
  Panel panel = {.x = {.label = "fit", .whole = true}, .y = {.label = std::move(name)}};
  Series points = {Mark::points,
                   "",
                   {.color = blue, .marker = Marker::dot, .size = values.size() > 300 ? 1.8 : 3.5},
                   std::vector<double>(values.size()),
                   std::move(values)};
  std::iota(points.x.begin(), points.x.end(), 0.0);
  if (result.keys.size() == 1 && result.keys[0].levels.empty()) {
    panel.x = {.label = key_label(result.keys[0])};
    points.x = result.keys[0].values;
  }
  Series bars = {.mark = Mark::error_bars, .style = {.color = grey, .width = 0.7}, .framed = false};
  for (std::size_t fit = 0; fit < errors.size(); ++fit) {
    bars.x.push_back(points.x[fit]);
    bars.y.push_back(points.y[fit] - errors[fit]);
    bars.y_end.push_back(points.y[fit] + errors[fit]);
  }
  panel.series = {std::move(bars), std::move(points)};
  return panel;
}

Figure maps_figure(const BatchResult& result, bool of_errors) {
  const MapPlan plan = map_plan(result);
  Figure figure = {.caption = of_errors ? "The standard error of each parameter in every fit."
                                        : "Each parameter in every fit."};
  for (const ParameterMap& map : result.parameters) {
    if (map.role == Role::fixed) continue;
    if (figure.panels.size() == most_places) {
      add_note(figure, fmt::format("The first {} parameters.", most_places));
      break;
    }
    std::vector<double> values = trusted(result, of_errors ? map.errors : map.values);
    std::string name = of_errors ? "error of " + map.name : map.name;
    figure.panels.push_back(plan.fits.empty()
                                ? sequence_panel(result, std::move(values),
                                                 of_errors ? std::span<const double>() : map.errors,
                                                 std::move(name))
                                : map_panel(plan, values, std::move(name)));
  }
  if (figure.panels.empty()) fail("every parameter is fixed, so there is no map to draw");
  const double aspect = figure.panels[0].aspect;
  arrange(figure, aspect > 0 ? 3.6 : 3.2, aspect > 0 ? 0.75 + 2.1 * std::min(aspect, 1.2) : 2.3);
  if (!plan.fits.empty()) add_note(figure, "Colours span the middle 98% of the values.");
  const std::size_t failed = result.size() - std::ranges::count(result.status, Status::converged);
  if (failed > 0)
    add_note(figure, fmt::format("{}: {} masked or not converged.",
                                 plan.fits.empty() ? "Left out" : "Grey", count_of(failed, "fit")));
  return figure;
}

Page batch_page(const BatchResult& result) {
  Page page = {.title = "Batch of fits",
               .subject = result.model,
               .converged = result.converged(),
               .verdict = fmt::format("{} of {} converged.",
                                      std::ranges::count(result.status, Status::converged),
                                      count_of(result.size(), "fit")),
               .tables = {{"Parameters, over the fits that converged",
                           {{"Name", "Least", "Median", "Greatest", "Median error"}}}},
               .text = to_text(result)};
  for (const Warning& warning : result.warnings) page.warnings.push_back(warning.message);
  for (const ParameterMap& map : result.parameters) {
    const std::vector<double> values = sorted_finite(trusted(result, map.values));
    const auto shown = [&](double share) { return cell_text(quantile_of(values, share), 6); };
    page.tables[0].rows.push_back(
        {map.name, shown(0), shown(0.5), shown(1),
         cell_text(quantile_of(sorted_finite(trusted(result, map.errors)), 0.5), 2)});
  }
  return page;
}

}  // namespace
}  // namespace picture

Album album(const BatchResult& result) {
  return {
      {{"maps", [&result](const FigureOptions&) { return picture::maps_figure(result, false); }},
       {"errors", [&result](const FigureOptions&) { return picture::maps_figure(result, true); }}},
      [&result] { return picture::batch_page(result); }};
}

}  // namespace talweg
