// The range of some values, and the round numbers or dates that mark an axis.
#include "report/figure/scale.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "core/order.hpp"
#include "io/units.hpp"
#include "report/figure/lettering.hpp"

namespace talweg::picture {
namespace {

// The points that each tick of an axis is first allowed.
constexpr double tick_pitch_across = 34;
constexpr double tick_pitch_up = 22;

int decade(double value) { return static_cast<int>(std::floor(std::log10(value) + 1e-9)); }

std::string power_text(int exponent) {
  constexpr std::array<std::string_view, 10> raised = {"⁰", "¹", "²", "³", "⁴",
                                                       "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string text = "10";
  for (const char digit : std::to_string(exponent))
    text += digit == '-' ? "⁻" : raised[digit - '0'];
  return text;
}

std::string with_minus_sign(std::string text) {
  return text.starts_with('-') ? text.replace(0, 1, "−") : text;
}

// The label that these two give is only what the ticks leave out: an offset or a factor.
Marking linear_marking(const Axis& axis, Interval range, double most) {
  const double span = range.upper / 2 - range.lower / 2;
  const double step = std::max(round_step(span / most * 2), axis.whole ? 1.0 : 0.0);
  Marking marks;
  double offset = 0;
  if (std::max(-range.lower, range.upper) > 1e6 * step) {
    const double unit = std::pow(10, decade(span) + 2);
    offset = std::floor(range.lower / unit + 0.2) * unit;
    marks.label = fmt::format(" {} {}", offset > 0 ? "−" : "+", number_text(std::abs(offset), 15));
    range = {range.lower - offset, range.upper - offset};
  }
  const int leading = decade(std::max(-range.lower, range.upper));
  const int exponent = leading >= 6 || leading < -3 ? leading : 0;
  if (exponent != 0) marks.label += fmt::format("  (×{})", power_text(exponent));
  const int decimals = std::max(exponent - decade(step), 0);
  const double first = std::ceil(range.lower / step - 1e-9);
  for (int k = 0; k <= 2 * most && first + k <= range.upper / step + 1e-9; ++k) {
    const double at = (first + k) * step + 0.0;
    const std::string text = fmt::format("{:.{}f}", at / std::pow(10, exponent), decimals);
    marks.ticks.push_back({at + offset, with_minus_sign(text)});
  }
  return marks;
}

Marking log_marking(const Axis& axis, Interval range, double most) {
  const double decades = std::log10(range.upper) - std::log10(range.lower);
  if (decades < 0.9) return linear_marking(axis, range, most * 0.7);
  const int stride = static_cast<int>(round_step(std::max(decades / most, 1.0)));
  const bool plain = range.lower > 2e-4 && range.upper < 9e4;
  const bool between = decades < 2 && decades * 3 <= most + 1;
  Marking marks;
  for (int exponent = decade(range.lower); exponent <= decade(range.upper); ++exponent) {
    for (int multiple = 1; multiple <= (stride == 1 && decades <= 8 ? 9 : 1); ++multiple) {
      const double at = multiple * std::pow(10, exponent);
      if (at < range.lower * (1 - 1e-9) || at > range.upper * (1 + 1e-9)) continue;
      if (multiple == 1 && exponent % stride == 0) {
        marks.ticks.push_back({at, plain ? number_text(at) : power_text(exponent)});
      } else if (decades < 30) {
        const bool named = between && (multiple == 2 || multiple == 5);
        marks.ticks.push_back({at, named ? number_text(at) : ""});
      }
    }
  }
  return marks;
}

bool crowded(const Marking& marks, const Scale& scale, double length, bool horizontal) {
  const Tick* previous = nullptr;
  for (const Tick& tick : marks.ticks) {
    if (tick.text.empty()) continue;
    if (previous != nullptr) {
      const double apart = std::abs(scale.place(tick.at) - scale.place(previous->at)) * length;
      const double widths = text_width(tick.text + previous->text, small_size);
      if (apart < small_size * line_spacing + (horizontal ? widths / 2 : 0)) return true;
    }
    previous = &tick;
  }
  return false;
}

// However long the name is, what the ticks leave out is never cut.
std::string whole_label(std::string name, const std::string& left_out, double width) {
  if (text_width(name, label_size) > width) std::ranges::replace(name, '\n', ' ');
  name = fitted_text(name, label_size, width, 3);
  if (left_out.empty() || text_width(name + left_out, label_size) <= width) return name + left_out;
  return name + '\n' + fitted_text(left_out, label_size, width, 3);
}

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;
constexpr double month = 30.436875 * day;
constexpr double year = 12 * month;

// The part of "2024-03-05 10:30:15" that ticks `step` apart need. A midnight is named by its day.
std::string moment_text(double seconds, double step) {
  const std::string text = fmt::format("{:%F %T}", fmt::gmtime(std::lround(std::floor(seconds))));
  if (step >= day) return text.substr(0, step >= year ? 4 : step >= month ? 7 : 10);
  return text.ends_with("00:00:00") ? text.substr(5, 5) : text.substr(11, step >= minute ? 5 : 8);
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

Interval extent_of(std::span<const double> values, bool log) {
  Interval extent = {infinity, -infinity};
  for (const double value : values) {
    if (value > (log ? 0 : -infinity) && value < infinity)
      extent = {std::min(extent.lower, value), std::max(extent.upper, value)};
  }
  return extent;
}

double quantile_of(std::vector<double> values, double share) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return unknown;
  const long rank = std::lround(share * static_cast<double>(values.size() - 1));
  return order_statistic(std::move(values), rank);
}

Marking marking(const Axis& axis, double length, bool horizontal) {
  if (!axis.ticks.empty()) return {axis.ticks, axis.label};
  const auto [lower, upper] = std::minmax(axis.limits.lower, axis.limits.upper);
  const auto mark = axis.log ? log_marking : linear_marking;
  double most = std::clamp(length / (horizontal ? tick_pitch_across : tick_pitch_up), 4.5, 10.0);
  Marking marks = mark(axis, {lower, upper}, most);
  while (most > 2.5 && crowded(marks, Scale(axis), length, horizontal))
    marks = mark(axis, {lower, upper}, most /= 1.3);
  // One tick gives no scale.
  for (int attempt = 0; attempt < 3 && marks.ticks.size() < 2; ++attempt) {
    Marking finer = mark(axis, {lower, upper}, most *= 1.4);
    if (!crowded(finer, Scale(axis), length, horizontal)) marks = std::move(finer);
  }
  marks.label = whole_label(axis.label, marks.label, std::max(length + label_size, 70.0));
  return marks;
}

double round_step(double step) {
  const double unit = std::pow(10, std::floor(std::log10(step)));
  for (const double multiple : {1.0, 2.0, 5.0}) {
    if (step <= multiple * unit * (1 + 1e-9)) return multiple * unit;
  }
  return 10 * unit;
}

std::string number_text(double value, int digits) {
  const std::string text = fmt::format("{:.{}g}", value + 0.0, digits);
  const std::size_t e = text.find('e');
  if (e == std::string::npos) return with_minus_sign(text);
  const int exponent = std::stoi(text.substr(e + 1));
  if (exponent >= 0 && exponent < 5) return number_text(std::stod(text), 5);
  const std::string leading = text.substr(0, e);
  return (leading == "1" ? "" : with_minus_sign(leading) + "×") + power_text(exponent);
}

}  // namespace talweg::picture
