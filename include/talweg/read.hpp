// Reading a table from a file: delimited text, JCAMP-DX or NumPy's .npy, told apart by content.
#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/options.hpp"
#include "talweg/table.hpp"

namespace talweg {

// clang-format off
#define TALWEG_READ_OPTIONS(X)                                                                     \
  X(std::optional<char>, separator, {}, "S",                                                       \
    "Between cells: `comma`, `semicolon`, `tab`, `space` (any run of blanks), or one character")   \
  X(std::optional<char>, decimal, {}, "point|comma",                                               \
    "The decimal mark. The other mark may then group thousands")                                   \
  X(std::optional<bool>, header, {}, "yes|no",                                                     \
    "Whether the table's first line names its columns, even if it holds only numbers")             \
  X(std::size_t, skip, 0, "N", "Pass over this many lines at the top of the file")                 \
  X(std::size_t, table, 0, "N|all",                                                                \
    "Which of several tables to read, from 1; `all` joins those that have the same columns")       \
  X(std::vector<std::string>, missing, {}, "WORD", "Another spelling of a missing value, such as " \
    "`overload` or `-999`. A number applies to arrays and JCAMP-DX too")                           \
  X(std::vector<std::string>, text, {}, "COLUMN", "Read this column, by name or number, as text")  \
  X(bool, skip_bad_rows, false, "", "Leave out, and count, the rows that cannot be read")
// clang-format on

/// Everything is found from the file by default. Where a file can be read in two ways, the error
/// names the option that settles it.
struct ReadOptions {
  static constexpr std::size_t all_tables = std::numeric_limits<std::size_t>::max();

  TALWEG_READ_OPTIONS(TALWEG_OPTION_FIELD)
};

/// Reads a file, a pipe, or standard input for "-". Throws InputError, which names the file.
[[nodiscard]] Table read(const std::string& path, const ReadOptions& options = {});

/// Reads a file's contents from memory. `source` stands for its name in messages.
[[nodiscard]] Table read_bytes(std::string_view bytes, const std::string& source = "the data",
                               const ReadOptions& options = {});

/// "comma", "semicolon", "tab", "space", "point", or any one character, as that character.
[[nodiscard]] char mark_named(std::string_view name);

}  // namespace talweg
