// Finding columns, and deciding which are the response, the predictor and the errors.
#include "io/columns.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/fail.hpp"
#include "core/printable.hpp"
#include "core/text.hpp"
#include "io/cell_value.hpp"

namespace talweg {
namespace {

constexpr std::string_view encoding_advice =
    "give the file's encoding, such as --encoding windows-1252";

// It opens with a number, perhaps behind a sign or a currency, or has a date's many digits.
bool is_like_a_value(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" <>=~+-.($£€≤≥−");
  return (start != std::string_view::npos && io::is_digit(text[start])) ||
         (std::ranges::count_if(text, io::is_digit) > 4 &&
          text.find(' ') != std::string_view::npos);
}

}  // namespace

std::string column_label(const Data& data, std::size_t index) {
  const std::string_view name = data.columns[index].name;
  return name.empty() ? fmt::format("column {}", index + 1) : std::string(name);
}

std::string place_of(const Data& data) {
  return data.source.empty() ? "" : fmt::format("{}: ", data.source);
}

ColumnIndex column_named(const Data& data, std::string_view name, bool ignoring_case) {
  ColumnIndex found;
  for (std::size_t index = 0; index < data.columns.size() && !name.empty(); ++index) {
    const std::string_view own = data.columns[index].name;
    if (ignoring_case ? !equal_ignoring_case(own, name) : own != name) continue;
    if (found) {
      fail("{}'{}' could be column {} or column {}; rename one, or choose it by its number",
           place_of(data), name, *found + 1, index + 1);
    }
    found = index;
  }
  return found;
}

bool is_header_of(std::string_view header, std::string_view name, std::string_view unit) {
  if (unit.empty() || !header.starts_with(name)) return false;
  const std::string_view rest = trim(header.substr(name.size()));
  return rest.size() > 2 && rest.substr(1, rest.size() - 2) == unit;
}

ColumnIndex chosen_column(const Data& data, std::string_view choice, std::string_view purpose) {
  if (choice.empty()) return {};
  if (const ColumnIndex exact = column_named(data, choice, false)) return exact;
  const double number = to_number(choice).value_or(0);
  if (number >= 1 && number <= static_cast<double>(data.columns.size()) &&
      number == std::floor(number)) {
    return static_cast<std::size_t>(number) - 1;
  }
  if (const ColumnIndex near = column_named(data, choice, true)) return near;
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    const ColumnView& column = data.columns[index];
    if (is_header_of(choice, column.name, column.unit)) return index;
  }
  fail("{}there is no column '{}' to use as {}: {}", place_of(data), choice, purpose,
       describe_columns(data, choice));
}

std::string describe_columns(const Data& data, std::string_view wanted) {
  std::vector<std::string> names;
  for (const ColumnView& column : data.columns) {
    if (!column.name.empty()) names.emplace_back(column.name);
  }
  if (names.empty())
    return fmt::format("it has {} and no header", count_of(data.columns.size(), "column"));
  if (std::ranges::any_of(names, has_escape))
    return fmt::format("the columns are {}; {}", list_in_words(names), encoding_advice);
  return fmt::format("the columns are {}{}", list_in_words(names), suggestion(wanted, names));
}

void require_equal_lengths(const Data& data) {
  for (std::size_t index = 0; index < data.columns.size(); ++index) {
    const std::size_t rows = data.columns[index].values.size();
    if (rows == data.rows()) continue;
    fail("{}the columns differ in length: {} has {}, but {} has {}", place_of(data),
         column_label(data, index), count_of(rows, "row"), column_label(data, 0), data.rows());
  }
}

void require_numbers(const Data& data, std::size_t index) {
  const ColumnView& column = data.columns[index];
  if (column.levels.empty()) return;
  if (holds_unread_values(column)) {
    const auto word = std::ranges::find_if(
        column.levels, [](const std::string& level) { return !to_number(level); });
    fail(
        "{}{} holds text such as \"{}\", where numbers are needed; write it as numbers, name a "
        "word for no value with --missing, or choose other columns with --x and --y",
        place_of(data), column_label(data, index),
        word != column.levels.end() ? *word : column.levels[0]);
  }
  fail(R"({0}{1} holds text such as "{2}", where numbers are needed; test it as in '{1} == "{2}"')",
       place_of(data), column_label(data, index), column.levels[0]);
}

std::optional<Warning> encoding_warning(const Data& data) {
  const auto is_garbled = [](const ColumnView& column) {
    return has_escape(column.name) || has_escape(column.unit) ||
           std::ranges::any_of(column.levels, has_escape);
  };
  if (std::ranges::none_of(data.columns, is_garbled)) return {};
  return Warning{"encoding",
                 {},
                 fmt::format("Bytes that are not UTF-8 are shown as escapes such as \\xB5; {}.",
                             encoding_advice)};
}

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

Axes default_axes(const Data& data, Axes chosen) {
  const auto by_name = [&](ColumnIndex& axis, std::string_view name, ColumnIndex other) {
    for (const bool ignoring_case : {false, true}) {
      if (axis) return;
      axis = column_named(data, name, ignoring_case);
      if (axis == other) axis.reset();
    }
  };
  by_name(chosen.x, "x", chosen.y);
  by_name(chosen.y, "y", chosen.x);
  const RowIndex row_index = row_index_in(data);
  const bool skips_first =
      row_index == RowIndex::certain || (row_index == RowIndex::possible && chosen.x);
  for (std::size_t index = skips_first ? 1 : 0; index < data.columns.size(); ++index) {
    // Values that were read as text keep their place, so that to use them is refused.
    const ColumnView& column = data.columns[index];
    const bool labels = !column.levels.empty() && !holds_unread_values(column);
    if (labels || index == chosen.x || index == chosen.y) continue;
    if (!chosen.x) {
      chosen.x = index;
    } else if (!chosen.y) {
      chosen.y = index;
    }
  }
  if (!chosen.y) std::swap(chosen.x, chosen.y);
  return chosen;
}

ColumnIndex default_sigma(const Data& data) {
  if (lower_case(data.source).ends_with(".xye") && data.columns.size() > 2) return 2;
  for (const std::string_view name : {"sigma", "dy", "yerr"}) {
    if (const ColumnIndex found = column_named(data, name, true)) return found;
  }
  return {};
}

}  // namespace talweg
