// Looking at as many of the next lines as it takes to find a table among them.
#include "io/sample.hpp"

#include <utility>

#include "core/fail.hpp"

namespace talweg::io {
namespace {

Sample take_sample(Input& input, std::size_t most_lines) {
  constexpr std::size_t bytes_per_line = 256;
  constexpr std::size_t fewest_lines = 12;
  Sample sample;
  std::vector<std::pair<std::size_t, std::size_t>> places;
  for (std::size_t offset = 0; !sample.reaches_end && places.size() < most_lines;) {
    if (offset > most_lines * bytes_per_line && places.size() >= fewest_lines) break;
    const std::optional<Line> line = line_at(input, offset);
    sample.reaches_end = !line;
    if (!line) break;
    places.emplace_back(line->text.data() - input.peek(0).data(), line->text.size());
    offset = line->end;
  }
  for (const auto& [start, size] : places)
    sample.lines.push_back(input.peek(0).substr(start, size));
  return sample;
}

// Whether a longer sample could not show a better table.
bool is_settled(const Layout& layout, const Sample& sample) {
  const bool like_settings =
      !layout.has_header() && (layout.value_columns() < 2 || layout.count(ColumnStyle::text) > 0);
  return !layout.undecided && !like_settings && layout.count(ColumnStyle::unknown) == 0 &&
         layout.run.end + 2 >= sample.lines.size() && layout.rows >= 8 &&
         layout.rows * layout.columns.size() >= 128;
}

void require_few_columns(const Sample& sample, const Input& input, const ReadOptions& options) {
  std::vector<Cell> cells;
  for (const std::string_view line : sample.lines) {
    if (line.size() < most_columns) continue;
    for (const char mark : {'\t', ';', '|', ',', ' '}) {
      split_cells(line, options.separator.value_or(mark), cells);
      if (cells.size() > most_columns)
        fail("{} has more columns than the limit of {}; save its transpose", input.name(),
             most_columns);
    }
  }
}

}  // namespace

Sample sample_table(Input& input, const ReadOptions& options) {
  Sample sample;
  for (const std::size_t lines : {128, 4096, 65536}) {
    sample = take_sample(input, lines);
    require_few_columns(sample, input, options);
    sample.layout = find_layout(sample.lines, options);
    const std::optional<Layout>& layout = sample.layout;
    if (sample.reaches_end) break;
    if (layout && (is_settled(*layout, sample) || (lines > 128 && !layout->undecided))) break;
  }
  return sample;
}

}  // namespace talweg::io
