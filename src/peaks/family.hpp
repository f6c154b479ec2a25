// The kind of line that a spectrum is a sum of. Its values and derivatives come from the formula
// functions; this file knows only how their parameters are arranged.
#pragma once

#include <array>
#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "eval/program.hpp"
#include "peaks/spectrum.hpp"
#include "talweg/peaks.hpp"

namespace talweg::peak_search {

/// `extra` is the shape's fourth parameter. `ratio`, `widening` and `splitting` describe a
/// doublet's second peak, and `rate` the Shirley step under the line. A line that the user has
/// placed stays within `leeway` of its `anchor`; in any other, both are 0.
enum Slot : std::size_t {
  height,
  center,
  width,
  extra,
  ratio,
  widening,
  rate,
  splitting,
  anchor,
  leeway,
  slot_count
};

/// One peak, or one doublet.
using Line = std::array<double, slot_count>;

[[nodiscard]] inline bool is_placed(const Line& line) { return line[leeway] > 0; }

struct ShapeFacts {
  /// `one_sided` lines all have their tails on the same side, which the sign of `extra` gives.
  enum Symmetry { symmetric, skewed, one_sided };

  std::string_view name;
  std::string_view function;
  /// The names of its parameters, in the order of the slots. The last may be empty.
  std::array<std::string_view, 4> parameters;
  Symmetry symmetry = symmetric;
  /// Where `extra` is a pure number and not a width: its limits, and its start.
  std::optional<Interval> pure_limits;
  double pure_start = 0;

  [[nodiscard]] std::size_t size() const { return parameters[extra].empty() ? 3 : 4; }
};

/// Those among which the search chooses. Each has an integral in closed form.
inline constexpr std::array usual_shapes = {PeakShape::gaussian, PeakShape::lorentzian,
                                            PeakShape::pseudo_voigt, PeakShape::voigt,
                                            PeakShape::emg};

/// In the order of PeakShape.
[[nodiscard]] std::span<const ShapeFacts> all_shapes();
[[nodiscard]] const ShapeFacts& facts_of(PeakShape shape);

/// Programs in the columns x, a weight and a total, whose parameters are a line's slots.
struct LinePrograms {
  /// Those that a fit may move.
  std::vector<Slot> slots;
  /// Writes the total plus the weighted line.
  Program add;
  /// Writes the same, and then the weighted derivative by each of `slots`.
  Program linearize;
  /// Its values are the sums of those derivatives.
  Program project;
};

struct Family {
  PeakShape shape = PeakShape::pseudo_voigt;
  PeakDirection direction = PeakDirection::up;
  std::optional<Doublet> doublet;
  bool partner_widths = false;
  bool shirley = false;
  /// The side on which a one-sided shape has its tail: 1 or -1.
  double tail_side = 1;
  /// No line may be wider, or the baseline could trade against it without end.
  double widest = infinity;
  /// The slots that hold one value in all lines.
  std::bitset<slot_count> shared = 1 << rate;

  [[nodiscard]] const LinePrograms& compiled() const;
  [[nodiscard]] std::size_t peaks_in_line() const { return doublet ? 2 : 1; }
  /// The slot in which a partner with a width of its own differs from its line.
  [[nodiscard]] Slot widened_slot() const { return shape == PeakShape::voigt ? extra : width; }
  /// How many of a line's parameters are its own, and how many are shared.
  [[nodiscard]] std::size_t parameter_count(bool in_common) const;

  /// The line that is about this high and wide, with its maximum about there.
  [[nodiscard]] Line line_like(double top, double position, double fwhm) const;
  /// The nearest to a line of another family.
  [[nodiscard]] Line line_like(const Line& line, const Family& from) const;
  void share_slots(const Line& from, Line& to) const;
  /// Rough measures, which serve the search.
  [[nodiscard]] double rough_fwhm(const Line& line) const;
  [[nodiscard]] bool too_wide(const Line& line) const;
  [[nodiscard]] Interval around(const Line& line, double widths) const;

  /// Where its derivatives have all but a trace of their weight. Beyond it, a line without tails is
  /// nothing.
  [[nodiscard]] Interval core(const Line& line) const;
  [[nodiscard]] bool has_tails() const;
  /// Beyond this, it is lower than `negligible`.
  [[nodiscard]] Interval reach(const Line& line, double negligible) const;

  /// The values that a slot may take in a fit to these rows.
  [[nodiscard]] Interval limits(const Line& line, Slot slot, const Spectrum& spectrum,
                                RowRange rows) const;
};

/// Adds each line, times `sign` and the precision, to `curve`, which holds the given rows.
void add_lines(const Family& family, std::span<const Line> lines, double sign,
               const Spectrum& spectrum, RowRange rows, std::span<double> curve);

}  // namespace talweg::peak_search
