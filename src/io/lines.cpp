// Cutting text into lines, and lines into cells.
#include "io/lines.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/printable.hpp"
#include "io/cell_value.hpp"
#include "io/csv_writer.hpp"

namespace talweg::io {
namespace {

bool may_separate(char c) { return is_blank(c) || c == ',' || c == ';' || c == '|'; }

// The offset of the first line end at or after `offset`, or of the input's end.
std::size_t find_line_end(Input& input, std::size_t offset) {
  constexpr std::size_t longest_line = 256 << 20;
  for (std::size_t end = offset;;) {
    const std::string_view bytes = input.peek(end + 1);
    if (end >= bytes.size()) return bytes.size();
    end = std::find_if(bytes.begin() + end, bytes.end(), is_line_end) - bytes.begin();
    if (end < bytes.size()) return end;
    if (end - offset > longest_line) fail("{} has a line of more than 256 MB", input.name());
  }
}

std::size_t after_line_end(Input& input, std::size_t end) {
  const std::string_view bytes = input.peek(end + 2);
  return std::min(bytes.size(), end + (bytes.substr(end, 2) == "\r\n" ? 2 : 1));
}

// The quote that closes a cell whose text starts at `from`.
std::size_t closing_quote(std::string_view text, std::size_t from) {
  for (std::size_t at = text.find('"', from); at != std::string_view::npos;
       at = text.find('"', at + 2)) {
    if (text.substr(at, 2) != "\"\"") return at;
  }
  return std::string_view::npos;
}

// A lone quote at a line's end is a ditto or an inch mark, and opens nothing.
bool leaves_quote_open(std::string_view text, std::size_t from) {
  for (std::size_t at = text.find('"', from); at != std::string_view::npos;
       at = text.find('"', at + 1)) {
    if (at > 0 && !may_separate(text[at - 1])) continue;
    if (at + 1 == text.size() || may_separate(text[at + 1])) {
      if (closing_quote(text, at + 1) == std::string_view::npos) return false;
    }
    at = closing_quote(text, at + 1);
    if (at == std::string_view::npos) return true;
  }
  return false;
}

// Where a line whose last quote is open really ends. A quote that no later line closes is only a
// character, and must not swallow the rows below it.
void join_quoted_lines(Input& input, std::size_t& end, std::size_t& count) {
  constexpr std::size_t most_lines = 32;
  std::size_t last = end;
  for (std::size_t lines = 2; lines <= most_lines; ++lines) {
    const std::size_t start = after_line_end(input, last);
    if (start == last) return;
    last = find_line_end(input, start);
    const std::string_view text = input.peek(last).substr(start, last - start);
    const std::size_t quote = closing_quote(text, 0);
    if (quote == std::string_view::npos) continue;
    if (quote + 1 < text.size() && !may_separate(text[quote + 1])) return;
    if (leaves_quote_open(text, quote + 1)) continue;
    end = last;
    count = lines;
    return;
  }
}

// "1.5 2.5  # a remark"
std::string_view without_remark(std::string_view line, char separator) {
  const std::size_t mark = line.find('#');
  if (mark == std::string_view::npos || mark < 2 || line[mark - 1] != ' ') return line;
  const std::string_view before = without_blanks(line.substr(0, mark));
  const char after = mark + 1 < line.size() ? line[mark + 1] : ' ';
  const bool remark = !before.empty() && (is_digit(before.back()) || before.back() == '.') &&
                      (after == ' ' || (after >= 'a' && after <= 'z')) &&
                      before.find('"') == std::string_view::npos;
  // But in "1.5,run 2 # b,2.5" it is part of a label.
  const std::string_view last = without_blanks(before.substr(before.rfind(separator) + 1));
  return remark && (separator == ' ' || is_value(meaning_of(last))) ? before : line;
}

// A spreadsheet that was given whole lines in one column saves each line in quotes.
std::string_view unwrapped(std::string_view line, char separator) {
  if (!line.starts_with('"') || line.find('"', 1) + 1 != line.size()) return line;
  const std::string_view inside = line.substr(1, line.size() - 2);
  return separator != ' ' && meaning_of(inside) == Meaning::word ? inside : line;
}

std::size_t cell_end(std::string_view line, std::size_t from, char separator) {
  if (separator != ' ') return std::min(line.find(separator, from), line.size());
  return std::find_if(line.begin() + from, line.end(), is_blank) - line.begin();
}

// A date and the time of day after it are one cell, even where spaces separate cells.
bool join_date_and_clock(std::vector<Cell>& cells, std::string_view clock) {
  if (cells.empty() || cells.back().quoted || clock.size() < 4) return false;
  if (clock[1] != ':' && clock[2] != ':') return false;
  const std::string_view both = stretch(cells.back().text, clock);
  if (!seconds_in(both)) return false;
  cells.back().text = both;
  return true;
}

}  // namespace

std::optional<Line> line_at(Input& input, std::size_t offset, bool quotes) {
  if (input.peek(offset + 1).size() <= offset) return std::nullopt;
  if (input.peek(offset + 3).substr(offset, 3) == "\xEF\xBB\xBF") offset += 3;
  Line line;
  std::size_t end = find_line_end(input, offset);
  const std::string_view first = input.peek(end).substr(offset, end - offset);
  if (quotes && leaves_quote_open(first, 0) && line_kind(first, ';') == LineKind::content) {
    join_quoted_lines(input, end, line.count);
  }
  line.end = after_line_end(input, end);
  line.text = input.peek(end).substr(offset, end - offset);
  while (line.text.ends_with('\0') || line.text.ends_with('\x1A')) line.text.remove_suffix(1);
  return line;
}

void split_cells(std::string_view line, char separator, std::vector<Cell>& cells) {
  cells.clear();
  line = without_remark(unwrapped(line, separator), separator);
  const auto skip_padding = [&](std::size_t at) {
    while (at < line.size() && is_blank(line[at]) && (separator != '\t' || line[at] == ' ')) ++at;
    return at;
  };
  for (std::size_t at = 0; at <= line.size() && cells.size() <= most_columns; ++at) {
    at = skip_padding(at);
    if (at == line.size() && separator == ' ') return;
    const std::size_t quote =
        line.substr(at).starts_with('"') ? closing_quote(line, at + 1) : std::string_view::npos;
    const std::size_t end = cell_end(line, quote != std::string_view::npos ? quote : at, separator);
    if (quote != std::string_view::npos && skip_padding(quote + 1) >= end) {
      cells.push_back({without_blanks(line.substr(at + 1, quote - at - 1)), true});
    } else if (const std::string_view text = without_blanks(line.substr(at, end - at));
               separator != ' ' || !join_date_and_clock(cells, text)) {
      cells.push_back({text, false});
    }
    at = end;
  }
}

std::size_t filled_width(const std::vector<Cell>& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].text.empty()) --width;
  return width;
}

LineKind line_kind(std::string_view line, char separator) {
  line = without_blanks(line);
  if (!line.empty() && is_digit(line[0])) return LineKind::content;
  if (line.find_first_not_of(" \t\f,;|\"") == std::string_view::npos) return LineKind::empty;
  if (line.size() > 2 && line.find_first_not_of(" \t,;|-=_+~:#") == std::string_view::npos) {
    return LineKind::empty;
  }
  if (line[0] == '#') {
    const std::size_t end = std::ranges::find_if(line, may_separate) - line.begin();
    const bool heading = line.starts_with("###") && line.substr(end).starts_with(' ');
    return is_missing(line.substr(0, end)) && !heading ? LineKind::content : LineKind::comment;
  }
  const bool marked = line[0] == '%' || line[0] == '!' || (line[0] == ';' && separator != ';') ||
                      line.starts_with("//") || line.starts_with("```");
  return marked ? LineKind::comment : LineKind::content;
}

std::string text_of(const Cell& cell) {
  const auto is_ordinary = [](char c) { return c >= ' ' && c < 0x7F && c != '"' && c != '\''; };
  if (std::ranges::all_of(cell.text, is_ordinary)) return std::string(cell.text);
  if (!cell.quoted) return unguarded(printable(cell.text));
  std::string text;
  for (std::size_t at = 0; at < cell.text.size(); at += cell.text[at] == '"' ? 2 : 1) {
    text += cell.text[at];
  }
  return unguarded(printable(text));
}

std::string excerpt(std::string_view bytes) {
  std::size_t length = 48;
  bytes = without_blanks(bytes);
  if (bytes.size() <= length) return "'" + printable(bytes) + "'";
  while (length > 44 && (bytes[length] & 0xC0) == 0x80) --length;
  return "'" + printable(bytes.substr(0, length)) + "...'";
}

}  // namespace talweg::io
