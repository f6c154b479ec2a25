// How a file was read, as text and as JSON.
#include "report/table_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace talweg {
namespace {

struct ColumnExtent {
  double lowest = NAN;
  double highest = NAN;
  std::size_t missing = 0;
};

ColumnExtent extent_of(const Column& column) {
  double lowest = INFINITY;
  double highest = -INFINITY;
  std::size_t missing = 0;
  for (const double value : column.values) {
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    missing += std::isnan(value) ? 1 : 0;
  }
  if (missing == column.values.size()) return {.missing = missing};
  return {lowest, highest, missing};
}

std::string shown_cell(const Column& column, double value) {
  if (std::isnan(value)) return "-";
  if (!column.levels.empty()) return column.levels[static_cast<std::size_t>(value)];
  return fmt::format("{:.13g}", value);
}

using ColumnLine = std::array<std::string, 8>;

ColumnLine column_line(const Table& table, std::size_t index) {
  const Column& column = table.columns[index];
  const ColumnExtent extent = extent_of(column);
  const bool text = !column.levels.empty();
  const bool empty = column.values.empty();
  return {std::to_string(index + 1),
          column.name,
          text ? fmt::format("text, {}", count_of(column.levels.size(), "value")) : column.unit,
          shown_cell(column, empty ? NAN : column.values.front()),
          shown_cell(column, empty ? NAN : column.values.back()),
          text ? "" : shown_cell(column, extent.lowest),
          text ? "" : shown_cell(column, extent.highest),
          extent.missing > 0 ? std::to_string(extent.missing) : ""};
}

std::string columns_text(const Table& table) {
  constexpr std::size_t most_listed = 40;
  const std::size_t count = table.columns.size();
  std::vector<ColumnLine> lines = {
      {"", "name", "unit", "first", "last", "lowest", "highest", "missing"}};
  for (std::size_t index = 0; index < count; ++index) {
    if (index + 1 == most_listed && count > most_listed) {
      lines.push_back({"..."});
      index = count - 1;
    }
    lines.push_back(column_line(table, index));
  }
  std::vector<std::string> rows(lines.size());
  for (std::size_t field = 0; field < lines[0].size(); ++field) {
    std::size_t width = 0;
    for (const ColumnLine& line : lines) width = std::max(width, line[field].size());
    const bool words = field == 1 || field == 2;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      rows[row] += words ? fmt::format("  {:<{}}", lines[row][field], width)
                         : fmt::format("  {:>{}}", lines[row][field], width);
    }
  }
  std::string text;
  for (const std::string& row : rows) text += row.substr(0, row.find_last_not_of(' ') + 1) + "\n";
  return text;
}

std::string passed_text(const Table& table) {
  constexpr std::size_t most_listed = 20;
  if (table.passed.empty()) return {};
  std::string text = "\nLines passed over:\n";
  for (std::size_t i = 0; i < std::min(table.passed.size(), most_listed); ++i) {
    const PassedLines& lines = table.passed[i];
    const std::string range = lines.first == lines.last
                                  ? std::to_string(lines.first)
                                  : fmt::format("{}-{}", lines.first, lines.last);
    text += fmt::format("  {:<11} {}\n", range, lines.reason);
  }
  if (table.passed.size() > most_listed) {
    text += fmt::format("  and {} more; --json lists them\n", table.passed.size() - most_listed);
  }
  return text;
}

nlohmann::ordered_json column_json(const Column& column) {
  const auto cell = [&](double value) -> nlohmann::ordered_json {
    if (column.levels.empty() || std::isnan(value)) return value;
    return shown_cell(column, value);
  };
  const ColumnExtent extent = extent_of(column);
  nlohmann::ordered_json json;
  json["name"] = column.name;
  json["unit"] = column.unit;
  json["type"] = column.levels.empty() ? "number" : "text";
  json["first"] = cell(column.values.empty() ? NAN : column.values.front());
  json["last"] = cell(column.values.empty() ? NAN : column.values.back());
  if (column.levels.empty()) {
    json["min"] = extent.lowest;
    json["max"] = extent.highest;
  } else {
    json["distinct"] = column.levels.size();
  }
  json["missing"] = extent.missing;
  return json;
}

}  // namespace

std::string table_text(const Table& table) {
  std::string text = fmt::format("{}: {}, {} ({})\n", table.source, count_of(table.rows(), "row"),
                                 count_of(table.columns.size(), "column"), table.format);
  if (const std::size_t unread = Data(table).unread_rows; unread > 0) {
    text += fmt::format("{} left out\n", count_of(unread, "row"));
  }
  return text + "\n" + columns_text(table) + passed_text(table);
}

std::string table_json(const Table& table) {
  nlohmann::ordered_json json;
  json["format"] = 1;
  json["source"] = table.source;
  json["read_as"] = table.format;
  json["rows"] = table.rows();
  json["rows_skipped"] = Data(table).unread_rows;
  json["columns"] = nlohmann::ordered_json::array();
  json["passed"] = nlohmann::ordered_json::array();
  for (const Column& column : table.columns) json["columns"].push_back(column_json(column));
  for (const PassedLines& lines : table.passed) {
    nlohmann::ordered_json& entry = json["passed"].emplace_back();
    entry["first"] = lines.first;
    entry["last"] = lines.last;
    entry["reason"] = lines.reason;
    entry["among_rows"] = lines.among_rows;
  }
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace talweg
