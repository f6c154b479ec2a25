// The pieces from which text reports are made.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <initializer_list>
#include "core/printable.hpp"
#include "talweg/result.hpp"

namespace talweg::report {

using talweg::printable;

struct Rounded {
  std::string value;
  std::string error;
};

/// The error to two digits, and the value to the same place. Without an error, up to `digits`
/// digits.
[[nodiscard]] Rounded round_by_error(double value, double error, int digits = 10);

/// "0.476 ± 0.007".
[[nodiscard]] std::string with_error(const Estimate& estimate);
/// The ends of its interval, rounded by its error, with a word between; or nothing.
[[nodiscard]] std::string interval_text(const Estimate& estimate, std::string_view between);
/// To `count` significant digits.
[[nodiscard]] std::string digits(double value, int count = 10);
/// "iteration limit".
[[nodiscard]] std::string status_words(Status status);

using TextRows = std::vector<std::vector<std::string>>;

/// Indented lines with their columns lined up. `alignment` has '<' or '>' for each column.
[[nodiscard]] std::string aligned(const TextRows& rows, std::string_view alignment);

/// A blank line, a title, and the first 200 rows aligned; or nothing if there are no rows.
[[nodiscard]] std::string section(std::string_view title, TextRows rows,
                                  std::string_view alignment);

struct Statistic {
  std::string name;
  double value;
  int digits;
};

/// A line for each that is finite.
[[nodiscard]] std::string statistics_text(std::initializer_list<Statistic> statistics);

/// Breaks text into lines, each after the first indented. The first has `used` columns taken.
[[nodiscard]] std::string wrapped(std::string_view text, std::size_t indent = 0,
                                  std::size_t used = 0);

/// A line for each parameter and derived quantity: its value, error, interval and remarks.
[[nodiscard]] std::string estimates_text(const Result& result);

/// Empty if there are none; otherwise a blank line and a paragraph for each.
[[nodiscard]] std::string warnings_text(const Result& result);

}  // namespace talweg::report
