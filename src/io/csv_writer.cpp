// Writing comma-separated values.
#include "io/csv_writer.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "core/text.hpp"

namespace talweg::io {
namespace {

bool starts_like_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n\"");
  return first != std::string_view::npos &&
         std::string_view("=+-@").find(text[first]) != std::string_view::npos;
}

}  // namespace

void CsvWriter::begin_cell() {
  if (cells_in_row_++ > 0) pending_ += ',';
}

void CsvWriter::number(double value) {
  begin_cell();
  if (std::isnan(value)) return;
  std::array<char, 32> digits{};
  char* const last = digits.data() + digits.size();
  // A count such as 100000 would otherwise be written as 1e+05.
  const bool whole = std::abs(value) < 1e15 && value == std::trunc(value);
  const auto written = whole ? std::to_chars(digits.data(), last, value, std::chars_format::fixed)
                             : std::to_chars(digits.data(), last, value);
  pending_.append(digits.data(), written.ptr);
}

void CsvWriter::text(std::string_view value) {
  begin_cell();
  constexpr std::string_view breaks = ",;\t\r\n";
  const bool quoted = value.find_first_of(",;\t\r\n\"") != std::string_view::npos ||
                      value.starts_with('#') || trim(value) != value;
  const bool is_number = std::isfinite(to_number(value).value_or(NAN));
  if (quoted) pending_ += '"';
  if (starts_like_formula(value) && !is_number) pending_ += '\'';
  for (std::size_t i = 0; i < value.size(); ++i) {
    pending_.append(value[i] == '"' ? 2 : 1, value[i]);
    // A spreadsheet that expects another separator ignores the quotes, and starts a cell here.
    if (value[i] != ',' && breaks.find(value[i]) != std::string_view::npos &&
        starts_like_formula(value.substr(i + 1))) {
      pending_ += '\'';
    }
  }
  if (quoted) pending_ += '"';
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
