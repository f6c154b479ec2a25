// Writing comma-separated values.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "core/output_file.hpp"

namespace talweg::io {

/// Cells are added from left to right. Nothing is certain to be in the file until `commit`.
class CsvWriter {
 public:
  explicit CsvWriter(OutputFile& file) : file_(file) {}

  /// The shortest digits that read back as the same number. NaN is an empty cell.
  void number(double value);
  /// Text that a spreadsheet would run as a formula is written behind an apostrophe.
  void text(std::string_view value);
  void end_row();

  void header(std::span<const std::string> names);
  void row(std::span<const double> values);

  /// Writes what is left, and commits the file.
  void commit();

 private:
  OutputFile& file_;
  std::string pending_;
  std::size_t cells_in_row_ = 0;
  std::size_t row_start_ = 0;
};

/// Takes off the apostrophes that `CsvWriter::text` puts before formulas.
[[nodiscard]] std::string unguarded(std::string text);

}  // namespace talweg::io
