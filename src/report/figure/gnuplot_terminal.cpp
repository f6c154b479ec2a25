// The gnuplot script for a picture made of characters. Panels follow one another down the screen.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/figure/gnuplot.hpp"
#include "report/figure/lettering.hpp"

namespace talweg::picture {
namespace {

constexpr int screen_columns = 80;
constexpr int plot_columns = 66;
constexpr std::string_view shades = " .:-=+*#%@";

class TerminalScript {
 public:
  explicit TerminalScript(const Figure& figure) : figure_(figure) {}

  std::string text() && {
    script_ =
        "set encoding utf8\nset print '-'\nunset key\nset xrange [0:1]\nset yrange [0:1]\n"
        "set lmargin 10\nset rmargin 3\nset tmargin 0\nset bmargin 1\n";
    print(figure_.title);
    for (const Panel& panel : figure_.panels)
      draw(panel, &panel == &figure_.panels.back() || !(&panel + 1)->attached);
    print(legend_);
    print(figure_.note);
    return std::move(script_);
  }

 private:
  void print(const std::string& text) {
    if (!text.empty()) script_ += fmt::format("print {}\n", gnuplot_string(text));
  }

  // Each label has its own character.
  char symbol_for(const Series& series) {
    const bool points = series.mark == Mark::points;
    if (series.label.empty())
      return points ? (series.style.marker == Marker::cross ? 'x' : 'o') : '.';
    const auto [entry, added] = symbols_.try_emplace(series.label);
    if (!added) return entry->second;
    const std::string_view choices = points ? "oXOS@" : "*:~=#%&123456789";
    entry->second = choices[(points ? point_kinds_ : line_kinds_)++ % choices.size()];
    const std::size_t used = legend_.size() - (legend_.rfind('\n') + 1);
    if (used > 0) legend_ += used + series.label.size() + 6 > screen_columns ? "\n" : "    ";
    legend_ += fmt::format("{} {}", entry->second, series.label);
    return entry->second;
  }

  // A line is set as points, one to a character, since gnuplot cannot choose a line's character.
  static std::string dotted(std::span<const Place> places, int rows) {
    std::string dots;
    Place last = {unknown};
    for (const Place& at : places) {
      const double length =
          std::max(std::abs(at[0] - last[0]) * plot_columns, std::abs(at[1] - last[1]) * rows);
      for (int k = 1; k < length; ++k)
        dots += fmt::format("{:.4f} {:.4f}\n", std::lerp(last[0], at[0], k / length),
                            std::lerp(last[1], at[1], k / length));
      if (!std::isnan(at[0])) dots += fmt::format("{:.5f} {:.5f}\n", at[0], at[1]);
      last = at;
    }
    return dots;
  }

  static std::string points_of(char symbol) {
    return "with points pt " + gnuplot_string({&symbol, 1});
  }

  void add_shades(const Panel& panel, int rows, PlotCommand& plot) {
    const Grid& grid = *panel.grid;
    const auto cell = [](const Axis& axis, const std::vector<double>& centres, double place) {
      const auto distance = [&](double centre) {
        return std::abs(Scale(axis).place(centre) - place);
      };
      return static_cast<std::size_t>(std::ranges::min_element(centres, {}, distance) -
                                      centres.begin());
    };
    std::vector<std::string> data(shades.size());
    for (int row = 0; row < 2 * rows; ++row) {
      const double y = (row + 0.5) / rows / 2;
      const std::size_t first = cell(panel.y, grid.y, y) * grid.x.size();
      for (int column = 0; column < 2 * plot_columns; ++column) {
        const double x = (column + 0.5) / plot_columns / 2;
        const double shade = Scale(grid.scale).place(grid.values[first + cell(panel.x, grid.x, x)]);
        if (!std::isfinite(shade)) continue;
        data[1 + static_cast<std::size_t>(std::clamp(shade, 0.0, 0.999) * (shades.size() - 1))] +=
            fmt::format("{:.4f} {:.4f}\n", x, y);
      }
    }
    for (std::size_t k = 1; k < shades.size(); ++k) plot.add(points_of(shades[k]), data[k]);
    print(fmt::format("{} {} {}", number_text(grid.scale.limits.lower), shades.substr(1),
                      number_text(grid.scale.limits.upper)));
  }

  // Characters have room for only a few contours, which are the lines without a label.
  static void thin_contours(Panel& panel) {
    const auto is_contour = [](const Series& series) {
      return series.mark == Mark::line && series.label.empty();
    };
    const auto stride = (std::ranges::count_if(panel.series, is_contour) + 3) / 4;
    std::ptrdiff_t seen = 0;
    for (Series& series : panel.series) {
      if (is_contour(series) && seen++ % stride != stride / 2) series.x.clear();
    }
  }

  void draw(Panel panel, bool lowest) {
    panel.z.reset();
    if (panel.grid) thin_contours(panel);
    const int rows = panel.weight < 1 ? 9 : figure_.panels.size() > 2 ? 15 : 23;
    const Marking across = marking(panel.x, plot_columns * 5.5, true);
    const Marking up = marking(panel.y, rows * 8, false);
    print(panel.title);
    print(up.label);
    script_ += fmt::format("set terminal dumb nofeed noenhanced size {},{}\nunset label\n",
                           screen_columns, rows);
    script_ += fmt::format("set xtics scale 0 nomirror {}\nset ytics scale 0 nomirror {}\n",
                           tick_list(across, panel.x, true), tick_list(up, panel.y, true));
    for (const Label& label : panel.labels) {
      script_ +=
          fmt::format("set label {} at {:.4f},{:.4f} center front\n", gnuplot_string(label.text),
                      Scale(panel.x).place(label.x), Scale(panel.y).place(label.y));
    }
    PlotCommand plot;
    if (panel.grid && !panel.grid->smooth && panel.labels.empty()) add_shades(panel, rows, plot);
    // Solid lines get the boldest characters. Lines go beneath points, and contours beneath both.
    for (const bool solid : {true, false}) {
      for (const Series& series : panel.series) {
        const bool drawn = series.mark == Mark::line || series.mark == Mark::points;
        if (drawn && (series.style.dash == Dash::solid) == solid) symbol_for(series);
      }
    }
    for (const bool labelled : {false, true}) {
      for (const Series& series : panel.series) {
        if (series.mark != Mark::line || series.label.empty() == labelled) continue;
        plot.add(points_of(symbol_for(series)), dotted(visible_places(series, panel), rows));
      }
    }
    for (const Series& series : panel.series) {
      if (series.mark == Mark::points)
        plot.add(points_of(symbol_for(series)), series_data(series, panel));
    }
    script_ += plot.text("plot") + "print ''\n";
    if (lowest) print(fmt::format("{:^{}}\n", across.label, screen_columns + 6));
  }

  const Figure& figure_;
  std::map<std::string, char> symbols_;
  std::size_t point_kinds_ = 0;
  std::size_t line_kinds_ = 0;
  std::string legend_;
  std::string script_;
};

}  // namespace

std::string terminal_script(const Figure& figure) { return TerminalScript(figure).text(); }

}  // namespace talweg::picture
