// The last steps that every figure takes: options, limits, thinning and line breaks.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/thinning.hpp"
#include "report/figure/zero_break.hpp"
#include "report/landscape/survey.hpp"

namespace talweg {
namespace picture {
namespace {

using survey::hull;
using Coordinates = std::vector<double> Series::*;

// In points: about what the texts around a box take, and the longest texts of a tick and a legend.
constexpr double side_room = 70;
constexpr double end_room = 40;
constexpr double text_margins = 16;
constexpr double longest_tick = 100;
constexpr double longest_entry = 220;

// The share of an axis that is left clear at each end. A short one needs more, for its markers.
double margin_of(const Panel& panel) { return panel.weight < 1 ? 0.1 : 0.04; }

// Gives a single value, or a range lost in rounding, some width.
Interval opened(Interval range, bool log) {
  if (range.lower > range.upper) return {1, 10};
  const double size = std::max(-range.lower, range.upper);
  if (range.upper - range.lower > std::max(1e-14 * size, 1e-300)) return range;
  if (log) return {range.lower / 2, range.upper * 2};
  const double half = size > 1e-290 ? size / 20 : 1;
  return {range.lower - half, range.upper + half};
}

// The places that an axis should cover for a series that is not framed, where the framed ones lie
// from 0 to 1. Part of a line is worth showing. A point that is out of reach needs only a gap, so
// that on the edge it stands apart from the rest.
Interval wanted_for(const Series& series, Coordinates list, const Scale& scale, bool log) {
  const double reach = log ? 0.15 : 0.4;
  Interval wanted = {0, 1};
  for (const double value : series.*list) {
    double place = scale.place(value);
    if (!std::isfinite(place)) continue;
    if (series.mark != Mark::points) {
      place = std::clamp(place, -reach, 1 + reach);
    } else if (std::abs(place - 0.5) > 2) {
      place = std::clamp(place, -0.2, 1.2);
    }
    wanted = hull(wanted, {place, place});
  }
  return wanted;
}

void set_limits(Axis& axis, std::span<const Panel> panels,
                std::initializer_list<Coordinates> lists) {
  std::vector<std::pair<const Series*, Coordinates>> loose;
  Interval framed = {infinity, -infinity};
  for (const Panel& panel : panels) {
    for (const Series& series : panel.series) {
      for (const Coordinates list : lists) {
        if (series.framed || (series.mark == Mark::points && list == &Series::x)) {
          framed = hull(framed, extent_of(series.*list, axis.log));
        } else {
          loose.emplace_back(&series, list);
        }
      }
    }
  }
  if (framed.lower > framed.upper) {
    for (const auto& [series, list] : loose)
      framed = hull(framed, extent_of(series->*list, axis.log));
  }
  const Scale scale({.limits = opened(framed, axis.log), .log = axis.log});
  Interval wanted = {0, 1};
  for (const auto& [series, list] : loose)
    wanted = hull(wanted, wanted_for(*series, list, scale, axis.log));
  const double margin = panels.empty() ? 0 : margin_of(panels[0]) * (wanted.upper - wanted.lower);
  const auto end = [&](double given, double place) {
    if (std::isfinite(given) && (given > 0 || !axis.log)) return given;
    return std::clamp(scale.value(place), axis.log ? 1e-307 : -1.7e308, 1.7e308);
  };
  axis.limits = {end(axis.limits.lower, wanted.lower - margin),
                 end(axis.limits.upper, wanted.upper + margin)};
  if (axis.limits.lower == axis.limits.upper) axis.limits = opened(axis.limits, axis.log);
}

// Moves the points that lie above or below the panel to series of their own, on its edge.
void mark_off_scale(Panel& panel) {
  const Scale scale(panel.y);
  const double inset = margin_of(panel) / 2;
  for (std::size_t index = 0, count = panel.series.size(); index < count; ++index) {
    Series& series = panel.series[index];
    if (series.mark != Mark::points || series.framed) continue;
    Series outside = {Mark::points,
                      series.label + (series.label.empty() ? "" : " ") + "off the scale",
                      {.color = series.style.color, .marker = Marker::diamond, .size = 6}};
    std::vector<std::size_t> kept;
    for (std::size_t k = 0; k < series.x.size(); ++k) {
      const double place = scale.place(series.y[k]);
      if (std::isfinite(place) && (place < 0 || place > 1)) {
        outside.x.push_back(series.x[k]);
        outside.y.push_back(scale.value(std::clamp(place, inset, 1 - inset)));
      } else {
        kept.push_back(k);
      }
    }
    series = part_of(series, kept);
    panel.series.push_back(std::move(outside));
  }
}

// Sets the limits that a panel and those attached to it lack.
void frame(std::span<Panel> place) {
  set_limits(place[0].x, place, {&Series::x});
  for (Panel& panel : place) {
    panel.x.limits = place[0].x.limits;
    panel.x.log = place[0].x.log;
    set_limits(panel.y, {&panel, 1}, {&Series::y, &Series::y_end});
    if (panel.z) set_limits(*panel.z, {&panel, 1}, {&Series::z});
    if (panel.grid) set_limits(panel.grid->scale, {}, {});
    if (!panel.grid && !panel.z) mark_off_scale(panel);
  }
}

void check_lengths(const Panel& panel) {
  for (const Series& series : panel.series) {
    const std::size_t count = series.x.size();
    const bool has_end = series.mark != Mark::line && series.mark != Mark::points;
    if (series.y.size() != count || series.y_end.size() != (has_end ? count : 0) ||
        series.x_end.size() != (series.mark == Mark::arrows ? count : 0) ||
        series.z.size() != (panel.z ? count : 0))
      fail("the coordinates of the series '{}' differ in length", series.label);
  }
  if (!panel.grid) return;
  const Grid& grid = *panel.grid;
  if (grid.values.empty() || grid.values.size() != grid.x.size() * grid.y.size() ||
      grid.heights.size() != (panel.z ? grid.values.size() : 0) || grid.colors.size() < 2)
    fail("a grid needs a value for each cell, and two or more colours");
}

void apply_options(const FigureOptions& options, Figure& figure) {
  figure.title = options.title.value_or(figure.title);
  figure.width = options.width.value_or(figure.width);
  figure.height = options.height.value_or(figure.height);
  figure.dpi = options.dpi.value_or(figure.dpi);
  if (!(std::min(figure.width, figure.height) >= 2 && std::max(figure.width, figure.height) <= 50))
    fail("a picture's sides must be 2 to 50 inches, not {} by {}", figure.width, figure.height);
  if (!(figure.dpi >= 30 && figure.dpi * std::max(figure.width, figure.height) <= 12000))
    fail("a picture needs 30 dots an inch or more, and at most 12,000 a side, not {} an inch",
         figure.dpi);
  for (Panel& panel : figure.panels) {
    panel.x.label = options.x_label.value_or(panel.x.label);
    if (!panel.attached) panel.y.label = options.y_label.value_or(panel.y.label);
    if (panel.grid && ((options.log_x && !panel.x.log) || (options.log_y && !panel.y.log)))
      fail("this picture's cells are evenly spaced, so it cannot have a logarithmic axis");
    panel.x.log |= options.log_x;
    panel.y.log |= options.log_y && !panel.attached;
  }
}

// Residuals keep their direction.
void reverse_axes(const FigureOptions& options, Panel& panel) {
  if (options.reverse_x) std::swap(panel.x.limits.lower, panel.x.limits.upper);
  if (options.reverse_y && !panel.attached) std::swap(panel.y.limits.lower, panel.y.limits.upper);
}

std::size_t hidden_points(const Panel& panel) {
  std::size_t hidden = 0;
  if (panel.attached || (!panel.x.log && !panel.y.log)) return hidden;
  for (const Series& series : panel.series) {
    if (series.mark != Mark::points) continue;
    for (std::size_t k = 0; k < series.x.size(); ++k)
      hidden += (panel.x.log && series.x[k] <= 0) || (panel.y.log && series.y[k] <= 0) ? 1 : 0;
  }
  return hidden;
}

void thin(Panel& panel) {
  std::vector<Series> kept;
  for (Series& series : panel.series) {
    if (series.x.empty()) continue;
    for (Series& part : thinned(std::move(series), Scale(panel.x), Scale(panel.y))) {
      if (panel.z && part.z.empty()) continue;
      kept.push_back(std::move(part));
    }
  }
  panel.series = std::move(kept);
}

// `width` and `height` are about those of the panel's box.
void fit_texts(Panel& panel, double width, double height) {
  const auto fit_axis = [&](Axis& axis, double length) {
    if (axis.dates) mark_calendar(axis, length);
    // A surface's labels are slanted, so they have one line.
    axis.label = fitted_text(axis.label, label_size,
                             std::max(panel.z ? length * 0.6 : length, 60.0), panel.z ? 1 : 3);
    for (Tick& tick : axis.ticks) tick.text = fitted_text(tick.text, small_size, longest_tick, 1);
  };
  panel.title = fitted_text(panel.title, label_size, width, 2);
  fit_axis(panel.x, width);
  fit_axis(panel.y, height);
  if (panel.z) fit_axis(*panel.z, height);
  if (panel.grid) fit_axis(panel.grid->scale, height);
  for (Series& series : panel.series)
    series.label = fitted_text(series.label, small_size, longest_entry, 1);
  for (Label& label : panel.labels) label.text = legible(label.text);
}

}  // namespace

}  // namespace picture

Figure finished(Figure figure, const FigureOptions& options) {
  using namespace picture;
  if (figure.panels.empty() || figure.columns == 0) fail("a figure needs a panel and a column");
  apply_options(options, figure);
  const std::vector<std::span<const Panel>> places = places_of(figure);
  const auto columns = static_cast<double>(figure.columns);
  const double rows = std::ceil(static_cast<double>(places.size()) / columns);
  const double width = figure.width * points_per_inch;
  const double place_height = (figure.height * points_per_inch - end_room) / rows - end_room;
  std::size_t hidden = 0;
  for (const std::span<const Panel> shown : places) {
    const auto place =
        std::span(figure.panels).subspan(shown.data() - figure.panels.data(), shown.size());
    double weights = 0;
    for (const Panel& panel : place) {
      check_lengths(panel);
      weights += panel.weight;
    }
    const std::optional<ZeroBreak> zero_break = move_zeros(place);
    frame(place);
    for (Panel& panel : place) {
      hidden += hidden_points(panel);
      thin(panel);
      if (zero_break) mark_break(*zero_break, width / columns - side_room, panel);
      reverse_axes(options, panel);
      fit_texts(panel, width / columns - side_room, place_height * panel.weight / weights);
    }
  }
  if (hidden > 0 && figure.note.find("logarithmic") == std::string::npos) {
    add_note(figure,
             fmt::format("A logarithmic axis hides {} at or below 0.", count_of(hidden, "point")));
  }
  figure.title = fitted_text(figure.title, title_size, width - text_margins, 3);
  figure.note = fitted_text(figure.note, small_size, width - text_margins, 3);
  return figure;
}

}  // namespace talweg
