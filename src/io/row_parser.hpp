// Turning the lines of one table into rows of numbers.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/cell_value.hpp"
#include "io/levels.hpp"
#include "io/lines.hpp"
#include "talweg/table.hpp"

namespace talweg::io {

class CellEnds;

/// What the rows seen so far have shown about a column.
struct ColumnStyle {
  enum Kind { unknown, number, time, text };

  Kind kind = unknown;
  /// 0 while only whole numbers have been seen.
  char decimal = 0;
  /// Whether the other mark is known to group thousands, so that 1,234 has one reading.
  bool grouped = false;
  /// 1.234 stands beside whole numbers such as 987, and nothing shows that its point is decimal.
  bool point_in_doubt = false;
  /// The labels are codes of two capitals, so NA is one of them.
  bool holds_codes = false;
  /// The one sign that its numbers may have.
  std::string_view currency;

  [[nodiscard]] bool holds_values() const { return kind == number || kind == time; }
};

struct RowStyle {
  char separator = ',';
  /// Empty cells before the first column.
  std::size_t margin = 0;
  std::vector<ColumnStyle> columns;
  std::vector<std::string> missing;
};

/// How a line compares with the table's rows.
struct LineReading {
  LineKind kind = LineKind::content;
  bool is_row = false;
  /// From the margin on.
  std::size_t cells = 0;
  std::size_t values = 0;
  std::size_t words = 0;
  /// The value in the key column, or NaN.
  double key = NAN;
  /// Not a row, but it has a row's cells and a value in the key column.
  bool like_row = false;
  /// Not a row, but it has a row's cells, a value, and only one cell out of place.
  bool near_row = false;
  /// Only words over the columns, one for most of them.
  bool like_header = false;
  /// Words, in no shape that a row or a header has.
  bool like_title = false;

  [[nodiscard]] bool misfit() const { return kind == LineKind::content && !is_row; }
};

class RowParser {
 public:
  explicit RowParser(RowStyle style = {});

  [[nodiscard]] const RowStyle& style() const { return style_; }
  /// The first column of numbers or times: usually x.
  [[nodiscard]] std::size_t key() const { return key_; }

  /// Judges any line, and changes nothing about the table.
  LineReading examine(std::string_view line);
  /// The cells of the line last examined.
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }
  /// The cell that is out of place, if that line was `near_row`.
  [[nodiscard]] std::string_view offending_text() const { return cells_[offender_].text; }
  /// Why the line last examined is not a row, and the options that would make it one.
  [[nodiscard]] std::string complaint(std::span<const Column> columns) const;
  /// How that line's label reads, if no row before it had the same.
  [[nodiscard]] Summary summary(std::span<const Column> columns) const;
  /// Whether a comment would be a row if its mark were part of its label.
  [[nodiscard]] bool may_be_labelled_row(std::string_view comment);
  /// Takes the line last examined as a row.
  void accept(std::span<double> row, std::span<Column> columns);

  /// The quick way through rows that need no judgement. Stops before any other line, or one whose
  /// end is not in the text. Returns the number of rows, and moves the text past them.
  std::size_t accept_plain(std::string_view& text, std::span<double> block,
                           std::span<Column> columns);

 private:
  void cut_into_cells(std::string_view line);
  LineReading judge(std::string_view line);
  /// The limit keeps a few short lines from standing for a vast table of missing values.
  [[nodiscard]] bool may_stop_after(std::size_t cells) const {
    return style_.separator != ' ' && cells >= 2 && style_.columns.size() <= 64 + 8 * cells;
  }
  [[nodiscard]] bool width_fits() const;
  [[nodiscard]] double value_of(std::size_t column) const;
  double level_of(const Cell& cell, std::size_t column, std::span<Column> columns);
  bool take_label(std::string_view text, std::size_t column, const Column& labels, double& value);
  const char* plain_row(const char* at, const char* end, CellEnds& ends, double* row,
                        std::span<const Column> columns);
  void finish_plain_row(double* row, std::span<Column> columns);

  RowStyle style_;
  std::size_t key_ = 0;
  MissingNumbers missing_numbers_;
  std::vector<LevelIndex> levels_;
  /// Some level has lost an apostrophe and kept one, so a cell spelled like it means another.
  bool levels_unescaped_ = false;
  std::vector<Cell> cells_;
  std::vector<Meaning> meanings_;
  std::size_t offender_ = 0;
  /// Those of the plain row in hand, with their columns.
  std::vector<std::pair<std::size_t, std::string_view>> new_labels_;
};

}  // namespace talweg::io
