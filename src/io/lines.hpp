// Cutting text into lines, and lines into cells.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/cell_value.hpp"
#include "io/input.hpp"

namespace talweg::io {

inline bool is_line_end(char c) { return c == '\n' || c == '\r'; }

struct Line {
  /// Without its line end, a byte-order mark before it, or padding after it.
  std::string_view text;
  /// The offset of the next line.
  std::size_t end = 0;
  /// More than 1 where a quoted cell holds line ends.
  std::size_t count = 1;
};

/// The line that starts `offset` bytes into what is not yet consumed. With `quotes`, a quoted cell
/// may run over several lines.
[[nodiscard]] std::optional<Line> line_at(Input& input, std::size_t offset, bool quotes = true);

struct Cell {
  /// Trimmed, and without enclosing quotes. Quotes inside are still doubled.
  std::string_view text;
  bool quoted = false;
};

inline constexpr std::size_t most_columns = 1 << 20;

/// A space as the separator stands for any run of spaces and tabs. Stops one cell past the limit.
void split_cells(std::string_view line, char separator, std::vector<Cell>& cells);

[[nodiscard]] inline std::vector<Cell> cells_of(std::string_view line, char separator) {
  std::vector<Cell> cells;
  split_cells(line, separator, cells);
  return cells;
}

/// The number of cells, less the empty ones at the end.
[[nodiscard]] std::size_t filled_width(const std::vector<Cell>& cells);

enum class LineKind {
  empty,  ///< Nothing but blanks and separators, or a drawn rule.
  comment,
  content,
};

[[nodiscard]] LineKind line_kind(std::string_view line, char separator);

/// Whether it starts as "#2" does, which among labels is a label, and among numbers a comment.
[[nodiscard]] inline bool is_numbered(std::string_view line) {
  return line.size() > 1 && line[0] == '#' && is_digit(line[1]);
}

/// A cell's own text, printable.
[[nodiscard]] std::string text_of(const Cell& cell);
/// Printable, in quotes, and cut short for a message.
[[nodiscard]] std::string excerpt(std::string_view bytes);

}  // namespace talweg::io
