// The quick way through ordinary rows, in one pass over their bytes. Whatever is in doubt is left
// to RowParser::examine, so a row means the same whichever way it is read.
#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "io/row_parser.hpp"
#include "io/short_number.hpp"

namespace talweg::io {
namespace {

// Every scan below stops at a line end, and the text is known to finish with one. Each returns
// where it stopped, or null to give up on the row.

bool ends_row(char c) { return c == '\n' || c == '\r'; }

const char* past_padding(const char* at, char separator) {
  while (*at == ' ' || (*at == '\t' && separator != '\t')) ++at;
  return at;
}

[[gnu::noinline]] const char* scan_any_number(const char* at, const char* end, char decimal,
                                              double& value) {
  if (*at == '+' && is_digit(at[1])) ++at;
  const auto parsed = fast_float::from_chars_advanced(
      at, end, value,
      fast_float::parse_options{fast_float::chars_format::general, decimal == 0 ? '.' : decimal});
  if (parsed.ec != std::errc() || !std::isfinite(value)) return nullptr;
  if (decimal == 0 && std::find(at, parsed.ptr, '.') != parsed.ptr) return nullptr;
  return parsed.ptr;
}

const char* scan_number(const char* at, const char* end, char decimal, double& value) {
  if (end - at >= short_number_reach) {
    const char* stop = scan_short_number(at, decimal == 0 ? '0' : decimal, value);
    if (stop != nullptr && (decimal != 0 || *stop != '.')) return stop;
  }
  return scan_any_number(at, end, decimal, value);
}

// The commonest row of all: short numbers, with nothing but one separator after each.
[[gnu::flatten]] const char* scan_bare_rows(const char* at, const char* end, char separator,
                                            char decimal, std::size_t width,
                                            std::span<double>& room) {
  double* value = room.data();
  const double* const last_row = value + room.size() - width;
  const char* row_start = at;
  for (std::size_t column = 0; end - at >= short_number_reach;) {
    at = scan_short_number(at, decimal, value[column]);
    if (at == nullptr) break;
    if (++column < width) {
      if (*at++ != separator) break;
      continue;
    }
    at += *at == '\r' ? 1 : 0;
    if (*at++ != '\n') break;
    row_start = at;
    value += width;
    column = 0;
    if (value > last_row) break;
  }
  room = room.subspan(value - room.data());
  return row_start;
}

// The decimal mark that all the columns share, or 0 unless they all hold numbers. Where none has
// shown a mark yet it is a digit, which never matches.
char shared_decimal(const RowStyle& style) {
  const char first = style.columns[0].decimal;
  const bool alike = std::ranges::all_of(style.columns, [&](const ColumnStyle& column) {
    return column.kind == ColumnStyle::number && column.decimal == first;
  });
  if (!alike || first == style.separator || style.margin > 0 || !style.missing.empty()) return 0;
  return first == 0 ? '0' : first;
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
    if (at == nullptr || (cell.quoted && *at != '"')) return nullptr;
    at += cell.quoted ? 1 : 0;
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
  const char* at = text.data();
  std::span<double> room = block;
  char decimal = shared_decimal(style_);
  for (std::size_t misses = 0; room.size() >= width && at != end; room = room.subspan(width)) {
    if (decimal != 0) {
      const char* const start =
          std::exchange(at, scan_bare_rows(at, end, style_.separator, decimal, width, room));
      if (room.size() < width || at == end) break;
      if (at == start && ++misses > 2) decimal = 0;
    }
    const char* next = plain_row(at, end, room.data());
    if (next == nullptr) break;
    if (!texts_.empty() || !missing_numbers_.empty()) finish_plain_row(room.data(), columns);
    at = next;
  }
  text.remove_prefix(at - text.data());
  return (block.size() - room.size()) / width;
}

}  // namespace talweg::io
