// Reading a whole table.
#include "talweg/read.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "core/fail.hpp"
#include "io/array.hpp"
#include "io/row_source.hpp"
#include "io/spellings.hpp"

namespace talweg {
namespace {

// Some programs write the numbers of rows and of columns above a table, as in "20 2".
Table unless_size_line(Table table, const ReadOptions& options) {
  const bool unnamed = table.columns.size() == 2 && table.columns[0].name.empty();
  if (options.header || !unnamed || table.rows() < 4) return table;
  const std::vector<double>& x = table.columns[0].values;
  const bool in_step = x[0] - x[1] == x[1] - x[2];
  if (x[0] != static_cast<double>(table.rows() - 1) || table.columns[1].values[0] != 2 || in_step) {
    return table;
  }
  fail(
      "{}: the first row, {} 2, may be the table's size; pass over it with --skip, or keep it with "
      "--header no",
      table.source, x[0]);
}

}  // namespace

Table io::read_table(Input input, const ReadOptions& options) {
  if (is_array(input)) return open_rows(std::move(input), options)->collect();
  const Replay replay = input.replay();
  Table table = unless_size_line(open_rows(std::move(input), options)->collect(), options);
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &Column::name);
  table.spellings = std::make_shared<Spellings>(replay, options, std::move(names), table.rows());
  return table;
}

Table read(const std::string& path, const ReadOptions& options) {
  return io::read_table(io::Input(path), options);
}

Table read_bytes(std::string_view bytes, const std::string& source, const ReadOptions& options) {
  return io::read_table(io::Input(bytes, source), options);
}

TableChoice::TableChoice(std::string_view text) : name(text) {
  if (text == "0") fail("--table counts from 1");
  if (text == "all") number = ReadOptions::all_tables;
  if (std::ranges::all_of(text, io::is_digit)) std::from_chars(text.begin(), text.end(), number);
}

char mark_named(std::string_view name) {
  if (name.size() == 1) return name[0];
  constexpr std::array<std::pair<std::string_view, char>, 7> marks = {{{"comma", ','},
                                                                       {"semicolon", ';'},
                                                                       {"tab", '\t'},
                                                                       {"\\t", '\t'},
                                                                       {"space", ' '},
                                                                       {"point", '.'},
                                                                       {"dot", '.'}}};
  for (const auto& [word, mark] : marks) {
    if (name == word) return mark;
  }
  fail("'{}' names no mark; give comma, semicolon, tab, space, point, or one character", name);
}

}  // namespace talweg
