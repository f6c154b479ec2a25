// Axes of dates and times.
#include "report/figure/calendar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "report/figure/lettering.hpp"
#include "report/figure/scale.hpp"

namespace talweg::picture {
namespace {

constexpr std::string_view dates_unit = "s since 1970-01-01";
constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;
constexpr double month = 30.436875 * day;
constexpr double year = 12 * month;

std::chrono::year_month_day date_at(double seconds) {
  return std::chrono::sys_days(std::chrono::days(std::lround(std::floor(seconds / day))));
}

// The part of "2024-03-05 10:30:15" that ticks `step` apart need. A midnight is named by its day.
std::string moment_text(double seconds, double step) {
  const std::chrono::year_month_day date = date_at(seconds);
  const std::string text = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                                       unsigned{date.month()}, unsigned{date.day()});
  if (step >= day) return text.substr(0, step >= year ? 4 : step >= month ? 7 : 10);
  const long clock = std::lround(seconds - day * std::floor(seconds / day));
  if (clock == 0) return text.substr(5);
  return fmt::format("{:02}:{:02}:{:02}", clock / 3600, clock / 60 % 60, clock % 60)
      .substr(0, step >= minute ? 5 : 8);
}

// The least round step whose texts stay apart.
double calendar_step(Interval range, double length) {
  const auto needed = [&](double step) {
    const double room = text_width(moment_text(hour, step), small_size) + 1.5 * small_size;
    return (range.upper - range.lower) * std::max(room / length, 0.1);
  };
  for (const double step :
       {1.0,        2.0,        5.0,         10.0,        15.0,        30.0,    minute,
        2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour,    2 * hour,
        3 * hour,   6 * hour,   12 * hour,   day,         2 * day,     4 * day, 7 * day,
        14 * day,   month,      2 * month,   3 * month,   6 * month}) {
    if (step >= needed(step)) return step;
  }
  return year * round_step(std::max(needed(year) / year, 1.0));
}

// The multiple of `step` with this number. Months differ in length, and are counted from year 0.
double nth_moment(long number, double step) {
  if (step < month) return static_cast<double>(number) * step;
  const std::chrono::months months(number * std::lround(step / month));
  const std::chrono::sys_days first = (std::chrono::year(0) / 1 + months) / 1;
  return static_cast<double>(first.time_since_epoch().count()) * day;
}

}  // namespace

Axis column_axis(std::string_view name, std::string_view unit) {
  const bool dates = unit == dates_unit;
  return {.label = unit.empty() || dates ? std::string(name) : fmt::format("{} ({})", name, unit),
          .dates = dates};
}

void mark_calendar(Axis& axis, double length) {
  axis.dates = false;
  const auto [lower, upper] = std::minmax(axis.limits.lower, axis.limits.upper);
  if (upper - lower < 2 || lower < -1969 * year || upper > 8000 * year) {
    axis.label += fmt::format(" ({})", dates_unit);
    return;
  }
  const double step = calendar_step({lower, upper}, length);
  const double origin = step < month ? 0 : -1970 * year;
  for (long k = std::lround((lower - origin) / step) - 1; nth_moment(k, step) <= upper; ++k) {
    const double at = nth_moment(k, step);
    if (at >= lower) axis.ticks.push_back({at, moment_text(at, step)});
  }
  if (step < day && !axis.ticks.empty())
    axis.label += fmt::format(" (UTC, from {})", moment_text(axis.ticks[0].at, day));
}

}  // namespace talweg::picture
