// Where a table starts among the first lines of a text, and how it is written.
//
// The heaviest run of lines shows what a row looks like. From there the table is followed upward,
// past any damage, to its header. Damage is included, so that reading it stops with a message.
#include "io/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "io/column_styles.hpp"
#include "io/first_row.hpp"
#include "io/header.hpp"
#include "io/trend.hpp"

namespace talweg::io {
namespace {

constexpr std::size_t rows_in_a_block = 3;

class TableStart {
 public:
  TableStart(Lines lines, const Run& run, const RowStyle& style)
      : lines_(lines), run_(run), parser_(style), width_(style.columns.size()) {
    row_ = anchor();
    constexpr std::size_t rows_for_trend = 8;
    for (std::size_t line = row_; line < std::min(run.end, row_ + rows_for_trend); ++line) {
      trend_.add(examine(line).key);
    }
    while (extend_over_gap()) {
    }
    include_labelled_rows();
    include_damaged_rows();
  }

  [[nodiscard]] std::size_t row() const { return row_; }

 private:
  LineReading examine(std::size_t line) { return parser_.examine(lines_[line]); }

  // A row whose only fault is an ambiguous number still marks the table's place.
  bool is_full_row(std::size_t line) {
    const LineReading reading = examine(line);
    return reading.cells >= width_ && reading.values > 0 &&
           (reading.is_row || (reading.like_row && reading.words == 0));
  }

  bool header_above(std::size_t line) {
    return find_header(lines_.first(line), parser_.style()).has_value();
  }

  // The first of several rows in succession, or failing that the first row.
  std::size_t anchor() {
    std::optional<std::size_t> first;
    std::size_t streak = 0;
    for (std::size_t line = run_.first; line < run_.end; ++line) {
      streak = is_full_row(line) ? streak + 1 : 0;
      if (streak == 1 && !first) first = line;
      if (streak == rows_in_a_block) return line + 1 - streak;
    }
    return first.value_or(run_.first);
  }

  // Takes in the rows above the next gap. One or two lines of numbers are more likely settings,
  // unless they have a header or fit the sequence.
  bool extend_over_gap() {
    std::size_t misfits = 0;
    std::size_t end = row_;
    for (; end > 0 && !is_full_row(end - 1); --end) {
      const LineReading reading = examine(end - 1);
      if (reading.like_header || (reading.misfit() && ++misfits > rows_in_a_block)) return false;
    }
    if (end == 0) return false;
    std::size_t start = end - 1;
    while (start > 0 && is_full_row(start - 1)) --start;
    if (end < row_ && end - start < rows_in_a_block && !trend_.may_precede(examine(end - 1).key) &&
        !header_above(start)) {
      return false;
    }
    row_ = start;
    return true;
  }

  bool looks_damaged(const LineReading& reading) {
    if (reading.is_row || reading.like_row || reading.words == 0) return true;
    return reading.cells == width_ && reading.words == 1 &&
           (width_ > 2 || opens_with_dirty_number());
  }

  // "about 0.5", "~3" or full-width digits, but not "Channel1".
  [[nodiscard]] bool opens_with_dirty_number() const {
    const std::string_view first = parser_.cells()[0].text;
    if (first >= "\uFF10" && first < "\uFF1A") return true;
    const std::size_t digit = first.find_first_of("0123456789");
    if (digit == first.npos || meaning_of(first) != Meaning::word) return false;
    const bool ends_in_letter = first.back() >= 'A' || first.ends_with(')');
    return !ends_in_letter && (digit == 0 || first[digit - 1] < 'A' || first[digit - 1] == '~');
  }

  // In a narrow table, a fraction about as large as the one below it is a value rather than a name.
  bool ends_like_row_below(std::size_t line) {
    const auto last_fraction = [&](std::size_t at) {
      examine(at);
      const std::string_view text = parser_.cells()[width_ - 1].text;
      const char decimal = parser_.style().columns[width_ - 1].decimal;
      return text.find(decimal) == text.npos ? NAN : number_in(text, decimal).value_or(NAN);
    };
    if (width_ > 3 || !is_full_row(line + 1)) return false;
    const double ratio = std::abs(last_fraction(line) / last_fraction(line + 1));
    return ratio > 0.2 && ratio < 5;
  }

  // Settings differ from line to line, so a word that repeats in a column of numbers is a label.
  void include_labelled_rows() {
    if (row_ < 2 || !examine(row_ - 1).near_row) return;
    const std::string_view word = parser_.offending_text();
    if (!examine(row_ - 2).near_row || parser_.offending_text() != word) return;
    while (row_ > 0 && examine(row_ - 1).near_row) --row_;
  }

  // Lines with numbers between the header and the first good row belong to the table.
  void include_damaged_rows() {
    bool damaged = true;
    std::size_t start = row_;
    std::size_t count = 0;
    for (std::size_t line = row_; line-- > 0;) {
      const LineReading reading = examine(line);
      if (reading.kind != LineKind::content) continue;
      if (reading.like_header) {
        const bool opens_text = line == 0 || examine(line - 1).kind != LineKind::content;
        const std::optional<Header> header = find_header(lines_.first(row_), parser_.style());
        if ((damaged || (opens_text && count == 1)) && (!header || header->units.empty())) {
          row_ = start;
        }
        return;
      }
      if (!reading.is_row && reading.values == 0) return;
      if (!reading.is_row && ++count > rows_in_a_block && !reading.near_row) return;
      damaged = damaged && looks_damaged(reading);
      start = line;
      if (line + 1 != row_) continue;
      const bool dirty_top = line == 0 && reading.cells == width_ && reading.words == 1 &&
                             (opens_with_dirty_number() || ends_like_row_below(line));
      if (dirty_top || (reading.like_row && trend_.may_precede(reading.key))) row_ = line;
    }
  }

  Lines lines_;
  Run run_;
  RowParser parser_;
  std::size_t width_;
  std::size_t row_ = 0;
  Trend trend_;
};

// The numbers of a line from one cell on, if they rise or fall steadily along it.
std::vector<double> steady_numbers(std::string_view line, const RowStyle& style, std::size_t from) {
  std::vector<Cell> cells;
  split_cells(line, style.separator, cells);
  std::vector<double> numbers;
  Trend trend;
  for (std::size_t column = from; column < filled_width(cells); ++column) {
    const char decimal = cells[column].text.find(',') != std::string_view::npos ? ',' : '.';
    trend.add(numbers.emplace_back(number_in(cells[column].text, decimal).value_or(NAN)));
  }
  return trend.steady(std::max<std::size_t>(numbers.size(), 2)) ? numbers : std::vector<double>();
}

// A first row of numbers is a header where it is the axis of a series of spectra, behind an empty
// corner, or where it counts the columns as pandas does.
bool is_axis(Lines lines, std::size_t line, const RowStyle& style) {
  const std::size_t width = style.columns.size();
  if (width == 2 && lines[line] == "0,1") {
    // Had these been values, they would have been written as the other whole numbers are.
    return std::ranges::any_of(lines, [](std::string_view other) {
      return other.ends_with(".0") || other.find(".0,") != other.npos;
    });
  }
  if (line + 1 >= lines.size() || width < 3 || style.columns[0].kind == ColumnStyle::unknown) {
    return false;
  }
  const std::size_t corner =
      style.separator == ' ' ? 0 : lines[line].find_first_not_of(style.separator);
  const std::size_t labels = std::clamp<std::size_t>(corner, 1, 3);
  const std::vector<double> numbers = steady_numbers(lines[line], style, labels);
  if (numbers.empty() || numbers.size() + labels != width) return false;
  const auto counts_from = [&](double first) {
    return lines[line].find('.') == std::string_view::npos && numbers.front() == first &&
           numbers.back() == first + static_cast<double>(width - 2);
  };
  const bool next_has_points = std::ranges::count(lines[line + 1], '.') + 1UL >= width;
  if (corner > 0) return numbers.size() > 3 || counts_from(0);
  if (style.columns[0].kind == ColumnStyle::text) {
    return width > 8 && steady_numbers(lines[line + 1], style, 1).empty();
  }
  return lines[line].starts_with("0,") && counts_from(1) && next_has_points;
}

// Finds the header, and moves the first row down if that is where it was.
std::optional<Header> take_header(Lines lines, Layout& layout, const ReadOptions& options) {
  const RowStyle& style = layout.style;
  std::size_t& row = layout.first_row;
  if (options.header == false) return std::nullopt;
  if (std::optional<Header> header = find_header(lines.first(row), style)) return header;
  if (style.separator == ' ' && row > 0 && style.columns.size() > 4 &&
      steady_numbers(lines[row - 1], style, 0).size() + 1 == style.columns.size()) {
    return header_from(lines, row - 1, style);
  }
  if (options.header || is_axis(lines, row, style)) return header_from(lines, row++, style);
  return std::nullopt;
}

// A table in a spreadsheet need not start in the first column.
void drop_margin(Layout& layout) {
  std::size_t& margin = layout.style.margin;
  while (margin + 1 < layout.columns.size() && layout.columns[margin].name.empty() &&
         layout.style.columns[margin].kind == ColumnStyle::unknown &&
         layout.style.separator != ' ') {
    ++margin;
  }
  layout.columns.erase(layout.columns.begin(), layout.columns.begin() + margin);
  layout.style.columns.erase(layout.style.columns.begin(), layout.style.columns.begin() + margin);
}

// Rows with more cells than their header, or than each other, may have commas inside their numbers.
void doubt_commas(Lines lines, bool partial_header, bool only_whole, Layout& layout) {
  bool uneven = partial_header;
  bool thousands = false;
  std::vector<Cell> cells;
  for (std::size_t line = layout.first_row; line < layout.run.end; ++line) {
    if (line_kind(lines[line], ',') != LineKind::content) continue;
    split_cells(lines[line], ',', cells);
    uneven |= cells.size() < layout.columns.size();
    for (std::size_t i = 1; i < filled_width(cells) && !thousands; ++i) {
      thousands = number_in(stretch(cells[i - 1].text, cells[i].text), '.').has_value();
    }
  }
  if (!uneven || !(only_whole || thousands)) return;
  layout.doubt = fmt::format(
      "starts rows that have more cells than {}, so some commas may be inside numbers; save the "
      "file with semicolons between the cells, or use --separator comma if every comma ends a cell",
      partial_header ? "their header" : "each other");
}

Layout lay_out(Lines lines, const Run& run, const Survey& survey, const ReadOptions& options) {
  Layout layout{.style = survey.style, .run = run, .undecided = survey.undecided};
  layout.top = layout.first_row = TableStart(lines, run, layout.style).row();
  layout.columns.resize(layout.style.columns.size());
  bool partial = false;
  std::optional<Header> header = take_header(lines, layout, options);
  if (options.header != false) place_short_header(lines, header, layout);
  if (!header && !options.header) doubt_counting_row(lines, layout);
  if (header) {
    layout.top = header->line;
    layout.columns = named_columns(*header);
    layout.style.columns.resize(layout.columns.size(), {.decimal = options.decimal.value_or(0)});
    partial = header->partial;
  }
  if (run.separator == ',' && !options.separator && (partial || !layout.has_header())) {
    doubt_commas(lines, partial, survey.only_whole, layout);
  }
  for (std::size_t line = std::max(run.first, layout.first_row); line < run.end; ++line) {
    layout.rows += line_kind(lines[line], run.separator) == LineKind::content ? 1 : 0;
  }
  drop_margin(layout);
  return layout;
}

// The columns that the user calls text can change where the table starts, so it is laid out again.
Layout lay_out(Lines lines, const Run& run, const ReadOptions& options) {
  Survey survey = survey_columns(lines, run, options);
  Layout layout = lay_out(lines, run, survey, options);
  if (options.text.empty()) return layout;
  for (const std::string& wanted : options.text) {
    const auto named = std::ranges::find(layout.columns, wanted, &Column::name);
    const double number = named != layout.columns.end()
                              ? static_cast<double>(named - layout.columns.begin() + 1)
                              : to_number(wanted).value_or(0);
    if (!(number >= 1 && number <= static_cast<double>(layout.columns.size()))) {
      layout.doubt = fmt::format("starts a table with no column {} for --text", excerpt(wanted));
      return layout;
    }
    const std::size_t cell = layout.style.margin + static_cast<std::size_t>(number) - 1;
    if (cell < survey.style.columns.size()) survey.style.columns[cell].kind = ColumnStyle::text;
  }
  return lay_out(lines, run, survey, options);
}

enum class Pairs { two_columns, one_column, either };

// Lines such as "3,14" may be two whole numbers, or one with a decimal comma.
Pairs judge_pairs(Lines lines, const Layout& layout) {
  if (layout.style.separator != ',' || layout.columns.size() != 2 || layout.has_header()) {
    return Pairs::two_columns;
  }
  bool leading_zero = false;
  bool all_thousands = true;
  Trend trend;
  for (std::size_t line = layout.first_row; line < layout.run.end; ++line) {
    const std::string_view text = trim(lines[line]);
    if (line_kind(text, ',') != LineKind::content) continue;
    const Meaning meaning = meaning_of(text);
    if (meaning != Meaning::comma && meaning != Meaning::by_comma && meaning != Meaning::whole) {
      return Pairs::two_columns;
    }
    const std::string_view fraction = text.substr(text.find(',') + 1);
    leading_zero |= (fraction.size() > 1 && fraction[0] == '0') || text.starts_with("-0,");
    all_thousands &= meaning == Meaning::by_comma;
    trend.add(std::trunc(number_in(text, ',').value_or(NAN)));
  }
  if (leading_zero && !trend.steady(4)) return Pairs::one_column;
  const std::string_view above = layout.first_row > 0 ? trim(lines[layout.first_row - 1]) : "";
  const bool one_name = line_kind(above, ',') == LineKind::content && above.find(',') == above.npos;
  const int signs = (one_name ? 1 : 0) + (all_thousands ? 1 : 0) + (trend.steady(1) ? 0 : 1);
  return signs >= 2 ? Pairs::either : Pairs::two_columns;
}

std::optional<Layout> heaviest_layout(Lines lines, ReadOptions options) {
  std::optional<Run> run = heaviest_run(lines, options);
  if (!run) return std::nullopt;
  Layout layout = lay_out(lines, *run, options);
  const Pairs pairs = options.separator ? Pairs::two_columns : judge_pairs(lines, layout);
  if (pairs == Pairs::either) {
    layout.doubt = fmt::format(
        "is ambiguous: {} may be two numbers or one; use --separator comma for two columns, or "
        "--decimal comma for one (--separator space --decimal point if the comma groups thousands)",
        excerpt(lines[layout.first_row]));
  }
  if (pairs != Pairs::one_column) return layout;
  options.separator = ' ';
  run = heaviest_run(lines, options);
  return run ? lay_out(lines, *run, options) : layout;
}

}  // namespace

std::size_t Layout::count(ColumnStyle::Kind kind) const {
  return std::ranges::count(style.columns, kind, &ColumnStyle::kind);
}

std::size_t Layout::value_columns() const {
  return count(ColumnStyle::number) + count(ColumnStyle::time);
}

bool Layout::rivals(const Layout& other) const {
  const bool plain = count(ColumnStyle::text) == 0;
  if (rows < 2) return false;
  if (run.weight > other.run.weight) return true;
  if (!plain && !has_header()) return false;
  if (value_columns() >= other.value_columns() && 2 * run.weight >= other.run.weight) return true;
  if (value_columns() < 2 || (!plain && other.count(ColumnStyle::text) == 0)) return false;
  const bool alike = columns.size() == other.columns.size();
  return rows + (has_header() ? 2 : 0) + (alike ? 2 : 0) >= 5;
}

std::optional<Layout> find_layout(Lines lines, const ReadOptions& options) {
  const std::optional<Layout> heaviest = heaviest_layout(lines, options);
  std::optional<Layout> first = heaviest;
  while (first) {
    std::optional<Layout> earlier = heaviest_layout(lines.first(first->top), options);
    if (!earlier || !earlier->rivals(*heaviest)) break;
    first = std::move(earlier);
  }
  return first;
}

}  // namespace talweg::io
