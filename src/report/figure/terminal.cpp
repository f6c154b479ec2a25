// A picture made of characters. Panels follow one another down the screen.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "report/figure/render.hpp"
#include "report/text.hpp"

namespace talweg::picture {
namespace {

constexpr int screen_columns = 80;
constexpr int least_margin = 9;
// The points that a character stands for, in choosing ticks.
constexpr double character_width = 5.5;
constexpr double character_height = 8;
constexpr std::string_view shades = ".:-=+*#%@";

// Rows of characters that span a panel, from the bottom up.
struct Canvas {
  Canvas(int width, int height)
      : columns(width), rows(height), cells(height, std::vector<std::string>(width, " ")) {}

  static int index(double place, int count) {
    return static_cast<int>(std::clamp(place * count, 0.0, count - 1.0));
  }

  void mark(double x, double y, char symbol) {
    std::string& cell = cells[index(y, rows)][index(x, columns)];
    if (cell.size() == 1) cell = symbol;
  }

  // Centred, if there is room. The first cell that it covers holds all of it.
  void write(double x, double y, const std::string& text) {
    const auto width = static_cast<int>(report::width_of(text));
    if (width == 0 || width > columns || !std::isfinite(x + y)) return;
    const int first = std::clamp(index(x, columns) - width / 2, 0, columns - width);
    const auto covered = std::span(cells[index(y, rows)]).subspan(first, width);
    if (std::ranges::count(covered, " ") < width) return;
    std::ranges::fill(covered, "");
    covered[0] = printable(text);
  }

  void draw(const Series& series, const Panel& panel, char symbol) {
    Place last = {unknown};
    for (const Place& at : visible_places(series, panel)) {
      const double length =
          std::max(std::abs(at[0] - last[0]) * columns, std::abs(at[1] - last[1]) * rows);
      for (int k = 1; series.mark == Mark::line && k < length; ++k)
        mark(std::lerp(last[0], at[0], k / length), std::lerp(last[1], at[1], k / length), symbol);
      if (!std::isnan(at[0])) mark(at[0], at[1], symbol);
      last = at;
    }
  }

  void shade(const Panel& panel) {
    const Grid& grid = *panel.grid;
    const auto nearest = [](const Axis& axis, const std::vector<double>& centres, double place) {
      const auto distance = [&](double at) { return std::abs(Scale(axis).place(at) - place); };
      return std::ranges::min_element(centres, {}, distance) - centres.begin();
    };
    for (int row = 0; row < rows; ++row) {
      const std::size_t first = nearest(panel.y, grid.y, (row + 0.5) / rows) * grid.x.size();
      for (int column = 0; column < columns; ++column) {
        const double value =
            grid.values[first + nearest(panel.x, grid.x, (column + 0.5) / columns)];
        const double place = Scale(grid.scale).place(value);
        if (std::isfinite(place)) cells[row][column] = shades[index(place, shades.size())];
      }
    }
  }

  int columns;
  int rows;
  std::vector<std::vector<std::string>> cells;
};

// Gives each label its own character.
class Legend {
 public:
  char symbol_for(const Series& series) {
    const bool points = series.mark == Mark::points;
    if (series.label.empty())
      return points ? (series.style.marker == Marker::cross ? 'x' : 'o') : '.';
    const auto [entry, added] = symbols_.try_emplace(series.label);
    if (!added) return entry->second;
    const std::string_view choices = points ? "oXOS@" : "*:~=#%&123456789";
    entry->second = choices[(points ? point_kinds_ : line_kinds_)++ % choices.size()];
    const std::size_t used = text.size() - (text.rfind('\n') + 1);
    if (used > 0) text += used + series.label.size() + 6 > screen_columns ? "\n" : "    ";
    text += fmt::format("{} {}", entry->second, series.label);
    return entry->second;
  }

  std::string text;

 private:
  std::map<std::string, char> symbols_;
  std::size_t point_kinds_ = 0;
  std::size_t line_kinds_ = 0;
};

std::string line_of(const std::string& text) { return text.empty() ? text : text + '\n'; }

// Lines with no label, such as contours, go beneath other lines, and points above all.
void draw_series(Panel panel, Legend& legend, Canvas& canvas) {
  constexpr std::ptrdiff_t most_contours = 4;
  panel.z.reset();
  std::erase_if(panel.series, [](const Series& series) { return series.mark > Mark::points; });
  // Solid lines get the boldest characters.
  for (const Series& series : panel.series) {
    if (series.style.dash == Dash::solid) legend.symbol_for(series);
  }
  const auto layer = [](const Series& series) {
    return series.mark == Mark::points ? 2 : series.label.empty() ? 0 : 1;
  };
  std::ranges::stable_sort(panel.series, {}, layer);
  const auto stride = (std::ranges::count(panel.series, 0, layer) - 1) / most_contours + 1;
  std::ptrdiff_t contours = 0;
  for (const Series& series : panel.series) {
    if (!panel.grid || layer(series) > 0 || contours++ % stride == stride / 2)
      canvas.draw(series, panel, legend.symbol_for(series));
  }
}

std::string panel_text(const Panel& panel, int rows, bool lowest, Legend& legend) {
  const Marking up = marking(panel.y, rows * character_height, false);
  std::vector<std::string> names(rows);
  int margin = least_margin;
  for (const Tick& tick : up.ticks) {
    const double place = Scale(panel.y).place(tick.at);
    if (!tick.text.empty() && std::isfinite(place)) names[Canvas::index(place, rows)] = tick.text;
    margin = std::max(margin, static_cast<int>(report::width_of(tick.text)));
  }
  Canvas canvas(screen_columns - margin - 4, rows);
  std::string text = line_of(panel.title) + line_of(up.label);
  if (panel.grid && panel.z) {
    canvas.shade(panel);
  } else if (panel.grid && !panel.grid->smooth && panel.labels.empty()) {
    canvas.shade(panel);
    const auto [lower, upper] = panel.grid->scale.limits;
    text += fmt::format("{} {} {}\n", number_text(lower), shades, number_text(upper));
  }
  for (const Label& label : panel.labels)
    canvas.write(Scale(panel.x).place(label.x), Scale(panel.y).place(label.y), label.text);
  draw_series(panel, legend, canvas);
  const std::string border = fmt::format("{:{}} +{:-<{}}+\n", "", margin, "", canvas.columns);
  text += border;
  for (int row = rows; row-- > 0;)
    text += fmt::format("{:>{}} |{}|\n", names[row], margin, fmt::join(canvas.cells[row], ""));
  const Marking across = marking(panel.x, canvas.columns * character_width, true);
  Canvas ticks(canvas.columns, 1);
  for (const Tick& tick : across.ticks) ticks.write(Scale(panel.x).place(tick.at), 0, tick.text);
  text += fmt::format("{}{:{}}  {}\n", border, "", margin, fmt::join(ticks.cells[0], ""));
  return lowest ? text + fmt::format("{:^{}}\n\n", across.label, screen_columns + margin - 2)
                : text;
}

}  // namespace

std::string terminal_text(const Figure& figure) {
  Legend legend;
  std::string text = line_of(figure.title);
  for (const Panel& panel : figure.panels) {
    const int rows = panel.weight < 1 ? 7 : figure.panels.size() > 2 ? 13 : 21;
    text +=
        panel_text(panel, rows, &panel == &figure.panels.back() || !(&panel + 1)->attached, legend);
  }
  return text + line_of(legend.text) + line_of(figure.note);
}

}  // namespace talweg::picture
