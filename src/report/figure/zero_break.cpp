// The break in a logarithmic axis that keeps x = 0.
#include "report/figure/zero_break.hpp"

#include <algorithm>
#include <cmath>

#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"
#include "report/figure/thinning.hpp"
#include "report/landscape/survey.hpp"

namespace talweg::picture {
namespace {

// As shares of the axis's positive part: how far left of it the zero stands, and half the length of
// a line there.
constexpr double zero_gap = 0.14;
constexpr double zero_reach = 0.035;

void move_to(double zero, double reach, Series& series) {
  if (series.mark != Mark::line && series.mark != Mark::band) {
    std::ranges::replace(series.x, 0.0, zero);
    return;
  }
  if (series.x.empty() || series.x[0] != 0) return;
  std::vector<std::size_t> kept = {0, 0, 0};
  for (std::size_t k = 0; k < series.x.size(); ++k) {
    if (series.x[k] != 0) kept.push_back(k);
  }
  series = part_of(series, kept);
  series.x[0] = zero / reach;
  series.x[1] = series.x[2] = zero * reach;
  series.y[2] = unknown;
}

}  // namespace

std::optional<ZeroBreak> move_zeros(std::span<Panel> place) {
  const Panel& first = place[0];
  if (!first.x.log || first.grid || first.z || !first.x.ticks.empty()) return {};
  Interval all = {infinity, -infinity};
  Interval positive = all;
  for (const Series& series : first.series) {
    if (series.mark != Mark::points) continue;
    all = survey::hull(all, extent_of(series.x, false));
    positive = survey::hull(positive, extent_of(series.x, true));
  }
  if (all.lower != 0 || !(positive.lower < positive.upper)) return {};
  const double span = std::log(positive.upper) - std::log(positive.lower);
  const double zero = positive.lower * std::exp(-zero_gap * span);
  for (Panel& panel : place) {
    for (Series& series : panel.series) move_to(zero, std::exp(zero_reach * span), series);
  }
  return ZeroBreak{zero, std::sqrt(zero) * std::sqrt(positive.lower)};
}

void mark_break(ZeroBreak at, double length, Panel& panel) {
  Axis positive = panel.x;
  positive.limits.lower = at.divider;
  Marking marks = marking(positive, length * (1 - zero_gap), true);
  panel.x.label = std::move(marks.label);
  panel.x.ticks = std::move(marks.ticks);
  panel.x.ticks.insert(panel.x.ticks.begin(), {at.zero, "0"});
  panel.series.push_back({.style = {.color = grey, .width = 0.8, .dash = Dash::dashed},
                          .x = {at.divider, at.divider},
                          .y = {panel.y.limits.lower, panel.y.limits.upper},
                          .framed = false});
}

}  // namespace talweg::picture
