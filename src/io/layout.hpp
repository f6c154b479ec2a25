// Where a table starts among the first lines of a text, and how it is written.
//
// The heaviest run of lines shows what a row looks like. From there the table is followed upward,
// past any damage, to its header. Damage is included, so that reading it stops with a message.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/row_parser.hpp"
#include "talweg/read.hpp"

namespace talweg::io {

using Lines = std::span<const std::string_view>;

/// Lines of one shape, with nothing between them but empty lines and comments.
struct Run {
  char separator = ',';
  std::size_t first = 0;
  std::size_t end = 0;
  /// About how many numbers it holds, with less credit for those that look like settings.
  double weight = 0;
  /// Lines that start as "#2" does are rows.
  bool numbered = false;

  [[nodiscard]] bool counts(std::string_view line) const {
    return line_kind(line, separator) == LineKind::content || (numbered && is_numbered(line));
  }
};

struct Survey {
  RowStyle style;
  /// Some column has numbers such as 1,234, and nothing yet shows how to read them.
  bool undecided = false;
  /// Every number is whole, so commas between them might be decimal marks.
  bool only_whole = true;
};

struct Header {
  /// The line of the names. Units, if any, are on the next line that is not empty.
  std::size_t line = 0;
  /// One for each column, or more where the rows leave their last columns out.
  std::vector<std::string> names;
  std::vector<std::string> units;
  /// There were fewer names than columns.
  bool partial = false;
};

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
  [[nodiscard]] bool has(ColumnStyle::Kind kind) const {
    return std::ranges::count(style.columns, kind, &ColumnStyle::kind) > 0;
  }
  [[nodiscard]] std::size_t value_columns() const {
    return std::ranges::count_if(style.columns, &ColumnStyle::holds_values);
  }
  /// Whether this is a table in its own right, rather than settings beside the other.
  [[nodiscard]] bool rivals(const Layout& other) const;
};

struct Sample {
  std::size_t lines = 0;
  bool reaches_end = false;
  std::optional<Layout> layout;
};

/// Looks at as many of the next lines as it takes to find a table among them, and consumes none.
[[nodiscard]] Sample sample_table(Input& input, const ReadOptions& options);

// Its stages, in order.

/// Tries each separator, and returns the heaviest run; the earliest among equals.
[[nodiscard]] std::optional<Run> heaviest_run(Lines lines, const ReadOptions& options);

[[nodiscard]] Survey survey_columns(Lines lines, const Run& run, const ReadOptions& options);

/// Sets the layout's first row, or its doubt, and returns the header if there is one.
[[nodiscard]] std::optional<Header> find_first_row(Lines lines, const ReadOptions& options,
                                                   Layout& layout);

/// The header that ends the lines, if they end in one.
[[nodiscard]] std::optional<Header> find_header(Lines above, const RowStyle& style);

/// The line's cells as names, whatever they hold.
[[nodiscard]] Header header_from(Lines lines, std::size_t line, const RowStyle& style);

/// Takes units out of names such as "time (s)", and makes the names distinct.
[[nodiscard]] std::vector<Column> named_columns(const Header& header);

/// Those from `first` to the run's end that are neither empty nor comments.
[[nodiscard]] std::vector<std::string_view> content_lines(Lines lines, std::size_t first,
                                                          const Run& run);

}  // namespace talweg::io
