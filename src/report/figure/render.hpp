// The two ways in which the library draws a finished figure: by gnuplot, and in characters.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "report/figure/scale.hpp"

namespace talweg::picture {

/// For PNG, SVG or PDF. The image goes to gnuplot's standard output.
[[nodiscard]] std::string image_script(const Figure& figure, ImageFormat format);

[[nodiscard]] std::string terminal_text(const Figure& figure);

/// A string literal that gnuplot takes for exactly this text, and runs no part of.
[[nodiscard]] std::string gnuplot_string(std::string_view text);

using Place = std::array<double, 3>;

/// The points, lines or error bars of a series, cut to its panel's box, with NaN between pieces.
[[nodiscard]] std::vector<Place> visible_places(const Series& series, const Panel& panel);

/// gnuplot's inline data for a series, cut to its panel's box. Empty if none of it shows.
[[nodiscard]] std::string series_data(const Series& series, const Panel& panel);

}  // namespace talweg::picture
