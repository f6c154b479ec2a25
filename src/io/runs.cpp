// Finding the separator, and the lines that look most like a table.
#include <algorithm>
#include <vector>

#include "io/layout.hpp"

namespace talweg::io {
namespace {

// A line weighs as much as it has numbers. One number is more often a setting than a row.
constexpr double lone_number_weight = 0.3;
constexpr double lone_setting_weight = 0.15;
// Factors on the weight of a line, and then of a run.
constexpr double labelled_factor = 0.9;
constexpr double wrong_cut_factor = 0.02;
constexpr double header_factor = 1.5;
constexpr double lone_line_factor = 0.25;

struct LineShape {
  std::size_t line = 0;
  std::size_t cells = 0;
  std::size_t filled = 0;
  std::size_t values = 0;
  std::size_t words = 0;
  /// Unknown where the first cell is missing.
  std::optional<bool> starts_with_word;
  double weight = 0;
};

bool has_tab(std::string_view line) { return line.find('\t') != std::string_view::npos; }

// The marks that, left inside a word, suggest that the line was cut at the wrong one.
std::string_view likelier_separators(char separator) {
  return separator == ',' ? "\t;" : separator == ' ' ? ",;|" : "";
}

LineShape shape_of(std::string_view line, char separator, const ReadOptions& options,
                   std::vector<Cell>& cells) {
  split_cells(line, separator, cells);
  LineShape shape{.cells = cells.size(), .filled = filled_width(cells)};
  const Cell* first = std::to_address(
      std::ranges::find_if(cells, [](const Cell& cell) { return !cell.text.empty(); }));
  bool cut_wrongly = false;
  for (const Cell& cell : cells) {
    const Meaning meaning = meaning_of(cell.text, options.missing);
    shape.values += is_value(meaning) ? 1 : 0;
    if (&cell == first && meaning != Meaning::missing)
      shape.starts_with_word = meaning == Meaning::word;
    if (meaning != Meaning::word) continue;
    ++shape.words;
    cut_wrongly |= !cell.quoted && cell.text.find_first_of(likelier_separators(separator)) !=
                                       std::string_view::npos;
    cut_wrongly |= separator == ' ' && has_tab(line);
  }
  shape.weight = static_cast<double>(shape.values) * (shape.words > 0 ? labelled_factor : 1);
  if (shape.values <= 1) shape.weight = shape.words > 0 ? lone_setting_weight : lone_number_weight;
  if (cut_wrongly) shape.weight *= wrong_cut_factor;
  return shape;
}

bool same_shape(const LineShape& above, const LineShape& below, char separator) {
  if (above.cells == below.cells || above.filled == below.filled) return true;
  return separator != ' ' && above.line + 1 == below.line && above.values > 1 && below.values > 1 &&
         above.words == below.words;
}

// Weighs lines of one shape below a line of `header_cells` words. Settings such as "Gain,10" may
// touch rows of two numbers. They show as a change in how the lines start, which parts two runs,
// while a column of mixed labels changes back and forth.
void weigh_runs(std::span<const LineShape> shapes, std::size_t header_cells, Run run,
                std::optional<Run>& best) {
  std::vector<std::size_t> ends;
  std::optional<bool> before;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (!shapes[i].starts_with_word) continue;
    if (before && before != shapes[i].starts_with_word) ends.push_back(i);
    before = shapes[i].starts_with_word;
  }
  if (ends.size() > 2) ends.clear();
  if (!shapes.empty()) ends.push_back(shapes.size());
  for (std::size_t start = 0; const std::size_t end : ends) {
    run = {run.separator, shapes[start].line, shapes[end - 1].line + 1, 0, run.numbered};
    for (std::size_t i = start; i < end; ++i) run.weight += shapes[i].weight;
    const bool headed = start == 0 && header_cells == shapes[0].filled;
    run.weight *= headed ? header_factor : end - start == 1 ? lone_line_factor : 1;
    if (!best || run.weight > best->weight) best = run;
    start = end;
  }
}

void search_runs(Lines lines, char separator, const ReadOptions& options,
                 std::optional<Run>& best) {
  // Beside rows that start with a number, "#2,5" is one of them that was made a comment.
  const auto starts_with_number = [](std::string_view line) {
    const std::size_t start = line.find_first_not_of(" \t,;|\"+-.");
    return start != line.npos && is_digit(line[start]);
  };
  const Run kind = {.separator = separator,
                    .numbered = std::ranges::none_of(lines, starts_with_number) &&
                                std::ranges::any_of(lines, is_numbered)};
  std::vector<LineShape> shapes;
  std::size_t header_cells = 0;
  std::vector<Cell> cells;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    if (!kind.counts(lines[line])) continue;
    LineShape shape = shape_of(lines[line], separator, options, cells);
    shape.line = line;
    if (shape.values == 0 && shape.words == 0) continue;
    if (shape.values == 0 || (!shapes.empty() && !same_shape(shapes.back(), shape, separator))) {
      weigh_runs(shapes, header_cells, kind, best);
      shapes.clear();
      // A title with a word for each column is no sign that spaces, not tabs, part them.
      const bool title = separator == ' ' && line + 1 < lines.size() && has_tab(lines[line + 1]) &&
                         !has_tab(lines[line]);
      header_cells = shape.values == 0 && !title ? shape.filled : 0;
    }
    if (shape.values > 0) shapes.push_back(shape);
  }
  weigh_runs(shapes, header_cells, kind, best);
}

}  // namespace

std::optional<Run> heaviest_run(Lines lines, const ReadOptions& options) {
  const auto occurs = [&](char mark) {
    return std::ranges::any_of(lines, [&](auto line) { return line.find(mark) != line.npos; });
  };
  std::optional<Run> best;
  for (const char separator : {'\t', ';', '|', ','}) {
    if (!options.separator && occurs(separator) && (separator != options.decimal || occurs('"')))
      search_runs(lines, separator, options, best);
  }
  if (!best || occurs(' ') || occurs('\t'))
    search_runs(lines, options.separator.value_or(' '), options, best);
  return best;
}

}  // namespace talweg::io
