// Columns of data: a Table owns them, and Data only looks at them.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace talweg {

namespace io {
class Spellings;
}

struct Column {
  /// The name that formulas use. Empty where the file has no header.
  std::string name;
  std::string unit;
  /// NaN marks a missing value. In a text column, each value is an index into `levels`.
  std::vector<double> values;
  /// The distinct texts of a text column, in order of first appearance. Empty for numbers.
  std::vector<std::string> levels;
};

/// A run of lines in a file that holds no rows of the table, and why.
struct PassedLines {
  std::size_t first = 0;
  std::size_t last = 0;
  std::string reason;
  /// Whether the lines lay among the data, so that a fit must count them as rows left out.
  bool among_rows = false;
};

struct Table {
  /// Where the table came from, for messages.
  std::string source;
  std::vector<Column> columns;
  /// How the file was understood, in words: "comma-separated, decimal point".
  std::string format;
  std::vector<PassedLines> passed;
  /// How the file spelled its numbers. It keeps 1.1 and 1.10 apart where they serve as labels.
  std::shared_ptr<const io::Spellings> spellings;

  [[nodiscard]] std::size_t rows() const { return columns.empty() ? 0 : columns[0].values.size(); }
};

struct ColumnView {
  std::string_view name;
  std::span<const double> values;
  std::string_view unit;
  std::span<const std::string> levels;
};

/// Named columns that live elsewhere, and must outlive it: `Data{{"t", t}, {"signal", s}}`.
struct Data {
  Data() = default;
  Data(std::initializer_list<ColumnView> views) : columns(views) {}
  Data(const Table& table);

  std::vector<ColumnView> columns;
  std::string_view source;
  /// Rows that the reader had to leave out.
  std::size_t unread_rows = 0;
  const io::Spellings* spellings = nullptr;

  [[nodiscard]] std::size_t rows() const { return columns.empty() ? 0 : columns[0].values.size(); }
};

}  // namespace talweg
