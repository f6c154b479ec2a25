// The pieces from which text reports are made.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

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

using TextRows = std::vector<std::vector<std::string>>;

/// Indented lines with their columns lined up. `alignment` has '<' or '>' for each column.
[[nodiscard]] std::string aligned(const TextRows& rows, std::string_view alignment);

/// Breaks text into lines, each after the first indented. The first has `used` columns taken.
[[nodiscard]] std::string wrapped(std::string_view text, std::size_t indent = 0,
                                  std::size_t used = 0);

/// A line for each parameter and derived quantity: its value, error, interval and remarks.
[[nodiscard]] std::string estimates_text(const Result& result);

/// Empty if there are none; otherwise a blank line and a paragraph for each.
[[nodiscard]] std::string warnings_text(const Result& result);

}  // namespace talweg::report
