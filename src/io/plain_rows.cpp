// The quick way through ordinary rows, in one pass over their bytes. Whatever is in doubt is left
// to RowParser::examine, so a row means the same whichever way it is read.
#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>

#include "io/row_parser.hpp"

namespace talweg::io {
namespace {

// Every scan below stops at a line end, and the text is known to finish with one. Each returns
// where it stopped, or null to give up on the row.

bool ends_row(char c) { return c == '\n' || c == '\r'; }

const char* past_padding(const char* at, char separator) {
  while (*at == ' ' || (*at == '\t' && separator != '\t')) ++at;
  return at;
}

const char* scan_number(const char* at, const char* end, char decimal, double& value) {
  if (*at == '+' && is_digit(at[1])) ++at;
  const auto parsed = fast_float::from_chars_advanced(
      at, end, value,
      fast_float::parse_options{fast_float::chars_format::general, decimal == 0 ? '.' : decimal});
  if (parsed.ec != std::errc() || !std::isfinite(value)) return nullptr;
  if (decimal == 0 && std::find(at, parsed.ptr, '.') != parsed.ptr) return nullptr;
  return parsed.ptr;
}

const char* scan_text(const char* at, char separator, Cell& cell) {
  const char* const start = at;
  const char stop = cell.quoted ? '"' : separator;
  for (; *at != stop && !ends_row(*at) && (stop != ' ' || *at != '\t'); ++at) {
    if (*at == '"' || *at == '#' || *at == '\0' || *at == '\x1A') return nullptr;
  }
  cell.text = without_blanks({start, at});
  return at;
}

bool may_start_plain_row(char c) {
  return c != '#' && c != '%' && c != '!' && c != '/' && c != ';' && c != '`' && c != '\xEF';
}

}  // namespace

[[gnu::flatten]] const char* RowParser::plain_row(const char* at, const char* end, double* row) {
  const char separator = style_.separator;
  const std::size_t width = style_.columns.size();
  bool has_value = false;
  texts_.clear();
  for (std::size_t cell = 0; cell < style_.margin; ++cell) {
    if (*at++ != separator) return nullptr;
  }
  for (std::size_t column = 0; column < width; ++column) {
    const ColumnStyle& style = style_.columns[column];
    at = past_padding(at, separator);
    Cell cell{.quoted = *at == '"'};
    at += cell.quoted ? 1 : 0;
    if (!cell.quoted && (*at == separator || ends_row(*at))) {
      if (separator == ' ') return nullptr;
      row[column] = NAN;
    } else if (style.kind == ColumnStyle::number) {
      if (style.decimal == separator && !cell.quoted) return nullptr;
      at = scan_number(at, end, style.decimal, row[column]);
      has_value = true;
    } else if (style.kind == ColumnStyle::unknown || !may_start_plain_row(*at)) {
      return nullptr;
    } else if (at = scan_text(at, separator, cell); style.kind == ColumnStyle::text) {
      if (separator == ' ' && cell.text.find(':') != std::string_view::npos) return nullptr;
      if (column == 0 && is_summary_label(cell.text)) return nullptr;
      texts_.emplace_back(column, cell);
    } else {
      row[column] = seconds_in(cell.text).value_or(NAN);
      if (std::isnan(row[column]) || !style_.missing.empty()) return nullptr;
      has_value = true;
    }
    if (at == nullptr || (cell.quoted && *at++ != '"')) return nullptr;
    if (column + 1 == width) break;
    if (separator != ' ') at = past_padding(at, separator);
    if (*at != separator && (separator != ' ' || *at != '\t')) return nullptr;
    ++at;
  }
  while (*at == separator || is_blank(*at)) ++at;
  if (!ends_row(*at) || !has_value) return nullptr;
  return at + (at[0] == '\r' && at + 1 < end && at[1] == '\n' ? 2 : 1);
}

void RowParser::finish_plain_row(double* row, std::span<Column> columns) {
  for (std::size_t column = 0; !missing_numbers_.empty() && column < columns.size(); ++column) {
    if (style_.columns[column].kind == ColumnStyle::number &&
        std::ranges::find(missing_numbers_, row[column]) != missing_numbers_.end()) {
      row[column] = NAN;
    }
  }
  for (const auto& [column, cell] : texts_) row[column] = level_of(cell, column, columns);
}

std::size_t RowParser::accept_plain(std::string_view& text, std::span<double> block,
                                    std::span<Column> columns) {
  // A carriage return at the very end may be half of a line end.
  const char* end = text.data() + text.size() - (text.ends_with('\r') ? 1 : 0);
  while (end != text.data() && !ends_row(end[-1])) --end;

  const std::size_t width = columns.size();
  const std::size_t most = block.size() / width;
  const char* at = text.data();
  std::size_t rows = 0;
  for (; rows < most && at != end; ++rows) {
    double* row = block.data() + rows * width;
    const char* next = plain_row(at, end, row);
    if (next == nullptr) break;
    if (!texts_.empty() || !missing_numbers_.empty()) finish_plain_row(row, columns);
    at = next;
  }
  text.remove_prefix(at - text.data());
  return rows;
}

}  // namespace talweg::io
