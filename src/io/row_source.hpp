// The rows of a file, a block at a time, in memory that does not grow with the file.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "io/input.hpp"
#include "talweg/read.hpp"

namespace talweg::io {

class RowSource {
 public:
  RowSource() = default;
  RowSource(const RowSource&) = delete;
  RowSource& operator=(const RowSource&) = delete;
  virtual ~RowSource() = default;

  /// Fills `block` with as many whole rows as fit, one after another, each of `width()` values, and
  /// returns their number: fewer only at the end, and 0 after it. The block must hold at least one
  /// row. NaN is a missing value, and text is an index into its column's levels.
  virtual std::size_t next(std::span<double> block) = 0;

  /// About how many rows there are in all, or 0 if nothing tells.
  [[nodiscard]] virtual std::size_t expected_rows() const = 0;

  /// The table without its values. Levels and passed lines grow as rows are read. Where the first
  /// row of a file is an axis, the columns' names are its numbers.
  [[nodiscard]] const Table& description() const { return table_; }
  [[nodiscard]] std::size_t width() const { return table_.columns.size(); }

  /// Reads all the remaining rows into a table. The source is spent afterwards.
  [[nodiscard]] Table collect();

 protected:
  Table table_;
};

/// What becomes of a line such as ",," above a row. Predictions keep it, to stay in line with rows.
enum class EmptyRows { pass, keep };

/// Opens delimited text, a workbook, JCAMP-DX, or an array of one or two dimensions.
[[nodiscard]] std::unique_ptr<RowSource> open_rows(Input input, const ReadOptions& options = {},
                                                   EmptyRows empty_rows = EmptyRows::pass);

/// All the rows, with a way back to how their numbers were spelled.
[[nodiscard]] Table read_table(Input input, const ReadOptions& options);

// What `open_rows` chooses among. Tests of a format consume nothing.

/// Throws if the input is empty, or is not plain text of a kind that can hold a table.
void require_plain_text(Input& input);
[[nodiscard]] bool is_jcamp(Input& input);
/// Decodes the whole spectrum, and verifies it against the checks that the file carries.
[[nodiscard]] std::unique_ptr<RowSource> open_jcamp(Input input, const ReadOptions& options);
/// In advice on choosing a table, `sheet` stands before its number.
[[nodiscard]] std::unique_ptr<RowSource> open_delimited(Input input, const ReadOptions& options,
                                                        EmptyRows empty_rows,
                                                        std::string sheet = {});
[[nodiscard]] inline bool is_zip(Input& input) { return input.peek(4).starts_with("PK\x03\x04"); }
/// Turns a sheet into delimited text, with a line for each of its rows.
[[nodiscard]] std::unique_ptr<RowSource> open_workbook(Input input, const ReadOptions& options,
                                                       EmptyRows empty_rows);

}  // namespace talweg::io
