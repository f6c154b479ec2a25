// Finding the separator, and the lines that look most like a table.
#include "io/runs.hpp"

#include <algorithm>
#include <vector>

#include "io/cell_value.hpp"
#include "io/lines.hpp"

namespace talweg::io {
namespace {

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
  // One number on a line is more often a setting than a row.
  shape.weight = shape.values > 1 ? static_cast<double>(shape.values) : 0.3;
  if (shape.words > 0) shape.weight *= shape.values > 1 ? 0.9 : 0.5;
  if (cut_wrongly) shape.weight *= 0.02;
  return shape;
}

bool same_shape(const LineShape& above, const LineShape& below, char separator) {
  if (above.cells == below.cells || above.filled == below.filled) return true;
  return separator != ' ' && above.line + 1 == below.line && above.values > 1 && below.values > 1 &&
         above.words == below.words;
}

class RunSearch {
 public:
  void search(Lines lines, char separator, const ReadOptions& options) {
    separator_ = separator;
    shapes_.clear();
    header_cells_ = 0;
    std::vector<Cell> cells;
    for (std::size_t line = 0; line < lines.size(); ++line) {
      if (line_kind(lines[line], separator) != LineKind::content) continue;
      LineShape shape = shape_of(lines[line], separator, options, cells);
      shape.line = line;
      if (shape.values == 0 && shape.words == 0) continue;
      if (shape.values == 0 ||
          (!shapes_.empty() && !same_shape(shapes_.back(), shape, separator))) {
        close_run();
        // A title with as many words as there are columns is no sign that spaces, not tabs, part
        // them.
        const bool title = separator == ' ' && line + 1 < lines.size() &&
                           has_tab(lines[line + 1]) && !has_tab(lines[line]);
        header_cells_ = shape.values == 0 && !title ? shape.filled : 0;
      }
      if (shape.values > 0) shapes_.push_back(shape);
    }
    close_run();
  }

  [[nodiscard]] std::optional<Run> best() const { return best_; }

 private:
  // Settings such as "Gain,10" may touch the rows of two numbers. They show as a change in how the
  // lines start, while a column of mixed labels changes back and forth.
  void close_run() {
    std::vector<std::size_t> ends;
    std::optional<bool> before;
    for (std::size_t i = 0; i < shapes_.size(); ++i) {
      if (!shapes_[i].starts_with_word) continue;
      if (before && before != shapes_[i].starts_with_word) ends.push_back(i);
      before = shapes_[i].starts_with_word;
    }
    if (ends.size() > 2) ends.clear();
    if (!shapes_.empty()) ends.push_back(shapes_.size());
    for (std::size_t start = 0; const std::size_t end : ends) {
      weigh(std::span(shapes_).subspan(start, end - start));
      start = end;
      header_cells_ = 0;
    }
    shapes_.clear();
  }

  void weigh(std::span<const LineShape> shapes) {
    double weight = 0;
    for (const LineShape& shape : shapes) weight += shape.weight;
    if (header_cells_ == shapes[0].filled) {
      weight *= 1.5;
    } else if (shapes.size() == 1) {
      weight *= 0.25;
    }
    if (best_ && weight <= best_->weight) return;
    best_ = Run{separator_, shapes.front().line, shapes.back().line + 1, weight};
  }

  char separator_ = ',';
  std::vector<LineShape> shapes_;
  /// The cells of a line of words just above the run in hand.
  std::size_t header_cells_ = 0;
  std::optional<Run> best_;
};

}  // namespace

std::optional<Run> heaviest_run(Lines lines, const ReadOptions& options) {
  RunSearch search;
  if (options.separator) {
    search.search(lines, *options.separator, options);
    return search.best();
  }
  const auto occurs = [&](char mark) {
    return std::ranges::any_of(lines, [&](auto line) { return line.find(mark) != line.npos; });
  };
  bool tried = false;
  for (const char separator : {'\t', ';', '|', ','}) {
    if (!occurs(separator) || (separator == options.decimal && !occurs('"'))) continue;
    search.search(lines, separator, options);
    tried = true;
  }
  if (!tried || occurs(' ') || occurs('\t') || !search.best()) search.search(lines, ' ', options);
  return search.best();
}

}  // namespace talweg::io
