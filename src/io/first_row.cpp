// What the values in a table's first rows say about its header.
#include "io/first_row.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.hpp"
#include "io/cell_value.hpp"

namespace talweg::io {
namespace {

// The first values of a column; NaN for a cell that holds none.
std::vector<double> leading_values(Lines lines, const Layout& layout, std::size_t column) {
  constexpr std::size_t most_rows = 32;
  const char decimal = layout.style.columns[column].decimal == ',' ? ',' : '.';
  std::vector<double> values;
  std::vector<Cell> cells;
  for (std::size_t line = layout.first_row; line < layout.run.end && values.size() < most_rows;
       ++line) {
    if (line_kind(lines[line], layout.style.separator) != LineKind::content) continue;
    split_cells(lines[line], layout.style.separator, cells);
    const std::string_view text = column < cells.size() ? cells[column].text : "";
    values.push_back(number_in(text, decimal).value_or(seconds_in(text).value_or(NAN)));
  }
  return values;
}

// The line above rows that are parted by spaces, if it has a word for each column but one.
std::optional<Header> words_one_short(Lines lines, const Layout& layout) {
  if (layout.style.separator != ' ' || layout.first_row == 0) return std::nullopt;
  const std::size_t line = layout.first_row - 1;
  if (line_kind(lines[line], ' ') != LineKind::content) return std::nullopt;
  Header header = header_from(lines, line, layout.style);
  const auto is_word = [](const std::string& name) {
    return !name.empty() && !name.ends_with(':') && !is_value(meaning_of(name));
  };
  if (!header.names[0].empty() ||
      !std::all_of(header.names.begin() + 1, header.names.end(), is_word))
    return std::nullopt;
  return header;
}

}  // namespace

void place_short_header(Lines lines, std::optional<Header>& header, Layout& layout) {
  const std::size_t width = layout.style.columns.size();
  if (width < 3) return;
  std::optional<Header> shifted = header ? header : words_one_short(lines, layout);
  if (!shifted) return;
  std::vector<std::string>& names = shifted->names;
  if (header) {
    if (!header->partial || names[0].empty() || names[width - 2].empty()) return;
    std::ranges::rotate(names, names.end() - 1);
  }
  const std::vector<double> first = leading_values(lines, layout, 0);
  const std::vector<double> second = leading_values(lines, layout, 1);
  const auto is_whole = [](double value) { return value >= 0 && value == std::floor(value); };
  const auto fails_to_rise = [](double a, double b) { return !(b > a); };
  if (first.size() < 3 || !std::ranges::all_of(first, is_whole) ||
      !std::ranges::all_of(leading_values(lines, layout, width - 1),
                           [](double value) { return !std::isnan(value); }))
    return;
  const bool counts = first[0] <= 1 && std::ranges::adjacent_find(first, [](double a, double b) {
                                         return b != a + 1;
                                       }) == first.end();
  const bool second_rises = std::ranges::adjacent_find(second, fails_to_rise) == second.end();
  // Between spaces, words that are not set over their columns may be a title.
  const bool surely_names = header || lines[shifted->line].starts_with("  ");
  const bool may_count = std::ranges::any_of(
      std::array{"x", "t", "channel"},
      [&](const char* name) { return header && equal_ignoring_case(names[1], name); });
  if (counts && second_rises && surely_names && !may_count) {
    header = std::move(shifted);
  } else if (surely_names ? counts || second_rises : counts && second_rises) {
    layout.doubt =
        "starts rows with one cell more than the line above has names, so the first column may "
        "be row numbers; give every column a name, or use --header no and choose --x and --y by "
        "number";
  }
}

void doubt_counting_row(Lines lines, Layout& layout) {
  constexpr std::size_t fewest_rows = 5;
  constexpr double most_steps = 3;
  std::vector<Cell> cells;
  split_cells(lines[layout.first_row], layout.style.separator, cells);
  if (cells.size() < 2 || cells.size() != layout.style.columns.size()) return;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (cells[column].text != std::to_string(column)) return;
  }
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const std::vector<double> values = leading_values(lines, layout, column);
    if (values.size() < fewest_rows) return;
    double step = 0;
    for (std::size_t row = 2; row < values.size(); ++row)
      step = std::fmax(step, std::abs(values[row] - values[row - 1]));
    if (std::abs(values[1] - values[0]) > most_steps * step) {
      layout.doubt =
          "may be the numbers that pandas gives to columns, or a row of values; use --header yes "
          "or --header no";
      return;
    }
  }
}

}  // namespace talweg::io
