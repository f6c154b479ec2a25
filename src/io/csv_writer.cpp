// Writing comma-separated values.
#include "io/csv_writer.hpp"

#include <fmt/compile.h>

#include <array>
#include <cmath>

#include "core/printable.hpp"
#include "io/formula_guard.hpp"

namespace talweg::io {

void CsvWriter::begin_cell() {
  if (cells_in_row_++ > 0) pending_ += ',';
}

void CsvWriter::number(double value) {
  begin_cell();
  if (std::isnan(value)) return;
  std::array<char, 32> digits{};
  pending_.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}

void CsvWriter::text(std::string_view value) {
  begin_cell();
  const std::string safe = guarded(printable(value));
  // The reader takes a line that starts with one of these marks for a comment.
  const bool quoted = safe.find_first_of(",;\"") != std::string::npos || safe.ends_with(' ') ||
                      safe.find_first_of(" #%!/`") == 0;
  if (!quoted) {
    pending_ += safe;
    return;
  }
  pending_ += '"';
  for (const char c : safe) pending_.append(c == '"' ? 2 : 1, c);
  pending_ += '"';
}

void CsvWriter::end_row() {
  constexpr std::size_t bytes_per_write = 1 << 16;
  // A row of one missing value must not look like an empty line.
  if (cells_in_row_ == 1 && pending_.size() == row_start_) pending_ += "\"\"";
  pending_ += '\n';
  cells_in_row_ = 0;
  if (pending_.size() >= bytes_per_write) {
    file_.write(pending_);
    pending_.clear();
  }
  row_start_ = pending_.size();
}

void CsvWriter::header(std::span<const std::string> names) {
  for (const std::string& name : names) text(name);
  end_row();
}

void CsvWriter::row(std::span<const double> values) {
  for (const double value : values) number(value);
  end_row();
}

void CsvWriter::commit() {
  file_.write(pending_);
  pending_.clear();
  file_.commit();
}

}  // namespace talweg::io
