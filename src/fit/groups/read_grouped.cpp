// Reading a file in which one column labels the groups.
#include "fit/groups/read_grouped.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "fit/binding/columns.hpp"
#include "io/input.hpp"

namespace talweg {
namespace {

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

}  // namespace

Table read_grouped(const std::string& path, ReadOptions options, std::string_view by) {
  if (by.empty()) return read(path, options);
  io::Input file(path);
  std::size_t room = file.size().value_or(0) + 1;
  while (file.peek(room).size() >= room) room *= 2;
  const std::string_view bytes = file.peek(room);
  Table table = read_bytes(bytes, file.name(), options);
  const std::size_t index = *chosen_column(table, by, "by");
  if (!table.columns[index].levels.empty()) return table;
  const std::string& name = table.columns[index].name;
  options.text.push_back(name.empty() ? std::to_string(index + 1) : name);
  Table labelled = read_bytes(bytes, file.name(), options);
  return std::move(loses_labels(table.columns[index], labelled.columns.at(index)) ? labelled
                                                                                  : table);
}

}  // namespace talweg
