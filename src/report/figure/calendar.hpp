// Axes of dates and times.
#pragma once

#include <string_view>

#include "talweg/figure.hpp"

namespace talweg::picture {

/// The axis for a column of a table: its name and unit, or a calendar if it holds dates.
[[nodiscard]] Axis column_axis(std::string_view name, std::string_view unit);

/// Gives an axis of dates, `length` points long, ticks at round dates or times. The day that they
/// leave out joins its label.
void mark_calendar(Axis& axis, double length);

}  // namespace talweg::picture
