// Looking ahead from a line that interrupts a table's rows.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "io/input.hpp"
#include "io/row_parser.hpp"
#include "io/trend.hpp"

namespace talweg::io {

/// The lines from one that is not a row up to the next that is, or as far as is worth looking.
struct Gap {
  std::vector<LineReading> lines;
  bool row_follows = false;
  bool restarts = false;
  bool continues = false;
  bool has_header = false;
  /// Its first lines seem to be more rows, with a cell that is lost or unreadable.
  bool holds_rows = false;
};

[[nodiscard]] Gap look_ahead(Input& input, RowParser& parser, const Trend& trend);

/// How many lines from here close the table with its total, mean and so on. A label that comes
/// twice, as "total" does in a binding assay, names a group instead.
[[nodiscard]] std::size_t closing_summaries(Input& input, RowParser& parser,
                                            std::span<const Column> columns);

}  // namespace talweg::io
