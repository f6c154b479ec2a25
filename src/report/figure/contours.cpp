// Contour lines by marching squares, and the levels at which to draw them.
#include "report/figure/contours.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "report/figure/scale.hpp"

namespace talweg::picture {
namespace {

// An edge of the grid is numbered by the point that it starts from: twice that point's index if it
// runs along the first axis, and one more if along the second.
using NextEdges = std::map<std::size_t, std::size_t>;

// Going round a cell, a line enters where the surface rises through the level and leaves where it
// falls. The neighbour goes along the shared edge the other way, so the pieces join head to tail.
void cross_cell(const Surface& surface, double level, std::size_t point, NextEdges& next) {
  const std::size_t stride = surface.axes[1].size();
  const std::array corners = {point, point + stride, point + stride + 1, point + 1};
  const std::array edges = {2 * point, 2 * (point + stride) + 1, 2 * (point + 1), 2 * point + 1};
  const auto high = [&](std::size_t k) { return surface.values[corners[k % 4]] > level; };
  double middle = 0;
  for (const std::size_t corner : corners) middle += surface.values[corner] / 4;
  for (std::size_t k = 0; k < 4 && std::isfinite(middle); ++k) {
    if (high(k) || !high(k + 1)) continue;
    // At a saddle, the middle decides which corners are cut off.
    std::size_t exit = k;
    while (!high(exit) || high(exit + 1)) exit += middle > level ? 3 : 1;
    next[edges[k]] = edges[exit % 4];
  }
}

}  // namespace

Series contour(const Surface& surface, double level) {
  const auto& axes = surface.axes;
  const std::size_t stride = axes[1].size();
  NextEdges next;
  for (std::size_t i = 0; i + 1 < axes[0].size(); ++i) {
    for (std::size_t j = 0; j + 1 < stride; ++j) cross_cell(surface, level, i * stride + j, next);
  }
  Series lines;
  const auto add_crossing = [&](std::size_t edge) {
    const std::size_t from = edge / 2;
    const std::size_t to = from + (edge % 2 == 0 ? stride : 1);
    const double share =
        (level - surface.values[from]) / (surface.values[to] - surface.values[from]);
    lines.x.push_back(std::lerp(axes[0][from / stride], axes[0][to / stride], share));
    lines.y.push_back(std::lerp(axes[1][from % stride], axes[1][to % stride], share));
  };
  const auto follow = [&](std::size_t edge) {
    for (add_crossing(edge); next.contains(edge); add_crossing(edge))
      edge = next.extract(edge).mapped();
    lines.x.push_back(unknown);
    lines.y.push_back(unknown);
  };
  // An open line is followed from its start, which no piece leads to.
  std::set<std::size_t> open;
  for (const auto& [from, to] : next) open.insert(from);
  for (const auto& [from, to] : next) open.erase(to);
  for (const std::size_t edge : open) follow(edge);
  while (!next.empty()) follow(next.begin()->first);
  return lines;
}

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

}  // namespace talweg::picture
