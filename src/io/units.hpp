// The units of columns: dates, prefixes, and whether two columns agree in theirs.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "talweg/table.hpp"

namespace talweg {

/// The unit of a column that was read from dates.
inline constexpr std::string_view dates_unit = "s since 1970-01-01";

[[nodiscard]] inline bool is_unit_of_dates(std::string_view unit) {
  return unit.starts_with("s since 1970");
}

/// The power of ten that some text stands for before a unit, if it is a prefix or empty.
[[nodiscard]] std::optional<int> power_of_prefix(std::string_view prefix);

/// Refuses errors that are a percentage of the response, or in another multiple of its unit.
void require_unit_of_response(const Data& data, std::size_t errors, std::size_t response);

/// What a model keeps of a column's unit: empty for plain numbers, and nothing if they may be dates
/// that have lost their unit. `value` is any of its values.
[[nodiscard]] std::optional<std::string> unit_to_keep(const ColumnView& column, double value);

/// Refuses a column that states another unit than `kept`, and dates for numbers or the reverse.
void require_unit(const Data& data, std::size_t index, std::span<const double> values,
                  const std::optional<std::string>& kept);

}  // namespace talweg
