// Where everything goes on the page. gnuplot cannot align panels or keep text off them, so it is
// told each position.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "report/figure/scale.hpp"

namespace talweg::picture {

/// In points from the page's lower left corner.
struct Box {
  double left = 0;
  double bottom = 0;
  double right = 0;
  double top = 0;

  [[nodiscard]] double width() const { return right - left; }
  [[nodiscard]] double height() const { return top - bottom; }
};

struct PlacedPanel {
  const Panel* panel = nullptr;
  Box box;
  Box color_bar;
  Marking x;
  Marking y;
  Marking color;
};

enum class Setting { centred, from_left, from_right, upright, hanging };

/// One line of text. It is centred on (x, y) across its own direction.
struct PlacedText {
  double x = 0;
  double y = 0;
  std::string text;
  double size = 0;
  Setting setting = Setting::centred;
  Color color = 0;
};

struct Layout {
  double width = 0;
  double height = 0;
  std::vector<PlacedPanel> panels;
  std::vector<PlacedText> texts;
  /// The legend's samples, in the page's points.
  std::vector<Series> samples;
};

/// The most places that a figure has. Further groups or parameters are left out, with a note.
inline constexpr std::size_t most_places = 36;

/// The panels in each place: one, and those attached beneath it.
[[nodiscard]] std::vector<std::span<const Panel>> places_of(const Figure& figure);

/// Sets the columns and the size, for places of about this many inches.
void arrange(Figure& figure, double place_width, double place_height);

/// Adds a sentence to the figure's note.
void add_note(Figure& figure, const std::string& sentence);

/// Adds "The first 36 of 50 groups.", if some are not shown.
void note_left_out(Figure& figure, std::size_t count, std::string_view things);

/// Adds a line between two points, and a gap after it.
inline void add_segment(Interval x, Interval y, Series& series) {
  series.x.insert(series.x.end(), {x.lower, x.upper, unknown});
  series.y.insert(series.y.end(), {y.lower, y.upper, unknown});
}

/// The figure must be finished, and outlive the layout.
[[nodiscard]] Layout lay_out(const Figure& figure);

}  // namespace talweg::picture
