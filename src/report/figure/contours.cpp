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
class ContourTracer {
 public:
  ContourTracer(const Surface& surface, double level)
      : surface_(surface), level_(level), stride_(surface.axes[1].size()) {
    for (std::size_t i = 0; i + 1 < surface.axes[0].size(); ++i) {
      for (std::size_t j = 0; j + 1 < stride_; ++j) cross_cell(i * stride_ + j);
    }
  }

  Series lines() {
    // An open line is followed from its start, which no piece leads to.
    std::set<std::size_t> open;
    for (const auto& [from, to] : next_) open.insert(from);
    for (const auto& [from, to] : next_) open.erase(to);
    Series series;
    for (const std::size_t edge : open) follow(edge, series);
    while (!next_.empty()) follow(next_.begin()->first, series);
    return series;
  }

 private:
  // Going round a cell, a line enters where the surface rises through the level and leaves where it
  // falls. The neighbour goes along the shared edge the other way, so the pieces join head to tail.
  void cross_cell(std::size_t point) {
    const std::array corners = {point, point + stride_, point + stride_ + 1, point + 1};
    const std::array edges = {2 * point, 2 * (point + stride_) + 1, 2 * (point + 1), 2 * point + 1};
    std::array<bool, 4> high = {};
    double middle = 0;
    for (std::size_t k = 0; k < 4; ++k) {
      high[k] = surface_.values[corners[k]] > level_;
      middle += surface_.values[corners[k]] / 4;
    }
    if (!std::isfinite(middle)) return;
    // At a saddle, the middle decides which corners are cut off.
    const std::size_t turn = middle > level_ ? 3 : 1;
    for (std::size_t k = 0; k < 4; ++k) {
      if (high[k] || !high[(k + 1) % 4]) continue;
      std::size_t exit = k;
      while (!high[exit] || high[(exit + 1) % 4]) exit = (exit + turn) % 4;
      next_[edges[k]] = edges[exit];
    }
  }

  void follow(std::size_t edge, Series& series) {
    add_crossing(edge, series);
    for (auto step = next_.find(edge); step != next_.end(); step = next_.find(edge)) {
      edge = step->second;
      next_.erase(step);
      add_crossing(edge, series);
    }
    series.x.push_back(unknown);
    series.y.push_back(unknown);
  }

  void add_crossing(std::size_t edge, Series& series) const {
    const std::size_t from = edge / 2;
    const std::size_t to = from + (edge % 2 == 0 ? stride_ : 1);
    const double share =
        (level_ - surface_.values[from]) / (surface_.values[to] - surface_.values[from]);
    const auto& axes = surface_.axes;
    series.x.push_back(std::lerp(axes[0][from / stride_], axes[0][to / stride_], share));
    series.y.push_back(std::lerp(axes[1][from % stride_], axes[1][to % stride_], share));
  }

  const Surface& surface_;
  double level_;
  std::size_t stride_;
  std::map<std::size_t, std::size_t> next_;
};

}  // namespace

Series contour(const Surface& surface, double level) {
  return ContourTracer(surface, level).lines();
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
  const std::vector<double> multiples = decades < 2.5 ? std::vector<double>{1, 1.5, 2, 3, 5, 7}
                                        : decades < 5 ? std::vector<double>{1, 2, 5}
                                        : decades < 8 ? std::vector<double>{1, 3}
                                                      : std::vector<double>{1};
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
