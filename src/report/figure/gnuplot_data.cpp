// Text and numbers in the forms that gnuplot reads.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "report/figure/gnuplot.hpp"
#include "report/figure/lettering.hpp"

namespace talweg::picture {
namespace {

using Place = std::array<double, 3>;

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

class SeriesWriter {
 public:
  SeriesWriter(const Series& series, const Panel& panel)
      : series_(series), panel_(panel), across_(panel.x), up_(panel.y) {}

  std::string text() && {
    for (std::size_t k = 0; k < series_.x.size(); ++k) {
      if (series_.mark == Mark::line) {
        if (k > 0) write_segment(place(k - 1), place(k));
      } else if (series_.mark == Mark::points) {
        if (is_inside(place(k))) write_point(place(k));
      } else {
        write_pair(k);
      }
    }
    return std::move(text_);
  }

 private:
  [[nodiscard]] Place place(std::size_t k) const {
    // What is at or below 0 lies far beneath a logarithmic axis.
    const bool sunk = panel_.y.log && series_.y[k] <= 0;
    return {across_.place(series_.x[k]), sunk ? -1e4 : up_.place(series_.y[k]),
            panel_.z ? Scale(*panel_.z).place(series_.z[k]) : 0};
  }

  void write_point(const Place& at) {
    text_ += panel_.z ? fmt::format("{:.5f} {:.5f} {:.5f}\n", at[0], at[1], at[2])
                      : fmt::format("{:.5f} {:.5f}\n", at[0], at[1]);
    pen_ = at;
  }

  void write_segment(Place from, Place to) {
    if (!is_finite(from) || !is_finite(to) || !cut_to_box(from, to)) return;
    if (from != pen_) {
      // In three dimensions, lines parted by a single blank would be taken for a mesh.
      if (!text_.empty()) text_ += panel_.z ? "\n\n" : "\n";
      write_point(from);
    }
    write_point(to);
  }

  void write_pair(std::size_t k) {
    const Place from = place(k);
    const double end = up_.place(series_.y_end[k]);
    if (series_.mark == Mark::arrows) {
      const Place to = {across_.place(series_.x_end[k]), end, 0};
      if (!is_inside(from) || !is_inside(to)) return;
      text_ += fmt::format("{:.5f} {:.5f} {:.5f} {:.5f}\n", from[0], from[1], to[0] - from[0],
                           end - from[1]);
      return;
    }

    if (series_.mark == Mark::error_bars) {
      write_segment(from, {from[0], end, 0});
    } else if (is_finite(from) && std::isfinite(end)) {
      text_ += fmt::format("{:.5f} {:.5f} {:.5f}\n", std::clamp(from[0], 0.0, 1.0),
                           std::clamp(from[1], 0.0, 1.0), std::clamp(end, 0.0, 1.0));
    } else if (!text_.empty() && !text_.ends_with("\n\n")) {
      text_ += '\n';
    }
  }

  const Series& series_;
  const Panel& panel_;
  Scale across_;
  Scale up_;
  Place pen_ = {unknown, unknown, unknown};
  std::string text_;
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

std::string series_data(const Series& series, const Panel& panel) {
  return SeriesWriter(series, panel).text();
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
