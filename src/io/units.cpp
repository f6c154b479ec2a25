// Whether new values of a predictor are in the unit that a model was made with.
#include "io/units.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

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

// The power of ten that some text stands for before a unit.
std::optional<int> power_of(std::string_view prefix) {
  constexpr auto powers = std::to_array<std::pair<std::string_view, int>>({{"p", -12},
                                                                           {"n", -9},
                                                                           {"u", -6},
                                                                           {"\u00B5", -6},
                                                                           {"\u03BC", -6},
                                                                           {"m", -3},
                                                                           {"c", -2},
                                                                           {"", 0},
                                                                           {"k", 3},
                                                                           {"M", 6},
                                                                           {"G", 9}});
  const auto* found = std::ranges::find(powers, prefix, &std::pair<std::string_view, int>::first);
  return found != powers.end() ? std::optional(found->second) : std::nullopt;
}

bool differ_in_prefix(std::string_view a, std::string_view b) {
  for (std::size_t length = 0; length <= 2 && length < a.size(); ++length) {
    const std::string_view base = a.substr(length);
    if (!b.ends_with(base)) continue;
    const auto own = power_of(a.substr(0, length));
    const auto other = power_of(b.substr(0, b.size() - base.size()));
    if (own && other) return own != other;
  }
  return false;
}

}  // namespace

void require_unit_of_response(const Data& data, std::size_t errors, std::size_t response) {
  const std::string_view unit = data.columns[errors].unit;
  const std::string_view wanted = data.columns[response].unit;
  if (unit == "%" ? wanted.find('%') != wanted.npos : !differ_in_prefix(unit, wanted)) return;
  fail("{}{} looks like the errors of {}, but is in {}{}; convert it, or choose sigma yourself",
       place_of(data), column_label(data, errors), column_label(data, response), unit,
       wanted.empty() ? "" : fmt::format(" and not in {}", wanted));
}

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
