// How each job lists its options, and the range of rows that several jobs take.
//
// A job's header has a table, with a row for each option:
//
//   X(type, field, default, placeholder, help, extras...)
//
// The job's aggregate, the command's flags, Python's keywords, the checks of ranges and the manual
// are all made from it. `OptionRow` in src/core/options.hpp describes the parts of a row.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "talweg/result.hpp"

// NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define TALWEG_OPTION_FIELD(Type, field, initial, ...) Type field = initial;

namespace talweg {

/// The values of x to use, ends included and in either order; by default, all. The ends are
/// numbers, `{0, 10}`, or else dates or times, `{"2024-01-10", "2024-01-31"}`, which are held as
/// seconds. A date with no time is its whole day, and an empty text leaves that end open.
struct Range : std::optional<Interval> {
  Range() = default;
  Range(std::nullopt_t) {}
  Range(Interval ends) : optional(ends) {}
  Range(std::optional<Interval> ends) : optional(ends) {}
  Range(double lower, double upper) : optional(Interval{lower, upper}) {}
  /// Throws InputError for a text that is no date or time.
  Range(std::string_view first, std::string_view last);

  /// For `range = {.upper = 10}`. As a template, it leaves `range = {}` to clear the range.
  template <class = void>
  Range& operator=(Interval ends) {
    return *this = Range(ends);
  }

  /// The dates or times in "FIRST:LAST", whose ends may hold colons too; or else no range.
  [[nodiscard]] static Range of_dates(std::string_view text);

  /// "FIRST:LAST", if the ends were dates or times.
  std::string dates;
};

}  // namespace talweg
