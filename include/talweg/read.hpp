// Reading a table from a file: delimited text, JCAMP-DX or NumPy's .npy, told apart by content.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/table.hpp"

namespace talweg {

/// Everything is found from the file by default. Where a file can be read in two ways, the error
/// names the option that settles it.
struct ReadOptions {
  static constexpr std::size_t all_tables = std::numeric_limits<std::size_t>::max();

  /// The character between cells. A space stands for any run of spaces and tabs.
  std::optional<char> separator;
  /// The decimal mark: '.' or ','.
  std::optional<char> decimal;
  /// Whether the table's first line names its columns, even if it holds only numbers.
  std::optional<bool> header;
  /// Lines to pass over at the top of the file.
  std::size_t skip = 0;
  /// Which of several tables to read, from 1, or `all_tables` to join them. 0 expects only one.
  std::size_t table = 0;
  /// Further spellings of a missing value, such as "overload" or "-999".
  std::vector<std::string> missing;
  /// Columns to read as text, by name or by number from 1.
  std::vector<std::string> text;
  /// Leave out, and count, the lines among the data that cannot be read.
  bool skip_bad_rows = false;
};

/// Reads a file, a pipe, or standard input for "-". Throws InputError, which names the file.
[[nodiscard]] Table read(const std::string& path, const ReadOptions& options = {});

/// Reads a file's contents from memory. `source` stands for its name in messages.
[[nodiscard]] Table read_bytes(std::string_view bytes, const std::string& source = "the data",
                               const ReadOptions& options = {});

/// "comma", "semicolon", "tab", "space", "point", or any one character, as that character.
[[nodiscard]] char mark_named(std::string_view name);

}  // namespace talweg
