// What a column's contents say about its place among the default axes.
#include "io/column_kinds.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/text.hpp"
#include "io/cell_value.hpp"
#include "io/columns.hpp"

namespace talweg {
namespace {

// It opens with a number, perhaps behind a sign or a currency, or has a date's many digits.
bool is_like_a_value(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" <>=~+-.($£€≤≥−");
  return (start != std::string_view::npos && io::is_digit(text[start])) ||
         (std::ranges::count_if(text, io::is_digit) > 4 &&
          text.find(' ') != std::string_view::npos);
}

}  // namespace

RowIndex row_index_in(const Data& data) {
  if (data.columns.size() < 3) return RowIndex::none;
  const ColumnView& first = data.columns[0];
  const bool nameless =
      first.name.empty() || first.name == "Unnamed: 0" || equal_ignoring_case(first.name, "index");
  if (!nameless || data.columns[1].name.empty() || !first.levels.empty() || first.values.empty())
    return RowIndex::none;
  const auto may_be_axis = [](const ColumnView& column) {
    return column.levels.empty() || holds_unread_values(column);
  };
  if (std::ranges::count_if(data.columns, may_be_axis) < 3) return RowIndex::none;
  bool counts = first.values[0] <= 1;
  double expected = first.values[0];
  for (const double value : first.values) {
    if (value < 0 || value != std::floor(value)) return RowIndex::none;
    counts = counts && value == expected;
    ++expected;
  }
  return counts ? RowIndex::certain : RowIndex::possible;
}

RowIndex row_index_in(const Data& data, std::string_view by) {
  const RowIndex index = row_index_in(data);
  if (index != RowIndex::possible || by.empty()) return index;
  const std::span<const double> keys = data.columns[*chosen_column(data, by, "by")].values;
  return std::ranges::adjacent_find(keys, std::not_equal_to()) == keys.end() ? RowIndex::certain
                                                                             : index;
}

bool holds_unread_values(const ColumnView& column) {
  constexpr std::size_t most_examined = 32;
  const auto sample = column.levels.first(std::min(column.levels.size(), most_examined));
  const std::size_t values = std::ranges::count_if(sample, is_like_a_value);
  return values > 0 && 2 * values >= sample.size();
}

}  // namespace talweg
