// The gnuplot script for a PNG, an SVG or a PDF.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "report/figure/gnuplot.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/palette.hpp"

namespace talweg::picture {
namespace {

// A terminal, and how many of its own units make a point.
struct Device {
  std::string terminal;
  double font;
  double line;
  double marker;
  /// Of a dash pattern, in one width of its line.
  double dash;
  bool svg = false;
};

Device device_for(const Figure& figure, ImageFormat format) {
  if (format == ImageFormat::pdf) {
    return {fmt::format("pdfcairo size {}in,{}in fontscale 0.5", figure.width, figure.height), 1.5,
            2, 1.0 / 6, 4};
  }
  const double dpi = format == ImageFormat::svg ? 96 : figure.dpi;
  const double scale = dpi / points_per_inch;
  const std::string size =
      fmt::format("size {:.0f},{:.0f}", figure.width * dpi, figure.height * dpi);
  if (format == ImageFormat::svg) return {"svg " + size, scale, scale, scale / 9, 2, true};
  return {"pngcairo " + size, scale * 0.75, scale, scale / 6, 4};
}

std::string color_of(Color color) { return fmt::format("rgb '#{:06x}'", color); }

// A cell's place on the colour bar, or NaN.
double shade_of(const Grid& grid, std::size_t cell) {
  const double shade = Scale(grid.scale).place(grid.values[cell]);
  return std::isfinite(shade) ? std::clamp(shade, 0.0, 1.0) : unknown;
}

// A line for each cell: its place, its height if it is part of a surface, and its shade.
std::string cells_data(const Panel& panel) {
  const Grid& grid = *panel.grid;
  std::string data;
  for (std::size_t cell = 0; cell < grid.values.size(); ++cell) {
    const std::size_t column = cell % grid.x.size();
    const double x = Scale(panel.x).place(grid.x[column]);
    const double y = Scale(panel.y).place(grid.y[cell / grid.x.size()]);
    const double shade = shade_of(grid, cell);
    if (panel.z) {
      const double height = Scale(*panel.z).place(grid.heights[cell]);
      data += fmt::format("{:.6f} {:.6f} {:.4f} {:.3f}\n", x, y,
                          std::isfinite(height + shade) ? std::clamp(height, 0.0, 1.0) : unknown,
                          shade);
      if (column + 1 == grid.x.size()) data += '\n';
    } else if (!std::isnan(shade)) {
      data += fmt::format("{:.6f} {:.6f} {:.3f}\n", x, y, shade);
    }
  }
  return data;
}

void add_bitmap(const Panel& panel, PlotCommand& plot) {
  const Grid& grid = *panel.grid;
  std::vector<float> shades(grid.values.size());
  for (std::size_t cell = 0; cell < shades.size(); ++cell)
    shades[cell] = static_cast<float>(shade_of(grid, cell));
  // gnuplot wants a positive step from the lower end, and is told if the cells come the other way.
  struct Side {
    double origin, step;
    bool flipped;
  };
  const auto side = [](const Axis& axis, const std::vector<double>& centres) {
    const double first = Scale(axis).place(centres.front());
    const double last = Scale(axis).place(centres.back());
    return Side{std::min(first, last),
                std::abs(last - first) / static_cast<double>(centres.size() - 1), last < first};
  };
  const Side across = side(panel.x, grid.x);
  const Side up = side(panel.y, grid.y);
  plot.add_binary(
      fmt::format("array=({},{}) format='%float' origin=({},{}) dx={} dy={}{}{} with image",
                  grid.x.size(), grid.y.size(), across.origin, up.origin, across.step, up.step,
                  across.flipped ? " flipx" : "", up.flipped ? " flipy" : ""),
      shades);
}

class ImageScript {
 public:
  ImageScript(const Figure& figure, ImageFormat format)
      : page_(lay_out(figure)), device_(device_for(figure, format)) {}

  std::string text() && {
    say("set encoding utf8");
    say("set terminal {} noenhanced rounded background 'white' {}", device_.terminal,
        font(small_size));
    say("set multiplot\nunset key\nset xrange [0:1]\nset yrange [0:1]\nset zrange [0:1]\nset "
        "cbrange [0:1]");
    for (const PlacedPanel& placed : page_.panels) draw_panel(placed);
    draw_texts_and_legend();
    say("unset multiplot");
    return std::move(script_);
  }

 private:
  template <class... Arguments>
  void say(fmt::format_string<Arguments...> line, Arguments&&... arguments) {
    script_ += fmt::format(line, std::forward<Arguments>(arguments)...) + '\n';
  }

  [[nodiscard]] std::string font(double size) const {
    return fmt::format("font 'sans-serif,{:.2f}'", size * device_.font);
  }

  // gnuplot's SVG passes "&#x" through as it is, and leaves ">" alone.
  [[nodiscard]] std::string quoted(std::string_view text) const {
    return gnuplot_string(device_.svg ? markup_text(text) : text);
  }

  [[nodiscard]] std::string on_page(double x, double y) const {
    return fmt::format("screen {:.5f}, screen {:.5f}", x / page_.width, y / page_.height);
  }

  [[nodiscard]] std::string pen(const Style& style) const {
    constexpr std::array<std::array<double, 4>, 4> patterns = {
        {{}, {3, 2.4, 3, 2.4}, {0.2, 2, 0.2, 2}, {4.5, 2.2, 0.2, 2.2}}};
    std::string text =
        fmt::format("lc {} lw {:.2f}", color_of(style.color), style.width * device_.line);
    if (style.dash == Dash::solid) return text;
    const auto& [a, b, c, d] = patterns.at(static_cast<std::size_t>(style.dash));
    const double unit = device_.dash;
    return text +
           fmt::format(" dt ({:.1f},{:.1f},{:.1f},{:.1f})", a * unit, b * unit, c * unit, d * unit);
  }

  [[nodiscard]] std::string markers(const Style& style) const {
    constexpr std::array types = {7, 7, 6, 5, 9, 13, 2, 1};
    const bool outlined = style.marker == Marker::ring || style.marker >= Marker::cross;
    return fmt::format(
        "with points pt {} ps {:.3f} {}", types.at(static_cast<std::size_t>(style.marker)),
        style.size * device_.marker * (device_.svg && style.marker == Marker::diamond ? 0.71 : 1),
        pen({.color = style.color, .width = outlined ? style.width : 0.1}));
  }

  void add_series(const Series& series, const Panel& panel, PlotCommand& plot) const {
    const Style& style = series.style;
    const std::string data = series_data(series, panel);
    if (series.mark == Mark::points) {
      plot.add(markers(style), data);
    } else if (series.mark == Mark::band) {
      plot.add(fmt::format("using 1:2:3 with filledcurves fc {} fs transparent solid {} noborder",
                           color_of(style.color), style.opacity),
               data);
    } else if (series.mark == Mark::arrows) {
      plot.add(fmt::format("with vectors head filled size screen {:.5f},20 fixed {}",
                           3.5 / page_.width, pen(style)),
               data);
    } else {
      plot.add("with lines " + pen(style), data);
      if (series.mark != Mark::line || style.marker == Marker::none) return;
      Series vertices = series;
      vertices.mark = Mark::points;
      add_series(vertices, panel, plot);
    }
  }

  void set_box(const Box& box) {
    say("set lmargin at screen {:.5f}\nset rmargin at screen {:.5f}", box.left / page_.width,
        box.right / page_.width);
    say("set bmargin at screen {:.5f}\nset tmargin at screen {:.5f}", box.bottom / page_.height,
        box.top / page_.height);
  }

  void set_colors(const PlacedPanel& placed) {
    const Grid& grid = *placed.panel->grid;
    std::string colors;
    for (std::size_t k = 0; k < grid.colors.size(); ++k)
      colors += fmt::format("{}{} '#{:06x}'", k > 0 ? ", " : "", k, grid.colors[k]);
    const Box& bar = placed.color_bar;
    say("set palette defined ({})", colors);
    say("set colorbox vertical user origin {} size {}", on_page(bar.left, bar.bottom),
        on_page(bar.width(), bar.height()));
    say("set cbtics scale 0.5 nomirror {}", tick_list(placed.color, grid.scale, false));
  }

  void add_grid(const Panel& panel, PlotCommand& plot) {
    if (panel.z) return plot.add("using 1:2:3:4 with pm3d", cells_data(panel));
    const Grid& grid = *panel.grid;
    say("set object 1 rectangle from graph 0,0 to graph 1,1 behind fc {} fs solid 1 noborder",
        color_of(grid.missing));
    // Viewers blur a small bitmap, so a few sharp cells are drawn one by one.
    constexpr std::size_t most_cells = 2500;
    if ((grid.smooth || grid.values.size() > most_cells) && grid.x.size() > 1 && grid.y.size() > 1)
      return add_bitmap(panel, plot);
    plot.add(
        fmt::format("using 1:2:({}):({}):3 with boxxyerror lc palette lw {:.2f} fs solid 1 border",
                    0.5 / static_cast<double>(grid.x.size()),
                    0.5 / static_cast<double>(grid.y.size()), 0.3 * device_.line),
        cells_data(panel));
  }

  // Only here does gnuplot place text, since only it knows the projection.
  void set_solid_axes(const PlacedPanel& placed) {
    const Panel& panel = *placed.panel;
    const Box& box = placed.box;
    const auto set_axis = [&](char name, const Axis& axis, Marking marks, std::string_view ticks,
                              std::string_view label) {
      std::ranges::replace(marks.label, '\n', ' ');
      say("set {}label {} rotate parallel offset {} {}", name, quoted(marks.label), label,
          font(label_size));
      for (Tick& tick : marks.ticks) tick.text = device_.svg ? markup_text(tick.text) : tick.text;
      say("set {}tics out nomirror scale 0.5,0.25 {} {}", name, ticks,
          tick_list(marks, axis, true));
    };
    set_axis('x', panel.x, placed.x, "offset 0,-0.3", "0,-0.8");
    set_axis('y', panel.y, placed.y, "left offset 0.5,-0.2", "2.5,-0.5");
    set_axis('z', *panel.z, marking(*panel.z, box.height() / 2, false), "offset 0.5,0", "-1.5,0");
    const double centre = box.left + box.width() * 0.53;
    const double middle = box.bottom + box.height() * 0.6;
    set_box({centre - box.width() * 0.26, middle - box.height() * 0.31, centre + box.width() * 0.26,
             middle + box.height() * 0.31});
    say("set view 48,26\nset xyplane at 0\nset border 31 back {}",
        pen({.color = ink, .width = 0.7}));
    say("set pm3d depthorder corners2color mean border retrace");
  }

  void draw_panel(const PlacedPanel& placed) {
    const Panel& panel = *placed.panel;
    say("unset object\nunset colorbox\nunset xlabel\nunset ylabel");
    if (panel.z) {
      set_solid_axes(placed);
    } else {
      set_box(placed.box);
      say("set border 15 front {}", pen({.color = ink, .width = 0.7}));
      say("set xtics out nomirror scale 0.6,0.3 {}", tick_list(placed.x, panel.x, false));
      say("set ytics out nomirror scale 0.6,0.3 {}", tick_list(placed.y, panel.y, false));
    }
    PlotCommand plot;
    if (panel.grid) {
      set_colors(placed);
      add_grid(panel, plot);
    }
    if (panel.z && panel.grid) {
      // Within one command, the surface would be painted over the paths.
      script_ += std::exchange(plot, {}).text("splot");
      say("unset colorbox\nunset border\nunset tics\nunset xlabel\nunset ylabel\nunset zlabel");
    }
    for (const Series& series : panel.series) add_series(series, panel, plot);
    script_ += plot.text(panel.z ? "splot" : "plot");
  }

  void draw_texts_and_legend() {
    constexpr std::array settings = {"center", "left", "right", "center rotate by 90",
                                     "right rotate by 90"};
    say("unset object\nunset colorbox\nunset xlabel\nunset ylabel\nunset border\nunset tics");
    set_box({0, 0, page_.width, page_.height});
    for (const PlacedText& text : page_.texts) {
      if (text.text.empty() || !std::isfinite(text.x + text.y)) continue;
      say("set label {} at {} {} front {} tc {}", quoted(text.text), on_page(text.x, text.y),
          settings.at(static_cast<std::size_t>(text.setting)), font(text.size),
          color_of(text.color));
    }
    const Panel whole = {.x = {.limits = {0, page_.width}}, .y = {.limits = {0, page_.height}}};
    PlotCommand plot;
    for (const Series& sample : page_.samples) add_series(sample, whole, plot);
    script_ += plot.text("plot");
  }

  Layout page_;
  Device device_;
  std::string script_;
};

}  // namespace

std::string image_script(const Figure& figure, ImageFormat format) {
  return ImageScript(figure, format).text();
}

}  // namespace talweg::picture
