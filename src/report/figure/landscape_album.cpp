// The pictures of a landscape: a curve, contours, a field of gradients, or a surface.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "report/figure/album.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"
#include "report/landscape/survey.hpp"

namespace talweg {
namespace picture {
namespace {

using survey::contour;

enum class MapKind { contours, gradient, surface };

// The most cells along a side. A constraint's edge shows in the shading, so it needs finer ones.
constexpr std::size_t surface_cells = 64;
constexpr std::size_t shading_cells = 160;
constexpr Color contour_color = 0x6b7f94;
constexpr Color forbidden_color = 0xf6e3c8;

// A pole or a steep wall would flatten the rest of a landscape, so it is left to run off the
// scale. No limits if there is none.
Interval heights_to_show(const Landscape& land) {
  constexpr double pole = 20;  // Times the range of the middle 90% of the heights.
  const std::vector<double>& values = land.surface.values;
  const Interval all = extent_of(values, false);
  Interval bulk = {quantile_of(values, 0.05), quantile_of(values, 0.95)};
  for (const LocalMinimum& minimum : land.minima)
    bulk = survey::hull(bulk, {minimum.objective, minimum.objective});
  const double span = bulk.upper - bulk.lower;
  if (!(span > 0) || all.upper - all.lower < pole * span) return {};
  return {std::max(bulk.lower - span, all.lower - span / 10),
          std::min(bulk.upper + span, all.upper + span / 10)};
}

// Round numbers at even steps within `range`.
std::vector<double> linear_levels(Interval range) {
  constexpr int most = 18;
  const double step = round_step(range.upper / most - range.lower / most);
  std::vector<double> levels;
  for (int k = 1; k <= most + 1; ++k) {
    const double level = (std::floor(range.lower / step) + k) * step;
    if (level > (levels.empty() ? range.lower : levels.back()) && level < range.upper)
      levels.push_back(level);
  }
  return levels;
}

// Levels whose heights above `floor` grow by equal factors, up to the greatest of `sorted`. They
// start where the grid can still resolve a contour.
std::vector<double> log_levels(std::span<const double> sorted, double floor) {
  const double top = std::log10(sorted.back() - floor);
  const double bottom = std::max(std::log10(sorted[sorted.size() / 400] - floor), top - 300);
  if (!(top > bottom)) return {};
  const double decades = top - bottom;
  constexpr double most_decades_parted = 6;
  const auto multiples = decades < most_decades_parted ? std::vector{1, 2, 5} : std::vector{1};
  const int stride = static_cast<int>(std::ceil(decades / 16));
  std::vector<double> levels;
  for (int exponent = static_cast<int>(std::floor(bottom)); exponent <= top; exponent += stride) {
    for (const double multiple : multiples) {
      const double height = exponent + std::log10(multiple);
      const double level = floor + multiple * std::pow(10, exponent);
      if (height >= bottom && height < top && level > (levels.empty() ? floor : levels.back()))
        levels.push_back(level);
    }
  }
  return levels;
}

// Contour levels, and a shade that rises by one from each to the next.
class Heights {
 public:
  Heights(const Landscape& land, const ContourLevels& wanted)
      : range(extent_of(land.surface.values, false)) {
    const double sign = land.maximized ? -1 : 1;
    std::vector<double> sorted;
    for (const double value : land.surface.values) {
      if (std::isfinite(value)) sorted.push_back(sign * value);
    }
    if (sorted.empty()) fail("the objective is not finite anywhere in view; choose another view");
    std::ranges::sort(sorted);
    const double lowest =
        land.minima.empty() ? sorted[0] : std::min(sorted[0], sign * land.minima[0].objective);
    const double span = sorted.back() - lowest;
    // Even steps would leave most of such a landscape inside the first few contours.
    const bool steep = sorted[sorted.size() / 2] - lowest < span / 6;
    if (!wanted.listed.empty()) {
      levels = wanted.listed;
    } else if (const Interval shown = heights_to_show(land);
               wanted.spacing != ContourLevels::log &&
               sign * (land.maximized ? shown.upper : shown.lower) > lowest) {
      // A pole downwards leaves no floor for logarithmic levels to rise from.
      range = shown;
    } else if (wanted.spacing == ContourLevels::log ||
               (wanted.spacing == ContourLevels::automatic && steep)) {
      const double floor = lowest >= 0 && lowest < 0.5 * sorted[sorted.size() / 20] ? 0 : lowest;
      // Heights above an arbitrary floor are not round, so their texts are of the rise alone.
      offset = sign * floor;
      levels = log_levels(sorted, floor);
      for (double& level : levels) level *= sign;
    }
    if (levels.empty()) {
      offset = 0;
      levels = linear_levels(range);
    }
    if (levels.empty()) levels = {sign * lowest};
    levels = distinct_values(std::move(levels));
  }

  [[nodiscard]] double shade(double value) const {
    if (!std::isfinite(value)) return unknown;
    if (levels.size() == 1) return value > levels[0] ? 0.5 : -0.5;
    return std::clamp(survey::cell_along(levels, value), -0.5,
                      static_cast<double>(levels.size()) - 0.5);
  }

  [[nodiscard]] Axis bar(const Landscape& land) const {
    Axis axis = {.label = land.quantity,
                 .limits = {-0.5, static_cast<double>(levels.size()) - 0.5}};
    if (offset != 0)
      axis.label += fmt::format(" {} {}", offset > 0 ? "−" : "+", number_text(std::abs(offset), 6));
    int digits = 3;
    const auto alike = [&](double a, double b) {
      return number_text(a - offset, digits) == number_text(b - offset, digits);
    };
    while (digits < 16 && std::ranges::adjacent_find(levels, alike) != levels.end()) ++digits;
    const std::size_t stride = (levels.size() + 11) / 12;
    for (std::size_t k = 0; k < levels.size(); ++k) {
      const std::string text = k % stride == 0 ? number_text(levels[k] - offset, digits + 1) : "";
      axis.ticks.push_back({static_cast<double>(k), text});
    }
    return axis;
  }

  /// The heights that the picture covers.
  Interval range;
  std::vector<double> levels;
  double offset = 0;
};

bool is_forbidden(const Landscape& land, std::size_t index) {
  return std::ranges::any_of(land.constraints, [&](const ConstraintSurface& constraint) {
    return !constraint.equality && constraint.excess.values[index] > 0;
  });
}

// At most `most` cells a side, taken at even steps.
Grid shading(const Landscape& land, const Heights& heights, std::size_t most, bool solid) {
  const auto& [axes, values] = land.surface;
  const std::size_t size = axes[0].size();
  std::size_t stride = (size + most - 1) / most;
  while (stride > 1 && (size - 1) % stride > (size - 1) / 50) --stride;
  Grid grid = {.scale = heights.bar(land),
               .colors = solid ? surface_colors() : pale_colors(),
               .missing = forbidden_color,
               .smooth = true};
  if (land.maximized && !solid) std::ranges::reverse(grid.colors);
  for (std::size_t j = 0; j < size; j += stride) {
    grid.x.push_back(axes[0][j]);
    grid.y.push_back(axes[1][j]);
    for (std::size_t i = 0; i < size; i += stride) {
      const double value = is_forbidden(land, i * size + j) ? unknown : values[i * size + j];
      grid.values.push_back(heights.shade(value));
      if (solid) grid.heights.push_back(value);
    }
  }
  return grid;
}

// A point of a landscape, in as many dimensions as the panel has.
void add_place(std::span<const double> at, double height, const Panel& panel, Series& series) {
  series.x.push_back(at[0]);
  series.y.push_back(at.size() == 1 ? height : at[1]);
  if (panel.z) series.z.push_back(height);
}

void add_paths(const Landscape& land, Panel& panel) {
  Series starts = {
      Mark::points, "start", {.color = black, .width = 1.3, .marker = Marker::ring, .size = 8}};
  for (std::size_t k = 0; k < land.paths.size(); ++k) {
    const auto& [method, status, iterations, trace] = land.paths[k];
    Series line = {.label = fmt::format("{}, {}", method, count_of(iterations, "step")),
                   .style = nth_style(k),
                   .framed = false};
    line.label += failure_remark(status);
    if (trace.size() > 120) line.style.marker = Marker::none;
    for (std::size_t step = 0; step < trace.size(); ++step)
      add_place(trace[step], trace.objective[step], panel, line);
    if (trace.size() > 0 && k == 0) add_place(trace[0], trace.objective[0], panel, starts);
    panel.series.push_back(std::move(line));
  }
  starts.framed = false;
  panel.series.push_back(std::move(starts));
}

void add_minima(const Landscape& land, Panel& panel) {
  if (land.minima.empty()) return;
  const Interval range = extent_of(land.surface.values, false);
  const std::string noun = land.maximized ? "maximum" : "minimum";
  const double size = land.minima.size() > 12 ? 4.5 : 8;
  Series best = {Mark::points, noun, {.color = black, .marker = Marker::diamond, .size = size}};
  Series local = {
      Mark::points, "local " + noun, {.color = black, .marker = Marker::plus, .size = size}};
  const double lowest = land.minima[0].objective;
  const double tolerance =
      1e-8 * std::abs(lowest) + 1e-12 * std::min(range.upper - range.lower, 1e3 + std::abs(lowest));
  for (const LocalMinimum& minimum : land.minima) {
    add_place(minimum.x, minimum.objective, panel,
              std::abs(minimum.objective - lowest) <= tolerance ? best : local);
  }
  panel.series.push_back(std::move(best));
  panel.series.push_back(std::move(local));
}

// Whether the close-up holds the whole region.
bool encloses(const Surface& surface, double level) {
  const std::size_t size = surface.axes[0].size();
  for (std::size_t k = 0; k < size; ++k) {
    for (const std::size_t index : {k, k * size, k * size + size - 1, (size - 1) * size + k}) {
      if (surface.values[index] <= level) return false;
    }
  }
  return true;
}

void add_regions(const Landscape& land, Panel& panel) {
  for (const auto& [level, objective] : land.regions) {
    Series edge = contour(land.surface, objective);
    if (land.close_up && land.minima.size() <= 1 && encloses(land.close_up->surface, objective)) {
      edge = contour(land.close_up->surface, objective);
      for (std::size_t k = 0; k < edge.x.size(); ++k) {
        const std::vector<double> at = survey::unsheared(*land.close_up, edge.x[k], edge.y[k]);
        edge.x[k] = at[0];
        edge.y[k] = at[1];
      }
    }
    edge.label = fmt::format("{:.3g}% joint region", 100 * level);
    edge.style = {.color = vermilion,
                  .width = 1.4,
                  .dash = level == land.regions[0].level ? Dash::dashed : Dash::solid};
    panel.series.push_back(std::move(edge));
  }
}

void add_constraints(const Landscape& land, Panel& panel) {
  for (const ConstraintSurface& constraint : land.constraints) {
    Series edge = contour(constraint.excess, 0);
    edge.label = "constraint";
    edge.style = {.color = black, .width = 1.2};
    panel.series.push_back(std::move(edge));
  }
  if (std::ranges::none_of(panel.grid->values, [](double value) { return std::isnan(value); }))
    return;
  // This band has no area. It gives the legend its swatch.
  const double x = panel.x.limits.lower;
  const double y = panel.y.limits.lower;
  panel.series.push_back({Mark::band,
                          land.constraints.empty() ? "not defined" : "not allowed",
                          {.color = forbidden_color, .opacity = 1},
                          {x, x},
                          {y, y},
                          {},
                          {y, y}});
}

// Arrows point the way that a step of steepest descent goes. Their lengths rank the slopes.
Series gradient_field(const Landscape& land, const Panel& panel) {
  constexpr std::size_t across = 17;
  const auto& [axes, values] = land.surface;
  const std::size_t size = axes[0].size();
  const Scale x_scale(panel.x);
  const Scale y_scale(panel.y);
  const double aspect = panel.aspect > 0 ? panel.aspect : 0.8;
  const double sign = land.maximized ? 1 : -1;
  struct Arrow {
    double x, y, dx, dy, slope;
  };
  std::vector<Arrow> arrows;
  for (std::size_t cell = 0; cell < across * across; ++cell) {
    const auto inner = [&](std::size_t k) {
      return std::clamp<std::size_t>((2 * k + 1) * size / (2 * across), 1, size - 2);
    };
    const std::size_t i = inner(cell / across);
    const std::size_t j = inner(cell % across);
    const double x_step = axes[0][i + 1] - axes[0][i - 1];
    const double y_step = axes[1][j + 1] - axes[1][j - 1];
    const double by_x = (values[(i + 1) * size + j] - values[(i - 1) * size + j]) / x_step;
    const double by_y = (values[i * size + j + 1] - values[i * size + j - 1]) / y_step;
    const double length = sign * std::hypot(by_x / x_step, aspect * by_y / y_step);
    if (!std::isnormal(length) || is_forbidden(land, i * size + j)) continue;
    arrows.push_back({x_scale.place(axes[0][i]), y_scale.place(axes[1][j]), by_x / x_step / length,
                      by_y / y_step / length, std::hypot(by_x, by_y)});
  }
  std::ranges::sort(arrows, {}, &Arrow::slope);
  Series field = {Mark::arrows,
                  land.maximized ? "gradient" : "negative gradient",
                  {.color = ink, .width = 0.7}};
  for (const Arrow& arrow : arrows) {
    const double rank = static_cast<double>(field.x.size()) / static_cast<double>(arrows.size());
    const double half = (0.24 + 0.2 * rank) * std::min(aspect, 1.0) / across;
    field.x.push_back(x_scale.value(arrow.x - half * arrow.dx));
    field.y.push_back(y_scale.value(arrow.y - half * arrow.dy));
    field.x_end.push_back(x_scale.value(arrow.x + half * arrow.dx));
    field.y_end.push_back(y_scale.value(arrow.y + half * arrow.dy));
  }
  return field;
}

Axis axis_of(const Landscape& land, std::size_t k) {
  const std::vector<double>& axis = land.surface.axes[k];
  return {.label = land.names[k], .limits = {axis.front(), axis.back()}, .log = land.log.at(k)};
}

Panel landscape_curve(const Landscape& land) {
  Panel panel = {.x = axis_of(land, 0),
                 .y = {.label = land.quantity,
                       .limits = land.log[1] ? Interval() : heights_to_show(land),
                       .log = land.log[1]}};
  Series curve = {
      .style = {.color = blue, .width = 1.6}, .x = land.surface.axes[0], .y = land.surface.values};
  if (!land.constraints.empty()) {
    panel.series.push_back({.label = "not allowed",
                            .style = {.color = grey, .width = 1.1, .dash = Dash::dotted},
                            .x = curve.x,
                            .y = curve.y});
    for (std::size_t k = 0; k < curve.y.size(); ++k)
      curve.y[k] = is_forbidden(land, k) ? unknown : curve.y[k];
  }
  panel.series.push_back(std::move(curve));
  add_paths(land, panel);
  add_minima(land, panel);
  return panel;
}

Panel landscape_map(const Landscape& land, MapKind kind, const ContourLevels& levels) {
  const Heights heights(land, levels);
  Panel panel = {.x = axis_of(land, 0), .y = axis_of(land, 1)};
  if (kind == MapKind::surface) {
    panel.grid = shading(land, heights, surface_cells, true);
    for (double& height : panel.grid->heights)
      height = std::clamp(height, heights.range.lower, heights.range.upper);
    Interval range = extent_of(panel.grid->heights, false);
    for (const LocalMinimum& minimum : land.minima)
      range = survey::hull(range, {minimum.objective, minimum.objective});
    panel.z = Axis{.label = land.quantity, .limits = range};
  } else {
    // Where the ranges are alike, equal steps are drawn equal, so that angles are true.
    const double ratio = (panel.y.limits.upper - panel.y.limits.lower) /
                         (panel.x.limits.upper - panel.x.limits.lower);
    if (ratio > 0.35 && ratio < 1.3 && !land.log[0] && !land.log[1] && land.quantity == "objective")
      panel.aspect = ratio;
    panel.grid = shading(land, heights, shading_cells * (land.constraints.empty() ? 1 : 2), false);
    for (const double level : heights.levels) {
      panel.series.push_back(contour(land.surface, level));
      panel.series.back().style = {.color = contour_color, .width = 0.55};
    }
    add_constraints(land, panel);
    if (kind == MapKind::gradient) panel.series.push_back(gradient_field(land, panel));
    add_regions(land, panel);
  }
  add_paths(land, panel);
  add_minima(land, panel);
  return panel;
}

Figure landscape_figure(std::span<const Landscape> landscapes, MapKind kind,
                        const ContourLevels& levels) {
  const Landscape& first = landscapes[0];
  Figure figure = {
      .caption = fmt::format("The {} over {}.", landscapes.size() > 1 ? "cost" : first.quantity,
                             list_in_words(first.names)),
      .note = first.others};
  for (const Landscape& land : landscapes) {
    figure.panels.push_back(land.names.size() == 1 ? landscape_curve(land)
                                                   : landscape_map(land, kind, levels));
    if (landscapes.size() > 1) figure.panels.back().title = land.quantity;
  }
  const double aspect = figure.panels[0].aspect;
  if (first.names.size() == 1) figure.height = 4;
  if (aspect > 0)
    figure.height =
        1.05 + 4.7 * std::min(aspect, 1.0) + 0.06 * static_cast<double>(first.paths.size());
  arrange(figure, 4.9, 3.5);
  return figure;
}

}  // namespace
}  // namespace picture

ContourLevels levels_named(std::string_view text) {
  if (text.empty() || text == "auto") return {};
  if (text == "linear") return {ContourLevels::linear};
  if (text == "log") return {ContourLevels::log};
  ContourLevels levels;
  for (const std::string& part : split(text, ',')) {
    const std::optional<double> level = to_number(part);
    if (!level || !std::isfinite(*level))
      fail("levels are auto, linear, log, or numbers such as 1,10,100, but not '{}'", text);
    levels.listed.push_back(*level);
  }
  constexpr std::size_t most = 200;
  if (levels.listed.size() > most)
    fail("at most {} levels are drawn, not {}", most, levels.listed.size());
  return levels;
}

Album album(std::span<const Landscape> landscapes, const ContourLevels& levels) {
  using namespace picture;
  if (landscapes.empty()) fail("there is no landscape to draw");
  const auto entry = [&](std::string name, MapKind kind) {
    return Album::Entry{std::move(name), [=](const FigureOptions&) {
                          return landscape_figure(landscapes, kind, levels);
                        }};
  };
  const auto page = [landscapes] { return landscape_page(landscapes); };
  if (landscapes[0].names.size() == 1) return {{entry("curve", MapKind::contours)}, page};
  return {{entry("contours", MapKind::contours), entry("surface", MapKind::surface),
           entry("gradient", MapKind::gradient)},
          page};
}

}  // namespace talweg
