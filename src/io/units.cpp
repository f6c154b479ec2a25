// Whether new values of a predictor are in the unit that a model was made with.
#include "io/units.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "io/columns.hpp"

namespace talweg {
namespace {

// In seconds: neither a year or a count of days, nor a timestamp in milliseconds.
bool may_be_timestamp(double value) {
  constexpr double least = 1e6;
  constexpr double most = 1e11;
  return std::abs(value) >= least && std::abs(value) <= most;
}

bool lacks_timestamps(std::span<const double> values) {
  return std::ranges::none_of(values, may_be_timestamp) &&
         std::ranges::any_of(values, [](double value) { return std::isfinite(value); });
}

}  // namespace

std::optional<std::string> unit_to_keep(const ColumnView& column, double value) {
  if (column.unit.empty() && !lacks_timestamps({&value, 1})) return std::nullopt;
  return std::string(column.unit);
}

void require_unit(const Data& data, std::size_t index, std::span<const double> values,
                  const std::optional<std::string>& kept) {
  const std::string_view unit = data.columns[index].unit;
  if (!kept || *kept == unit) return;
  const auto in_words = [](std::string_view stated) -> std::string {
    if (stated.empty()) return "plain numbers";
    return is_unit_of_dates(stated) ? "dates" : fmt::format("values in {}", stated);
  };
  const bool conflicts = unit.empty() ? is_unit_of_dates(*kept) && lacks_timestamps(values)
                                      : !kept->empty() || is_unit_of_dates(unit);
  if (!conflicts) return;
  fail("{}{} holds {}, but the model was made with {}; convert the column", place_of(data),
       column_label(data, index), in_words(unit), in_words(*kept));
}

}  // namespace talweg
