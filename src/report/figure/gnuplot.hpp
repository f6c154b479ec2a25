// Figures as gnuplot scripts. Every coordinate is sent as a place from 0 to 1 along its axis, so
// gnuplot never meets a logarithm, a timestamp or a number near overflow.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <array>
#include "report/figure/scale.hpp"

namespace talweg::picture {

/// For PNG, SVG or PDF. The figure must be finished. The image goes to standard output.
[[nodiscard]] std::string image_script(const Figure& figure, ImageFormat format);

/// For characters on a terminal.
[[nodiscard]] std::string terminal_script(const Figure& figure);

/// A string literal that gnuplot takes for exactly this text, and runs no part of.
[[nodiscard]] std::string gnuplot_string(std::string_view text);

/// "(...)" for `set xtics`.
[[nodiscard]] std::string tick_list(const Marking& marks, const Axis& axis, bool with_text);

using Place = std::array<double, 3>;

/// The points, lines or error bars of a series, cut to its panel's box, with NaN between pieces.
[[nodiscard]] std::vector<Place> visible_places(const Series& series, const Panel& panel);

/// The lines of inline data for a series, cut to its panel's box. Empty if none of it shows.
[[nodiscard]] std::string series_data(const Series& series, const Panel& panel);

/// The parts of one `plot` command, each with its inline data.
class PlotCommand {
 public:
  /// Does nothing if there are no data.
  void add(std::string_view how, const std::string& data);
  /// The same for data that gnuplot need not parse. `how` must give their layout.
  void add_binary(std::string_view how, std::span<const float> data);
  [[nodiscard]] std::string text(std::string_view verb) const;

 private:
  std::string parts_;
  std::string data_;
};

}  // namespace talweg::picture
