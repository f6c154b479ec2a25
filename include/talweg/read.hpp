// Reading a file: delimited text, an .xlsx workbook, JCAMP-DX, .npy or TIFF, told apart by content.
#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/options.hpp"
#include "talweg/table.hpp"

namespace talweg {

/// One of a file's tables: `2`, `"all"`, or a workbook's sheet such as `"Kinetics"`.
struct TableChoice {
  TableChoice() = default;
  TableChoice(std::integral auto place) : number(static_cast<std::size_t>(place)) {}
  TableChoice(std::string_view text);
  TableChoice(const char* text) : TableChoice(std::string_view(text)) {}
  TableChoice(const std::string& text) : TableChoice(std::string_view(text)) {}

  operator std::size_t() const { return number; }

  /// From 1. It is 0 for a name, and where nothing is chosen.
  std::size_t number = 0;
  /// The choice, if it was given as text.
  std::string name;
};

// clang-format off
#define TALWEG_READ_OPTIONS(X)                                                                     \
  X(std::optional<char>, separator, {}, "S",                                                       \
    "Between cells: `comma`, `semicolon`, `tab`, `space` (any run of blanks), or one character")   \
  X(std::optional<char>, decimal, {}, "point|comma",                                               \
    "The decimal mark. The other mark may then group thousands")                                   \
  X(std::optional<bool>, header, {}, "yes|no",                                                     \
    "Whether the table's first line names its columns, even if it holds only numbers")             \
  X(std::size_t, skip, 0, "N", "Pass over this many lines at the top of the file")                 \
  X(TableChoice, table, {}, "N|NAME|all", "Which of several tables to read, from 1, or a "         \
    "workbook's sheet; `all` joins those that have the same columns")                              \
  X(std::vector<std::string>, missing, {}, "WORD", "Another spelling of a missing value, such as " \
    "`overload` or `-999`. A number applies to arrays and JCAMP-DX too")                           \
  X(std::vector<std::string>, text, {}, "COLUMN", "Read this column, by name or number, as text")  \
  X(bool, skip_bad_rows, false, "", "Leave out, and count, the rows that cannot be read")              \
  X(std::string, encoding, {}, "E",                                                                \
    "A text file's encoding, if it is not UTF-8: `windows-1252`, `latin1`, `utf-16` and so on")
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

struct NumberArray {
  std::vector<std::size_t> shape;
  /// With the last index varying fastest.
  std::vector<double> values;
  /// Where a batch takes the curves to run: a stack's pages, or else the last axis. Unset if the
  /// pages form several axes.
  std::optional<int> curve_axis;
};

/// Reads the whole of an .npy array or a TIFF stack, whose axes are its pages, rows and columns.
[[nodiscard]] NumberArray read_array(const std::string& path);

/// "comma", "semicolon", "tab", "space", "point", or any one character, as that character.
[[nodiscard]] char mark_named(std::string_view name);

}  // namespace talweg
