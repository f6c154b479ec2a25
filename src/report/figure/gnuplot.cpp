// The gnuplot script for a PNG, an SVG or a PDF. Every coordinate is sent as a place from 0 to 1
// along its axis, so gnuplot never meets a logarithm, a timestamp or a number near overflow.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "report/figure/layout.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/render.hpp"

namespace talweg::picture {
namespace {

constexpr Style border_style = {.color = ink, .width = 0.7};
constexpr double arrowhead_length = 3.5;

bool is_finite(const Place& at) { return std::isfinite(at[0] + at[1] + at[2]); }

bool is_inside(const Place& at) {
  return std::ranges::all_of(at, [](double part) { return std::abs(part - 0.5) <= 0.500001; });
}

// Cuts a segment to the unit box, and says whether any is left. An end is moved from the other end,
// so that one far away costs no digits.
bool cut_to_box(Place& a, Place& b) {
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    if (std::max(a[axis], b[axis]) < -1e-6 || std::min(a[axis], b[axis]) > 1 + 1e-6) return false;
    for (const auto& [moved, held] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      const double edge = std::clamp((*moved)[axis], 0.0, 1.0);
      if (std::abs(edge - (*moved)[axis]) <= 1e-6) continue;
      const double share = (edge - (*held)[axis]) / ((*moved)[axis] - (*held)[axis]);
      for (std::size_t k = 0; k < a.size(); ++k)
        (*moved)[k] = std::lerp((*held)[k], (*moved)[k], share);
      (*moved)[axis] = edge;
    }
  }
  return true;
}

Place place_of(const Series& series, std::size_t k, const Panel& panel) {
  // What is at or below 0 lies far beneath a logarithmic axis.
  const bool below = panel.y.log && series.y[k] <= 0;
  return {Scale(panel.x).place(series.x[k]), below ? -1e4 : Scale(panel.y).place(series.y[k]),
          panel.z ? Scale(*panel.z).place(series.z[k]) : 0};
}

// For a band or arrows, whose points have two ends.
std::string pairs_data(const Series& series, const Panel& panel) {
  std::string data;
  for (std::size_t k = 0; k < series.x.size(); ++k) {
    const auto [x, y, z] = place_of(series, k, panel);
    const double end = Scale(panel.y).place(series.y_end[k]);
    if (series.mark == Mark::arrows) {
      const double x_end = Scale(panel.x).place(series.x_end[k]);
      if (is_inside({x, y, z}) && is_inside({x_end, end, 0}))
        data += fmt::format("{:.5f} {:.5f} {:.5f} {:.5f}\n", x, y, x_end - x, end - y);
    } else if (is_finite({x, y, end})) {
      data += fmt::format("{:.5f} {:.5f} {:.5f}\n", std::clamp(x, 0.0, 1.0),
                          std::clamp(y, 0.0, 1.0), std::clamp(end, 0.0, 1.0));
    } else if (!data.empty() && !data.ends_with("\n\n")) {
      data += '\n';
    }
  }
  return data;
}

std::string tick_list(const Marking& marks, const Axis& axis, bool with_text) {
  std::string list;
  for (const Tick& tick : marks.ticks) {
    // gnuplot takes a tick's text for a format.
    std::string format;
    for (const char c : with_text ? tick.text : "") format.append(c == '%' ? 2 : 1, c);
    list += fmt::format("{}{} {:.5f} {}", list.empty() ? "" : ", ", gnuplot_string(format),
                        Scale(axis).place(tick.at), tick.text.empty() ? 1 : 0);
  }
  return "(" + (list.empty() ? "\"\" 2" : list) + ")";
}

// The parts of one `plot` command, each with its inline data.
class PlotCommand {
 public:
  void add(std::string_view how, const std::string& lines) {
    if (!lines.empty()) append(how, lines + "e\n");
  }
  void append(std::string_view how, std::string_view data) {
    parts_ += fmt::format("{}'-' {}", parts_.empty() ? "" : ", ", how);
    data_ += data;
  }
  [[nodiscard]] std::string text(std::string_view verb) const {
    return fmt::format("{} {}\n{}", verb, parts_.empty() ? "2 notitle" : parts_, data_);
  }

 private:
  std::string parts_;
  std::string data_;
};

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

// In binary, for each cell: its place in three dimensions, and its place on the colour bar. A cell
// with no value has no height either, so that gnuplot passes over it.
std::string cell_records(const Panel& panel) {
  const Grid& grid = *panel.grid;
  const Scale across(panel.x);
  const Scale up(panel.y);
  const Scale bar(grid.scale);
  std::string records;
  for (std::size_t cell = 0; cell < grid.values.size(); ++cell) {
    const double shade = bar.place(grid.values[cell]);
    const double height = panel.z ? Scale(*panel.z).place(grid.heights[cell]) : 0;
    const auto known = [&](double place) {
      return std::isfinite(shade + height) ? std::clamp(place, 0.0, 1.0) : unknown;
    };
    const std::array record = {across.place(grid.x[cell % grid.x.size()]),
                               up.place(grid.y[cell / grid.x.size()]), known(height), known(shade)};
    records.append(reinterpret_cast<const char*>(record.data()), sizeof record);
  }
  return records;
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
                           arrowhead_length / page_.width, pen(style)),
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
    const Grid& grid = *panel.grid;
    const auto add = [&](std::string_view how) {
      plot.append(fmt::format("binary record=({},{}) format='%4double' using {}", grid.x.size(),
                              grid.y.size(), how),
                  cell_records(panel));
    };
    if (panel.z) return add("1:2:3:4 with pm3d");
    say("set object 1 rectangle from graph 0,0 to graph 1,1 behind fc {} fs solid 1 noborder",
        color_of(grid.missing));
    // Viewers blur a small bitmap, so a few sharp cells are drawn one by one.
    constexpr std::size_t most_sharp_cells = 2500;
    if ((grid.smooth || grid.values.size() > most_sharp_cells) && grid.x.size() > 1 &&
        grid.y.size() > 1)
      return add("1:2:4 with image");
    add(fmt::format("($1+$3):2:({}):({}):4 with boxxyerror lc palette lw {:.2f} fs solid 1 border",
                    0.5 / static_cast<double>(grid.x.size()),
                    0.5 / static_cast<double>(grid.y.size()), 0.3 * device_.line));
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
    say("set view 48,26\nset xyplane at 0\nset border 31 back {}", pen(border_style));
    say("set pm3d depthorder corners2color mean border retrace");
  }

  void draw_panel(const PlacedPanel& placed) {
    const Panel& panel = *placed.panel;
    say("unset object\nunset colorbox\nunset xlabel\nunset ylabel");
    if (panel.z) {
      set_solid_axes(placed);
    } else {
      set_box(placed.box);
      say("set border 15 front {}", pen(border_style));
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

// gnuplot runs backticks and expands @name even within quotes, but not when they are spelt in
// octal.
std::string gnuplot_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : legible(text)) {
    // gnuplot 6 draws \U+221E as a symbol however it is spelt, unless an invisible joiner parts it.
    if (c == '+' && literal.ends_with("\\134U")) literal += "\u2060";
    if (std::string_view("\\\"'`@#$\n").find(c) == std::string_view::npos) {
      literal += c;
    } else {
      literal += fmt::format("\\{:03o}", static_cast<int>(c));
    }
  }
  return literal + '"';
}

std::vector<Place> visible_places(const Series& series, const Panel& panel) {
  std::vector<Place> places;
  Place previous = {unknown};
  for (std::size_t k = 0; k < series.x.size(); ++k) {
    Place to = place_of(series, k, panel);
    if (series.mark == Mark::points) {
      if (is_inside(to)) places.push_back(to);
      continue;
    }
    Place from = std::exchange(previous, to);
    if (series.mark == Mark::error_bars)
      from = std::exchange(to, {to[0], Scale(panel.y).place(series.y_end[k]), 0});
    if (!is_finite(from) || !is_finite(to) || !cut_to_box(from, to)) continue;
    if (!places.empty() && from != places.back()) places.push_back({unknown});
    if (places.empty() || from != places.back()) places.push_back(from);
    places.push_back(to);
  }
  return places;
}

std::string series_data(const Series& series, const Panel& panel) {
  if (series.mark == Mark::band || series.mark == Mark::arrows) return pairs_data(series, panel);
  // In three dimensions, lines parted by a single blank would be taken for a mesh.
  const char* const gap = panel.z ? "\n\n" : "\n";
  std::string data;
  for (const auto& [x, y, z] : visible_places(series, panel)) {
    data += std::isnan(x) ? gap
            : panel.z     ? fmt::format("{:.5f} {:.5f} {:.5f}\n", x, y, z)
                          : fmt::format("{:.5f} {:.5f}\n", x, y);
  }
  return data;
}

std::string image_script(const Figure& figure, ImageFormat format) {
  return ImageScript(figure, format).text();
}

}  // namespace talweg::picture
