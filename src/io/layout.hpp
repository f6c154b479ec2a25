// Where a table starts among the first lines of a text, and how it is written.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "io/row_parser.hpp"
#include "io/runs.hpp"

namespace talweg::io {

struct Layout {
  RowStyle style;
  /// Names and units, without values.
  std::vector<Column> columns;
  /// The header's first line, or `first_row` where there is none.
  std::size_t top = 0;
  std::size_t first_row = 0;
  /// The run of lines that all this was learned from, and the rows in it.
  Run run;
  std::size_t rows = 0;
  /// More lines might show the decimal mark, or that a column holds labels.
  bool undecided = false;
  /// What makes the first row ambiguous, if anything does.
  std::string doubt;

  [[nodiscard]] bool has_header() const { return top < first_row; }
  [[nodiscard]] std::size_t count(ColumnStyle::Kind kind) const;
  [[nodiscard]] std::size_t value_columns() const;
  /// Whether this is a table in its own right, rather than settings beside the other.
  [[nodiscard]] bool rivals(const Layout& other) const;
};

/// The first table in the lines.
[[nodiscard]] std::optional<Layout> find_layout(Lines lines, const ReadOptions& options);

}  // namespace talweg::io
