// Text and numbers in the forms that gnuplot reads.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <utility>
#include "report/figure/gnuplot.hpp"
#include "report/figure/lettering.hpp"

namespace talweg::picture {
namespace {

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

void PlotCommand::add(std::string_view how, const std::string& data) {
  if (data.empty()) return;
  parts_ += fmt::format("{}'-' {}", parts_.empty() ? "" : ", ", how);
  data_ += data + "e\n";
}

void PlotCommand::add_binary(std::string_view how, std::span<const float> data) {
  parts_ += fmt::format("{}'-' binary {}", parts_.empty() ? "" : ", ", how);
  data_.append(reinterpret_cast<const char*>(data.data()), data.size_bytes());
}

std::string PlotCommand::text(std::string_view verb) const {
  return fmt::format("{} {}\n{}", verb, parts_.empty() ? "2 notitle" : parts_, data_);
}

}  // namespace talweg::picture
