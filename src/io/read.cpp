// Reading a whole table.
#include "talweg/read.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "core/fail.hpp"
#include "io/read_grouped.hpp"
#include "io/row_source.hpp"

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

// Whether reading the labels as numbers loses them all, or makes two into one, as 1.1 and 1.10.
bool loses_labels(const Column& numbers, const Column& labels) {
  std::unordered_map<double, double> label_of;
  for (std::size_t row = 0; row < std::min(numbers.values.size(), labels.values.size()); ++row) {
    if (std::isnan(numbers.values[row])) continue;
    const double label = labels.values[row];
    if (label_of.try_emplace(numbers.values[row], label).first->second != label) return true;
  }
  return label_of.empty();
}

Table read_all(io::Input file, const ReadOptions& options) {
  return unless_size_line(io::open_rows(std::move(file), options)->collect(), options);
}

}  // namespace

Table read(const std::string& path, const ReadOptions& options) {
  return read_all(io::Input(path), options);
}

Table read_bytes(std::string_view bytes, const std::string& source, const ReadOptions& options) {
  return read_all(io::Input(bytes, source), options);
}

Table read_grouped(const std::string& path, ReadOptions options, std::string_view by) {
  return read_grouped(io::Input(path), std::move(options), by);
}

Table read_grouped(io::Input file, ReadOptions options, std::string_view by) {
  if (by.empty()) return read_all(std::move(file), options);
  return read_grouped(std::move(file), std::move(options), [&](const Table& table) {
    return std::vector{*chosen_column(table, by, "by")};
  });
}

Table read_grouped(io::Input file, ReadOptions options,
                   const std::function<std::vector<std::size_t>(const Table&)>& labels_in) {
  std::size_t room = file.size().value_or(0) + 1;
  while (file.peek(room).size() >= room) room *= 2;
  const std::string_view bytes = file.peek(room);
  Table table = read_bytes(bytes, file.name(), options);
  std::vector<std::size_t> numeric = labels_in(table);
  std::erase_if(numeric, [&](std::size_t index) { return !table.columns[index].levels.empty(); });
  if (numeric.empty()) return table;
  for (const std::size_t index : numeric) {
    const std::string& name = table.columns[index].name;
    options.text.push_back(name.empty() ? std::to_string(index + 1) : name);
  }
  Table labelled = read_bytes(bytes, file.name(), options);
  const auto keeps_labels = [&](std::size_t index) {
    return !loses_labels(table.columns[index], labelled.columns.at(index));
  };
  if (std::ranges::all_of(numeric, keeps_labels)) return table;
  for (const std::size_t index : numeric) {
    if (keeps_labels(index) && table.rows() == labelled.rows())
      labelled.columns[index] = std::move(table.columns[index]);
  }
  return labelled;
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
