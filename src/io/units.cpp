// Whether new values of a predictor are in the unit that a model was made with.
#include "io/units.hpp"

#include <algorithm>
#include <array>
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

bool differ_in_prefix(std::string_view a, std::string_view b) {
  for (std::size_t length = 0; length <= 2 && length < a.size(); ++length) {
    const std::string_view base = a.substr(length);
    if (!b.ends_with(base)) continue;
    const auto own = power_of_prefix(a.substr(0, length));
    const auto other = power_of_prefix(b.substr(0, b.size() - base.size()));
    if (own && other) return own != other;
  }
  return false;
}

}  // namespace

std::optional<int> power_of_prefix(std::string_view prefix) {
  constexpr std::array<std::string_view, 15> prefixes = {
      "f", "p", "n", "u", "\u00B5", "\u03BC", "m", "c", "d", "", "h", "k", "M", "G", "T"};
  constexpr std::array powers = {-15, -12, -9, -6, -6, -6, -3, -2, -1, 0, 2, 3, 6, 9, 12};
  const auto* found = std::ranges::find(prefixes, prefix);
  return found != prefixes.end() ? std::optional(powers.at(found - prefixes.begin()))
                                 : std::nullopt;
}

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
