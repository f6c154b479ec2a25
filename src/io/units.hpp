// Whether new values of a predictor are in the unit that a model was made with.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "talweg/table.hpp"

namespace talweg {

/// What a model keeps of a column's unit: empty for plain numbers, and nothing if they may be dates
/// that have lost their unit. `value` is any of its values.
[[nodiscard]] std::optional<std::string> unit_to_keep(const ColumnView& column, double value);

/// Refuses a column that states another unit than `kept`, and dates for numbers or the reverse.
void require_unit(const Data& data, std::size_t index, std::span<const double> values,
                  const std::optional<std::string>& kept);

}  // namespace talweg
