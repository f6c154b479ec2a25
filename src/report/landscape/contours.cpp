// Contour lines by marching squares.
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "report/landscape/survey.hpp"

namespace talweg::survey {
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

picture::Series contour(const Surface& surface, double level) {
  const auto& axes = surface.axes;
  const std::size_t stride = axes[1].size();
  NextEdges next;
  for (std::size_t i = 0; i + 1 < axes[0].size(); ++i) {
    const double* const values = &surface.values[i * stride];
    const auto highs = [&](std::size_t j) {
      return int{values[j] > level} + int{values[stride + j] > level};
    };
    for (std::size_t j = 0; j + 1 < stride; ++j) {
      if ((highs(j) + highs(j + 1)) % 4 != 0) cross_cell(surface, level, i * stride + j, next);
    }
  }
  picture::Series lines;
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

}  // namespace talweg::survey
