// Looking ahead from a line that interrupts a table's rows.
#include "io/gap.hpp"

#include <algorithm>
#include <set>
#include <string>

namespace talweg::io {
namespace {

constexpr std::size_t most_misfits = 8;

// Settings below a table are few, or narrow, and do not carry on the rise of its first column.
bool look_like_rows(std::span<const LineReading> lines, const Trend& trend, std::size_t width) {
  const auto is_short_row = [&](const LineReading& line) {
    return line.misfit() && line.words == 0 && trend.continues_to(line.key);
  };
  if (lines.size() > 1 && is_short_row(lines[0]) && is_short_row(lines[1])) return true;
  return width > 2 && lines.size() == most_misfits &&
         std::ranges::all_of(lines, &LineReading::near_row);
}

}  // namespace

Gap look_ahead(Input& input, RowParser& parser, const Trend& trend) {
  constexpr std::size_t most_lines = 1024;
  const std::size_t width = parser.style().columns.size();
  Gap gap;
  bool repeats_word = false;
  std::size_t misfits = 0;
  std::string first_word;
  for (std::size_t offset = 0; misfits < most_misfits && gap.lines.size() < most_lines;) {
    const std::optional<Line> line = line_at(input, offset);
    if (!line) break;
    const LineReading reading = parser.examine(line->text);
    if (reading.is_row) {
      gap.row_follows = true;
      gap.restarts = trend.restarts_at(reading.key);
      gap.continues = trend.continues_to(reading.key);
      break;
    }
    if (reading.near_row && gap.lines.size() < 2) {
      const std::string_view word = parser.offending_text();
      repeats_word = word == first_word;
      first_word = word;
    }
    gap.lines.push_back(reading);
    gap.has_header |= reading.like_header && width > 1;
    misfits += reading.misfit() ? 1 : 0;
    offset = line->end;
  }
  gap.holds_rows = repeats_word || look_like_rows(gap.lines, trend, width);
  return gap;
}

std::size_t closing_summaries(Input& input, RowParser& parser, std::span<const Column> columns) {
  std::set<std::string> labels;
  bool sure = false;
  for (auto line = line_at(input, 0); line && parser.examine(line->text).is_row;
       line = line_at(input, line->end)) {
    const Summary summary = parser.summary(columns);
    if (summary == Summary::no || !labels.emplace(parser.cells()[0].text).second) return 0;
    sure |= summary == Summary::surely;
  }
  return sure ? labels.size() : 0;
}

}  // namespace talweg::io
