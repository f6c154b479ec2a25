// Places along an axis, the range of some values, and the round numbers or dates that mark it.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/figure.hpp"

namespace talweg::picture {

/// Maps an axis's limits to 0 and 1.
class Scale {
 public:
  explicit Scale(const Axis& axis)
      : log_(axis.log), first_(half(axis.limits.lower)), span_(half(axis.limits.upper) - first_) {}

  /// Not finite for a value that the axis cannot show.
  [[nodiscard]] double place(double value) const { return (half(value) - first_) / span_; }
  [[nodiscard]] double value(double place) const {
    const double straight = 2 * (first_ + place * span_);
    return log_ ? std::pow(10, straight) : straight;
  }

 private:
  // Halving keeps the span finite between any two doubles.
  [[nodiscard]] double half(double value) const { return (log_ ? std::log10(value) : value) / 2; }

  bool log_;
  double first_;
  double span_;
};

/// The least and greatest of the values that an axis can show; crossed if there are none.
[[nodiscard]] Interval extent_of(std::span<const double> values, bool log);

/// The value below which this share of the finite ones lie; NaN if there are none.
[[nodiscard]] double quantile_of(std::vector<double> values, double share);

/// The axis for a column of a table: its name and unit, or a calendar if it holds dates.
[[nodiscard]] Axis column_axis(std::string_view name, std::string_view unit);

/// Gives an axis of dates, `length` points long, ticks at round dates or times. The day that they
/// leave out joins its label.
void mark_calendar(Axis& axis, double length);

struct Marking {
  /// A minor tick has no text.
  std::vector<Tick> ticks;
  /// The axis's label, with the offset or the factor that the ticks leave out.
  std::string label;
};

/// The ticks of an axis that is `length` points long, few enough that their texts stay apart.
[[nodiscard]] Marking marking(const Axis& axis, double length, bool horizontal);

/// The least of 1, 2 or 5 times a power of ten that is at least `step`.
[[nodiscard]] double round_step(double step);

/// "0.25", "−3", "2×10⁻⁹".
[[nodiscard]] std::string number_text(double value, int digits = 3);

}  // namespace talweg::picture
