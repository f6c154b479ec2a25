// Colours that readers with any common colour blindness can tell apart (Okabe and Ito's). Series
// also differ in their dashes or markers, so that they survive printing in grey.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "talweg/figure.hpp"

namespace talweg::picture {

inline constexpr Color black = 0x000000;
inline constexpr Color white = 0xffffff;
inline constexpr Color ink = 0x404040;
inline constexpr Color grey = 0x8c8c8c;
inline constexpr Color blue = 0x0072b2;
inline constexpr Color vermilion = 0xd55e00;
inline constexpr Color green = 0x009e73;
inline constexpr Color purple = 0xcc79a7;
inline constexpr Color orange = 0xe69f00;
inline constexpr Color sky = 0x56b4e9;

/// The style of one line among several. The first 28 all differ.
inline Style nth_style(std::size_t index) {
  constexpr std::array colors = {vermilion, blue, green, purple, orange, black, sky};
  constexpr std::array dashes = {Dash::solid, Dash::dashed, Dash::dash_dot, Dash::dotted};
  constexpr std::array markers = {Marker::dot, Marker::square, Marker::triangle, Marker::diamond};
  return {.color = colors[index % colors.size()],
          .width = 1.3,
          .dash = dashes[index % dashes.size()],
          .marker = markers[index % markers.size()],
          .size = 3.5};
}

/// Steadily lighter, from dark violet to yellow.
inline std::vector<Color> rising_colors() {
  return {0x440f5c, 0x3b528b, 0x21918c, 0x5ec962, 0xf8e630};
}
/// The same but paler, for a surface that paths are drawn on.
inline std::vector<Color> surface_colors() {
  return {0x9a7ca8, 0x93a0c1, 0x84c4c0, 0xa6e1a8, 0xfbf18d};
}
/// White at the middle.
inline std::vector<Color> signed_colors() {
  return {0x1c5f9e, 0x8fbfdd, 0xf9f9f9, 0xf2b083, 0xb04400};
}
/// Pale enough to draw on.
inline std::vector<Color> pale_colors() { return {0xffffff, 0xdbe5ee, 0xa9bdd1}; }

}  // namespace talweg::picture
