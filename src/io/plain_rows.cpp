// The quick way through ordinary rows. Whatever is in doubt is left to RowParser::examine, so a row
// means the same whichever way it is read.
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "io/row_parser.hpp"
#include "io/short_number.hpp"

namespace talweg::io {

/// Yields the place of each separator, quote, '#' and control character, 64 bytes at a time.
class CellEnds {
 public:
  CellEnds(const char* start, const char* end, char separator)
      : block_(start), end_(end), separator_(separator), marks_(marks_in_block()) {}

  /// There must be one more.
  const char* next() {
    while (marks_ == 0) {
      block_ += block_size;
      marks_ = marks_in_block();
    }
    const char* const place = block_ + std::countr_zero(marks_);
    marks_ &= marks_ - 1;
    return place;
  }

 private:
  static constexpr std::ptrdiff_t block_size = 64;

  [[nodiscard]] std::uint64_t marks_in_block() const {
    std::uint64_t marks = 0;
#ifdef __SSE2__
    if (end_ - block_ >= block_size) {
#pragma GCC unroll 4
      for (int at = 0; at < block_size; at += 16) {
        unsigned char bytes __attribute__((vector_size(16))) = {};
        std::memcpy(&bytes, block_ + at, sizeof bytes);
        const auto marked = (bytes == static_cast<unsigned char>(separator_)) | (bytes < ' ') |
                            ((bytes | 1) == '#');
        marks |= static_cast<std::uint64_t>(_mm_movemask_epi8(__m128i(marked))) << at;
      }
      return marks;
    }
#endif
    for (int at = 0; at < std::min(block_size, end_ - block_); ++at) {
      const auto byte = static_cast<unsigned char>(block_[at]);
      const bool marked = block_[at] == separator_ || byte < ' ' || (byte | 1) == '#';
      marks |= static_cast<std::uint64_t>(marked) << at;
    }
    return marks;
  }

  const char* block_;
  const char* end_;
  char separator_;
  std::uint64_t marks_;
};

namespace {

// The text is known to finish with a line end, and every scan below stops at one.

// Moves `at` past a cell's padding and opening quote, and `stop` on to the mark after the cell.
// Returns the end of its text, or null to give up on the row.
const char* unwrap_cell(const char*& at, const char*& stop, CellEnds& ends, char separator) {
  while (*at == ' ' || (*at == '\t' && separator != '\t')) ++at;
  while (stop < at) stop = ends.next();
  if (*at != '"') return stop;
  ++at;
  do {
    stop = ends.next();
  } while (*stop == separator || *stop == '#');
  if (*stop != '"') return nullptr;
  const char* const quote = stop;
  stop = ends.next();
  return stop == quote + 1 ? quote : nullptr;
}

// Returns the start of the next line, or null if the row goes on.
const char* past_row_end(const char* stop, const char* end, CellEnds& ends, char separator) {
  if (*stop == '\n') return stop + 1;
  const char* at = stop;
  while (*at == separator || is_blank(*at)) ++at;
  if (!is_line_end(*at)) return nullptr;
  if (at[0] == '\r' && at + 1 < end && at[1] == '\n') ++at;
  while (stop < at) stop = ends.next();
  return at + 1;
}

// Any cell among values but a short number. False if it might change what is known of its column.
[[gnu::noinline]] bool take_other_value(std::string_view text, const ColumnStyle& style,
                                        double& value) {
  value = NAN;
  if (is_never_label(text) || text == "nan") return true;
  if (style.kind == ColumnStyle::time) {
    value = seconds_in(text).value_or(NAN);
  } else if (style.kind == ColumnStyle::number) {
    const bool knows_marks = style.grouped && style.decimal != 0;
    const auto is_doubtful = [&](char c) {
      return c == '$' || (c & 0x80) != 0 ||
             ((c == '.' || c == ',') && c != style.decimal && !knows_marks);
    };
    if (std::ranges::none_of(text, is_doubtful) && !text.ends_with(','))
      value = number_in(text, style.decimal == ',' ? ',' : '.').value_or(NAN);
  }
  return !std::isnan(value) || is_missing(text);
}

char decimal_or_digit(const ColumnStyle& style) { return style.decimal == 0 ? '0' : style.decimal; }

bool may_be_bare(const RowStyle& style) {
  return style.margin == 0 && style.missing.empty() &&
         style.columns[0].decimal != style.separator &&
         std::ranges::all_of(style.columns, [&](const ColumnStyle& column) {
           return column.kind == ColumnStyle::number && column.decimal == style.columns[0].decimal;
         });
}

// The commonest rows of all: short numbers, with nothing but one separator after each. Returns how
// many there were, and moves `row_start` past them.
[[gnu::flatten, gnu::noinline]] std::size_t take_bare_rows(const char*& row_start, const char* end,
                                                           const RowStyle& style,
                                                           std::span<double> block) {
  const std::size_t width = style.columns.size();
  const char separator = style.separator;
  const char decimal = decimal_or_digit(style.columns[0]);
  double* row = block.data();
  const double* const full = row + block.size() / width * width;
  const char* at = row_start;
  for (std::size_t column = 0; end - at >= short_number_reach && row != full;) {
    const char* const stop = scan_short_number(at, decimal, row[column]);
    if (stop == nullptr) break;
    at = stop + 1;
    if (++column < width) {
      if (*stop != separator) break;
      continue;
    }
    if (*stop == '\r' && *at == '\n') ++at;
    if (at[-1] != '\n') break;
    row_start = at;
    row += width;
    column = 0;
  }
  return (row - block.data()) / width;
}

bool may_start_comment(char c) {
  return c == '%' || c == '!' || c == '/' || c == ';' || c == '`' || c == '\xEF';
}

}  // namespace

// A label that is new to its column waits until the whole row is known to be plain.
bool RowParser::take_label(std::string_view text, std::size_t column, const Column& labels,
                           double& value) {
  if (style_.separator == ' ' && text.find(':') != std::string_view::npos) return false;
  const std::optional<std::size_t> known = levels_[column].find(text, labels.levels);
  if (known && !levels_unescaped_) {
    value = static_cast<double>(*known);
    return true;
  }
  new_labels_.emplace_back(column, text);
  return column > 0 || known || summary_in(text) == Summary::no;
}

const char* RowParser::plain_row(const char* at, const char* end, CellEnds& ends, double* row,
                                 std::span<const Column> columns) {
  const char separator = style_.separator;
  for (std::size_t cell = 0; cell < style_.margin; ++cell) {
    if (*at != separator) return nullptr;
    at = ends.next() + 1;
  }
  const char* const start = at;
  const ColumnStyle* const styles = style_.columns.data();
  bool has_value = false;
  const char* stop = nullptr;
  std::size_t column = 0;
  do {
    stop = ends.next();
    const char* const last = *at > '"' ? stop : unwrap_cell(at, stop, ends, separator);
    if (last == nullptr) return nullptr;
    const ColumnStyle& style = styles[column];
    if (style.kind == ColumnStyle::number && end - at >= short_number_reach &&
        take_short_number(at, last, decimal_or_digit(style), row[column])) {
      has_value = true;
    } else {
      const std::string_view text = without_blanks({at, last});
      if (at == stop && separator == ' ') return nullptr;
      if (column == 0 && *start != '"' && at != stop && may_start_comment(*at)) return nullptr;
      if (style.kind == ColumnStyle::text) {
        if (!take_label(text, column, columns[column], row[column])) return nullptr;
      } else if (std::ranges::count(style_.missing, text) > 0) {
        row[column] = NAN;
      } else {
        if (!take_other_value(text, style, row[column])) return nullptr;
        has_value |= !std::isnan(row[column]);
      }
    }
    at = stop + 1;
  } while (++column < columns.size() &&
           (*stop == separator || (separator == ' ' && *stop == '\t')));
  if (column < columns.size()) {
    if (!is_line_end(*stop) || !may_stop_after(column)) return nullptr;
    std::fill(row + column, row + columns.size(), NAN);
  }
  return has_value ? past_row_end(stop, end, ends, separator) : nullptr;
}

[[gnu::noinline]] void RowParser::finish_plain_row(double* row, std::span<Column> columns) {
  for (std::size_t column = 0; !missing_numbers_.empty() && column < columns.size(); ++column) {
    if (style_.columns[column].kind == ColumnStyle::number)
      missing_numbers_.blank({row + column, 1});
  }
  for (const auto& [column, text] : new_labels_) row[column] = level_of({text}, column, columns);
  new_labels_.clear();
}

[[gnu::flatten]] std::size_t RowParser::accept_plain(std::string_view& text,
                                                     std::span<double> block,
                                                     std::span<Column> columns) {
  // A carriage return at the very end may be half of a line end.
  const char* end = text.data() + text.size() - (text.ends_with('\r') ? 1 : 0);
  while (end != text.data() && !is_line_end(end[-1])) --end;

  const char* at = text.data();
  std::size_t rows = may_be_bare(style_) ? take_bare_rows(at, end, style_, block) : 0;
  CellEnds ends(at, end, style_.separator);
  new_labels_.clear();
  for (const std::size_t room = block.size() / columns.size(); rows < room && at != end; ++rows) {
    double* const row = &block[rows * columns.size()];
    const char* const next = plain_row(at, end, ends, row, columns);
    if (next == nullptr) break;
    if (!new_labels_.empty() || !missing_numbers_.empty()) finish_plain_row(row, columns);
    at = next;
  }
  text.remove_prefix(at - text.data());
  return rows;
}

}  // namespace talweg::io
