// How a file was read, as text and as JSON.
#include "report/table_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "io/columns.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace talweg {
namespace {

// NaN stands for a value that the column does not have.
struct ColumnSummary {
  double first = NAN;
  double last = NAN;
  double lowest = NAN;
  double highest = NAN;
  std::size_t missing = 0;
};

ColumnSummary summary_of(const Column& column) {
  if (column.values.empty()) return {};
  ColumnSummary summary = {column.values.front(), column.values.back(), INFINITY, -INFINITY};
  for (const double value : column.values) {
    summary.lowest = std::min(summary.lowest, value);
    summary.highest = std::max(summary.highest, value);
    summary.missing += std::isnan(value) ? 1 : 0;
  }
  return summary.missing < column.values.size() ? summary
                                                : ColumnSummary{.missing = summary.missing};
}

std::string shown_cell(const Column& column, double value) {
  if (std::isnan(value)) return "-";
  if (!column.levels.empty()) return column.levels[static_cast<std::size_t>(value)];
  return fmt::format("{:.13g}", value);
}

std::vector<std::string> column_line(const Table& table, std::size_t index) {
  const Column& column = table.columns[index];
  const auto [first, last, lowest, highest, missing] = summary_of(column);
  const bool text = !column.levels.empty();
  return {std::to_string(index + 1),
          column.name,
          text ? fmt::format("text, {}", count_of(column.levels.size(), "value")) : column.unit,
          shown_cell(column, first),
          shown_cell(column, last),
          text ? "" : shown_cell(column, lowest),
          text ? "" : shown_cell(column, highest),
          missing > 0 ? std::to_string(missing) : ""};
}

std::string columns_text(const Table& table) {
  constexpr std::size_t most_listed = 40;
  const std::size_t count = table.columns.size();
  report::TextRows lines = {{"", "name", "unit", "first", "last", "lowest", "highest", "missing"}};
  for (std::size_t index = 0; index < count; ++index) {
    if (index + 1 == most_listed && count > most_listed) {
      lines.push_back({"..."});
      index = count - 1;
    }
    lines.push_back(column_line(table, index));
  }
  return report::aligned(lines, "><<>>>>>");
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

report::Json column_json(const Column& column) {
  const auto cell = [&](double value) -> report::Json {
    if (column.levels.empty() || std::isnan(value)) return value;
    return shown_cell(column, value);
  };
  const auto [first, last, lowest, highest, missing] = summary_of(column);
  report::Json json;
  json["name"] = column.name;
  json["unit"] = column.unit;
  json["type"] = column.levels.empty() ? "number" : "text";
  json["first"] = cell(first);
  json["last"] = cell(last);
  if (column.levels.empty()) {
    json["min"] = lowest;
    json["max"] = highest;
  } else {
    json["distinct"] = column.levels.size();
  }
  json["missing"] = missing;
  return json;
}

}  // namespace

std::string table_text(const Table& table) {
  std::string text = fmt::format("{}: {}, {} ({})\n", table.source, count_of(table.rows(), "row"),
                                 count_of(table.columns.size(), "column"), table.format);
  if (const std::size_t unread = Data(table).unread_rows; unread > 0) {
    text += fmt::format("{} left out\n", count_of(unread, "row"));
  }
  if (const auto warning = encoding_warning(table)) text += report::wrapped(warning->message, 0);
  return text + "\n" + columns_text(table) + passed_text(table);
}

std::string table_json(const Table& table) {
  report::Json json;
  json["format"] = 1;
  json["source"] = table.source;
  json["read_as"] = table.format;
  json["rows"] = table.rows();
  json["rows_skipped"] = Data(table).unread_rows;
  json["columns"] = report::Json::array();
  json["passed"] = report::Json::array();
  for (const Column& column : table.columns) json["columns"].push_back(column_json(column));
  for (const auto& [first, last, reason, among_rows] : table.passed) {
    json["passed"].push_back(
        {{"first", first}, {"last", last}, {"reason", reason}, {"among_rows", among_rows}});
  }
  json["warnings"] = report::Json::array();
  if (const auto warning = encoding_warning(table))
    json["warnings"] = report::warnings_json(std::vector{*warning});
  return report::dump(json);
}

}  // namespace talweg
