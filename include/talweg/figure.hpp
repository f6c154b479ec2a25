// A picture as a plain description, which gnuplot and Matplotlib both draw.
//
//   const talweg::FitResult result = talweg::fit(model, data, options);
//   talweg::save(talweg::album(model, data, options, result).figure(), "fit.pdf");
//
// talweg/pictures.hpp has the functions that describe each kind of result. Sizes are in points.
// Text is never read as markup or code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/result.hpp"

namespace talweg {
namespace picture {

/// 0xRRGGBB.
using Color = std::uint32_t;

enum class Dash { solid, dashed, dotted, dash_dot };
enum class Marker { none, dot, ring, square, triangle, diamond, cross, plus };

struct Style {
  Color color = 0;
  double width = 1.5;
  Dash dash = Dash::solid;
  Marker marker = Marker::none;
  /// The marker's diameter.
  double size = 4;
  /// Of a band.
  double opacity = 0.25;
};

enum class Mark {
  line,        ///< Through (x, y), with a gap at each NaN, and with markers if the style has them.
  points,      ///< A marker at each (x, y).
  error_bars,  ///< From (x, y) up to (x, y_end).
  band,        ///< Filled between y and y_end.
  arrows,      ///< From (x, y) to (x_end, y_end).
};

struct Series {
  Mark mark = Mark::line;
  /// Its entry in the legend, if any. Series with the same label share an entry.
  std::string label;
  Style style;
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> x_end;
  std::vector<double> y_end;
  /// Heights, in a panel with a z axis.
  std::vector<double> z;
  /// Whether the axes must show all of it. Otherwise they stretch only a little towards it,
  /// and points that are left above or below are marked on the edge.
  bool framed = true;
};

/// Text centred on a point.
struct Label {
  double x = 0;
  double y = 0;
  std::string text;
  Color color = 0;
  double size = 9;
};

struct Tick {
  double at = 0;
  std::string text;
};

struct Axis {
  std::string label;
  /// An end that is not finite is set from the series. A lower end above the upper reverses it.
  Interval limits;
  /// On a logarithmic x axis, points at 0 are drawn left of a break, unless any are negative.
  bool log = false;
  /// Whether only whole numbers are marked.
  bool whole = false;
  /// Empty for round numbers.
  std::vector<Tick> ticks;
  /// Whether the ticks' texts run across the axis, as long names must.
  bool turned = false;
  /// Whether values are seconds since 1970, to be marked as dates and times.
  bool dates = false;
};

/// Coloured cells, evenly spaced on the axes; or, with heights, a surface.
struct Grid {
  /// The cells' centres.
  std::vector<double> x;
  std::vector<double> y;
  /// Row by row, x varying fastest. NaN has the colour `missing`.
  std::vector<double> values;
  std::vector<double> heights;
  /// The colour bar, and its colours at even steps from the lower end to the upper.
  Axis scale;
  std::vector<Color> colors;
  Color missing = 0xdddddd;
  /// Whether the values sample something continuous, so that cells may be blended.
  bool smooth = false;
};

struct Panel {
  std::string title;
  Axis x;
  Axis y;
  std::optional<Axis> z;
  std::optional<Grid> grid;
  /// Drawn in order, over the grid.
  std::vector<Series> series;
  std::vector<Label> labels;
  /// Whether it hangs beneath the previous panel and shares its x axis, and its share of the
  /// height.
  bool attached = false;
  double weight = 1;
  /// The box's height over its width; 0 fills the space.
  double aspect = 0;
};

}  // namespace picture

struct Figure {
  std::string title;
  /// What it shows, in a sentence, for a caption or a screen reader.
  std::string caption;
  /// Printed beneath: what the picture leaves out.
  std::string note;
  /// Laid out in rows of `columns` places. Attached panels share a place.
  std::vector<picture::Panel> panels;
  std::size_t columns = 1;
  /// In inches.
  double width = 6.4;
  double height = 4.8;
  double dpi = 200;
};

struct FigureOptions {
  /// In place of the picture's own.
  std::optional<std::string> title;
  std::optional<std::string> x_label;
  std::optional<std::string> y_label;
  bool log_x = false;
  bool log_y = false;
  /// Values fall along the axis, as binding energies and wavenumbers do.
  bool reverse_x = false;
  bool reverse_y = false;
  /// In inches.
  std::optional<double> width;
  std::optional<double> height;
  std::optional<double> dpi;
  /// Draw the model at its starting values too.
  bool guess = false;
  /// Of a fit with groups, draw only this one.
  std::string group;
  /// Draw all groups in one panel.
  bool overlay = false;
};

/// Readies a description for drawing: applies the options, sets the axes' limits, breaks long text
/// into lines, and thins long series, keeping their extremes. The library's figures are finished.
[[nodiscard]] Figure finished(Figure figure, const FigureOptions& options = {});

enum class ImageFormat { png, svg, pdf, text };

/// By the file's ending; "-" is text. Throws InputError for any other.
[[nodiscard]] ImageFormat image_format(std::string_view path);

/// The image's bytes, drawn by gnuplot unless they are text. Without gnuplot, throws an InputError
/// that says what to install.
[[nodiscard]] std::string render(const Figure& figure, ImageFormat format);
void save(const Figure& figure, const std::string& path);

}  // namespace talweg
