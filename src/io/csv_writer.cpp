// Writing comma-separated values, in which no text can run as a spreadsheet formula.
#include "io/csv_writer.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/printable.hpp"
#include "core/text.hpp"

namespace talweg::io {
namespace {

// Apostrophes are passed over too, so that text which has its own gets one more, and keeps them.
bool starts_like_formula(std::string_view text) {
  constexpr std::array<std::string_view, 8> signs = {"=",      "+",      "-",      "@",
                                                     "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  text.remove_prefix(std::min(text.find_first_not_of(" \"'"), text.size()));
  return std::ranges::any_of(signs, [&](auto sign) { return text.starts_with(sign); });
}

// Puts an apostrophe wherever a formula could begin: at the start, and after a semicolon, which
// ends a cell in many countries whatever the quotes say. Numbers stay as they are. The text must
// be printable.
std::string guarded(const std::string& text) {
  if (std::isfinite(to_number(text).value_or(NAN))) return text;
  std::string safe;
  for (std::size_t at = 0; at < text.size(); safe += text[at++]) {
    const bool starts_cell = at == 0 || text[at - 1] == ';';
    if (starts_cell && starts_like_formula(std::string_view(text).substr(at))) safe += '\'';
  }
  return safe;
}

}  // namespace

std::string unguarded(std::string text) {
  std::size_t kept = 0;
  char before = ';';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c != '\'' || before != ';' || !starts_like_formula(std::string_view(text).substr(at)))
      text[kept++] = c;
    before = c;
  }
  text.resize(kept);
  return text;
}

void CsvWriter::number(double value) {
  if (cells_in_row_++ > 0) pending_ += ',';
  if (std::isnan(value)) return;
  std::array<char, 32> digits{};
  pending_.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}

void CsvWriter::text(std::string_view value) {
  if (cells_in_row_++ > 0) pending_ += ',';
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
