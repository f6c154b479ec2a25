// The range of each axis, from what is drawn along it.
#include "report/figure/frame.hpp"

#include <algorithm>
#include <cmath>

#include "report/figure/scale.hpp"
#include "report/figure/thinning.hpp"

namespace talweg::picture {
namespace {

using Coordinates = std::vector<double> Series::*;

constexpr Interval nothing_yet = {infinity, -infinity};

Interval joined(Interval a, Interval b) {
  return {std::min(a.lower, b.lower), std::max(a.upper, b.upper)};
}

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
    wanted = joined(wanted, {place, place});
  }
  return wanted;
}

void set_limits(Axis& axis, std::span<const Panel> panels,
                std::initializer_list<Coordinates> lists) {
  std::vector<std::pair<const Series*, Coordinates>> loose;
  Interval framed = nothing_yet;
  for (const Panel& panel : panels) {
    for (const Series& series : panel.series) {
      for (const Coordinates list : lists) {
        if (series.framed || (series.mark == Mark::points && list == &Series::x)) {
          framed = joined(framed, extent_of(series.*list, axis.log));
        } else {
          loose.emplace_back(&series, list);
        }
      }
    }
  }
  if (framed.lower > framed.upper) {
    for (const auto& [series, list] : loose)
      framed = joined(framed, extent_of(series->*list, axis.log));
  }
  const Scale scale({.limits = opened(framed, axis.log), .log = axis.log});
  Interval wanted = {0, 1};
  for (const auto& [series, list] : loose)
    wanted = joined(wanted, wanted_for(*series, list, scale, axis.log));
  // A short axis needs a greater share, for its markers to clear the box.
  const double margin =
      (!panels.empty() && panels[0].weight < 1 ? 0.1 : 0.04) * (wanted.upper - wanted.lower);
  const auto end = [&](double given, double place) {
    if (std::isfinite(given) && (given > 0 || !axis.log)) return given;
    return std::clamp(scale.value(place), axis.log ? 1e-307 : -1.7e308, 1.7e308);
  };
  axis.limits = {end(axis.limits.lower, wanted.lower - margin),
                 end(axis.limits.upper, wanted.upper + margin)};
  if (axis.limits.lower == axis.limits.upper) axis.limits = opened(axis.limits, axis.log);
}

// Takes the points that lie above or below the panel out of a series, and puts them on its edge.
Series strays_from(Series& series, const Panel& panel) {
  Series strays = {Mark::points,
                   series.label + (series.label.empty() ? "" : " ") + "off the scale",
                   {.color = series.style.color, .marker = Marker::diamond, .size = 6}};
  const Scale scale(panel.y);
  const double inset = panel.weight < 1 ? 0.06 : 0.02;
  std::vector<std::size_t> kept;
  for (std::size_t k = 0; k < series.x.size(); ++k) {
    const double place = scale.place(series.y[k]);
    if (std::isfinite(place) && (place < 0 || place > 1)) {
      strays.x.push_back(series.x[k]);
      strays.y.push_back(scale.value(std::clamp(place, inset, 1 - inset)));
    } else {
      kept.push_back(k);
    }
  }
  series = picked(series, kept);
  return strays;
}

void pin_strays(Panel& panel) {
  for (std::size_t k = 0, count = panel.series.size(); k < count; ++k) {
    if (panel.series[k].mark == Mark::points && !panel.series[k].framed)
      panel.series.push_back(strays_from(panel.series[k], panel));
  }
}

}  // namespace

Interval extent_of(std::span<const double> values, bool log) {
  Interval extent = nothing_yet;
  for (const double value : values) {
    if (value > (log ? 0 : -infinity) && value < infinity) extent = joined(extent, {value, value});
  }
  return extent;
}

double quantile_of(std::vector<double> values, double share) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return unknown;
  const auto nth = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, nth);
  return *nth;
}

void frame(std::span<Panel> place) {
  set_limits(place[0].x, place, {&Series::x});
  for (Panel& panel : place) {
    panel.x.limits = place[0].x.limits;
    panel.x.log = place[0].x.log;
    set_limits(panel.y, {&panel, 1}, {&Series::y, &Series::y_end});
    if (panel.z) set_limits(*panel.z, {&panel, 1}, {&Series::z});
    if (panel.grid) set_limits(panel.grid->scale, {}, {});
    if (!panel.grid && !panel.z) pin_strays(panel);
  }
}

}  // namespace talweg::picture
