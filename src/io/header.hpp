// Reading the names and units of columns from the lines above the rows.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "io/row_parser.hpp"
#include "io/runs.hpp"

namespace talweg::io {

struct Header {
  /// The line of the names. Units, if any, are on the next line that is not empty.
  std::size_t line = 0;
  /// One for each column, or more where the rows leave their last columns out.
  std::vector<std::string> names;
  std::vector<std::string> units;
  /// There were fewer names than columns.
  bool partial = false;
};

/// The header that ends the lines, if they end in one.
[[nodiscard]] std::optional<Header> find_header(Lines above, const RowStyle& style);

/// The line's cells as names, whatever they hold.
[[nodiscard]] Header header_from(Lines lines, std::size_t line, const RowStyle& style);

/// Takes units out of names such as "time (s)", and makes the names distinct.
[[nodiscard]] std::vector<Column> named_columns(const Header& header);

}  // namespace talweg::io
