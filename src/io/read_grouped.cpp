// Reading a file in which one column labels the groups.
#include "io/read_grouped.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "io/columns.hpp"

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
  return read_grouped(io::Input(path), std::move(options), [&](const Table& table) {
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

}  // namespace talweg
