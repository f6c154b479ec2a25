// Text for pictures: made safe to draw, measured, and broken into lines.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace talweg::picture {

inline constexpr double title_size = 11;
inline constexpr double label_size = 10;
inline constexpr double small_size = 9;
inline constexpr double line_spacing = 1.25;
inline constexpr double points_per_inch = 72;

/// Valid UTF-8 that XML allows. Control characters, but for line breaks, become spaces.
[[nodiscard]] std::string legible(std::string_view text);

/// An upper estimate of the widest line, in points.
[[nodiscard]] double text_width(std::string_view text, double size);
/// 0 for no text.
[[nodiscard]] double text_height(std::string_view text, double size);

/// Legible text in lines of at most `width` points. What does not fit in `most_lines` becomes "…".
[[nodiscard]] std::string fitted_text(std::string_view text, double size, double width,
                                      std::size_t most_lines);

/// Legible text in which what means something to XML or HTML is a numbered character reference.
[[nodiscard]] std::string markup_text(std::string_view text);

}  // namespace talweg::picture
