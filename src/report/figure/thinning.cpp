// Long series made short enough to draw quickly.
#include "report/figure/thinning.hpp"

#include <algorithm>
#include <cstdint>
#include <unordered_set>
#include <utility>

#include "core/order.hpp"

namespace talweg::picture {
namespace {

constexpr std::size_t no_point = -1;

std::size_t cell_of(double place, std::size_t cells) {
  const auto count = static_cast<double>(cells);
  return static_cast<std::size_t>(std::clamp(place * count, 0.0, count - 1));
}

// The least and greatest of the values offered.
struct Extremes {
  std::size_t least = no_point;
  std::size_t greatest = no_point;

  [[nodiscard]] bool empty() const { return least == no_point; }
  void offer(std::span<const double> values, std::size_t index) {
    if (empty()) least = greatest = index;
    if (values[index] < values[least]) least = index;
    if (values[index] > values[greatest]) greatest = index;
  }
  void add_to(std::vector<std::size_t>& kept) const {
    if (!empty()) kept.insert(kept.end(), {least, greatest});
  }
};

// Cells are smaller than a marker, so a run of occupied ones looks like one stroke.
std::vector<Series> thinned_cloud(const Series& series, const Scale& across, const Scale& up) {
  constexpr std::size_t strips = 480;
  constexpr std::size_t levels = 200;
  std::vector<Extremes> cells(strips * levels);
  Extremes sides;
  for (std::size_t index = 0; index < series.x.size(); ++index) {
    const double x = across.place(series.x[index]);
    const double y = up.place(series.y[index]);
    if (!std::isfinite(x + y)) continue;
    cells[cell_of(x, strips) * levels + cell_of(y, levels)].offer(series.y, index);
    sides.offer(series.x, index);
  }
  Series strokes = {.style = {.color = series.style.color, .width = series.style.size * 0.8}};
  std::vector<std::size_t> kept;
  sides.add_to(kept);
  for (std::size_t first = 0, end = 1; first < cells.size(); first = end++) {
    if (cells[first].empty()) continue;
    Extremes run = cells[first];
    for (; end % levels != 0 && !cells[end].empty(); ++end) {
      run.offer(series.y, cells[end].least);
      run.offer(series.y, cells[end].greatest);
    }
    run.add_to(kept);
    if (end - first == 1) continue;
    const double x = across.value((std::floor(static_cast<double>(first) / levels) + 0.5) / strips);
    strokes.x.insert(strokes.x.end(), {x, x, unknown});
    strokes.y.insert(strokes.y.end(), {series.y[run.least], series.y[run.greatest], unknown});
  }
  return {std::move(strokes), part_of(series, distinct_values(std::move(kept)))};
}

// For a line whose x only rises. Its ends, and the first point of each gap, stay too.
Series thinned_curve(const Series& series, const Scale& across) {
  constexpr std::size_t strips = 1200;
  std::vector<std::size_t> kept = extremes_by_strip(series.x, series.y, across, strips);
  if (!series.y_end.empty()) {
    const auto more = extremes_by_strip(series.x, series.y_end, across, strips);
    kept.insert(kept.end(), more.begin(), more.end());
  }
  kept.insert(kept.end(), {0, series.x.size() - 1});
  std::size_t last_strip = no_point;
  for (std::size_t index = 0; index < series.x.size(); ++index) {
    const double place = across.place(series.x[index]);
    if (std::isfinite(series.y[index]) || !std::isfinite(place)) continue;
    if (std::exchange(last_strip, cell_of(place, strips)) != last_strip) kept.push_back(index);
  }
  return part_of(series, distinct_values(std::move(kept)));
}

// For a line that wanders: a step between two cells is drawn only the first time it is taken.
Series thinned_path(const Series& series, const Scale& across, const Scale& up) {
  constexpr std::size_t side = 1000;
  std::unordered_set<std::uint64_t> drawn;
  std::vector<std::size_t> kept;
  std::size_t from = no_point;
  std::size_t from_cell = 0;
  for (std::size_t index = 0; index < series.x.size(); ++index) {
    const double x = across.place(series.x[index]);
    const double y = up.place(series.y[index]);
    if (!std::isfinite(x + y)) {
      from = no_point;
      continue;
    }
    const std::size_t cell = cell_of(x, side) * side + cell_of(y, side);
    if (from != no_point) {
      const bool last = index + 1 == series.x.size();
      if (cell == from_cell && !last) continue;
      if (drawn.insert(from_cell * side * side + cell).second || last) {
        if (kept.empty() || kept.back() != from) kept.insert(kept.end(), {no_point, from});
        kept.push_back(index);
      }
    }
    from = index;
    from_cell = cell;
  }
  return part_of(series, kept);
}

Series sampled(const Series& series, std::size_t count) {
  std::vector<std::size_t> kept(count);
  for (std::size_t k = 0; k < count; ++k) kept[k] = k * (series.x.size() - 1) / (count - 1);
  return part_of(series, kept);
}

}  // namespace

std::vector<Series> thinned(Series series, const Scale& across, const Scale& up) {
  constexpr std::size_t most_bars = 1000;
  const std::size_t count = series.x.size();
  if (series.mark == Mark::error_bars && count > most_bars) return {sampled(series, most_bars / 5)};
  if (count <= longest_series || series.mark == Mark::arrows) return {std::move(series)};
  if (series.mark == Mark::points) return thinned_cloud(series, across, up);
  const bool rising = std::ranges::adjacent_find(
                          series.x, [](double a, double b) { return !(a <= b); }) == series.x.end();
  if (rising || series.mark == Mark::band) return {thinned_curve(series, across)};
  return {thinned_path(series, across, up)};
}

std::vector<std::size_t> extremes_by_strip(std::span<const double> x, std::span<const double> y,
                                           const Scale& across, std::size_t strips) {
  std::vector<Extremes> found(strips);
  for (std::size_t index = 0; index < x.size(); ++index) {
    const double place = across.place(x[index]);
    if (std::isfinite(place) && std::isfinite(y[index]))
      found[cell_of(place, strips)].offer(y, index);
  }
  std::vector<std::size_t> kept;
  for (const Extremes& strip : found) strip.add_to(kept);
  return distinct_values(std::move(kept));
}

Series part_of(const Series& series, std::span<const std::size_t> indices) {
  Series part = {
      .mark = series.mark, .label = series.label, .style = series.style, .framed = series.framed};
  for (const auto list : {&Series::x, &Series::y, &Series::x_end, &Series::y_end, &Series::z}) {
    if ((series.*list).empty()) continue;
    for (const std::size_t index : indices)
      (part.*list).push_back(index == no_point ? unknown : (series.*list)[index]);
  }
  return part;
}

}  // namespace talweg::picture
