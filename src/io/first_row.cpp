// Which line is a table's first row, and whether it or the line above is a header after all.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.hpp"
#include "io/layout.hpp"
#include "io/trend.hpp"

namespace talweg::io {
namespace {

// Fewer lines of numbers in succession may be settings.
constexpr std::size_t rows_in_a_block = 3;

// Follows the rows upward from a run.
class TableStart {
 public:
  TableStart(Lines lines, const Run& run, const RowStyle& style)
      : lines_(lines), run_(run), parser_(style), width_(style.columns.size()) {
    row_ = first_block();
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

  // The first of several rows in succession, or failing that the first row.
  std::size_t first_block() {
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
        !find_header(lines_.first(start), parser_.style())) {
      return false;
    }
    row_ = start;
    return true;
  }

  bool looks_damaged(const LineReading& reading) {
    if (reading.is_row || reading.like_row || reading.words == 0) return true;
    return reading.cells == width_ && reading.words == 1 &&
           (width_ > 2 || opens_with_marked_number());
  }

  // "about 0.5", "~3" or full-width digits, but not "Channel1".
  [[nodiscard]] bool opens_with_marked_number() const {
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
      const bool damaged_top = line == 0 && reading.cells == width_ && reading.words == 1 &&
                               (opens_with_marked_number() || ends_like_row_below(line));
      if (damaged_top || (reading.like_row && trend_.may_precede(reading.key))) row_ = line;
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
  const std::vector<Cell> cells = cells_of(line, style.separator);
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

// The first values of a column; NaN for a cell that holds none.
std::vector<double> leading_values(Lines lines, const Layout& layout, std::size_t column) {
  constexpr std::size_t most_rows = 32;
  const char decimal = layout.style.columns[column].decimal == ',' ? ',' : '.';
  std::vector<double> values;
  for (const std::string_view line : content_lines(lines, layout.first_row, layout.run)) {
    if (values.size() == most_rows) break;
    const std::vector<Cell> cells = cells_of(line, layout.style.separator);
    const std::string_view text = column < cells.size() ? cells[column].text : "";
    values.push_back(number_in(text, decimal).value_or(seconds_in(text).value_or(NAN)));
  }
  return values;
}

// The line above rows that are parted by spaces, if it has a word for each column but one.
std::optional<Header> words_one_short(Lines lines, const Layout& layout) {
  if (layout.style.separator != ' ' || layout.first_row == 0) return std::nullopt;
  const std::size_t line = layout.first_row - 1;
  if (line_kind(lines[line], ' ') != LineKind::content) return std::nullopt;
  Header header = header_from(lines, line, layout.style);
  const auto is_word = [](const std::string& name) {
    return !name.empty() && !name.ends_with(':') && !is_value(meaning_of(name));
  };
  if (!header.names[0].empty() ||
      !std::all_of(header.names.begin() + 1, header.names.end(), is_word))
    return std::nullopt;
  return header;
}

// R and pandas write no name above their row numbers. Where the names are one short, moves them to
// the last columns, or sets the layout's doubt if it cannot be told which column has none.
void place_short_header(Lines lines, std::optional<Header>& header, Layout& layout) {
  const std::size_t width = layout.style.columns.size();
  if (width < 3) return;
  std::optional<Header> shifted = header ? header : words_one_short(lines, layout);
  if (!shifted) return;
  std::vector<std::string>& names = shifted->names;
  if (header) {
    if (!header->partial || names[0].empty() || names[width - 2].empty()) return;
    std::ranges::rotate(names, names.end() - 1);
  }
  const std::vector<double> first = leading_values(lines, layout, 0);
  const std::vector<double> second = leading_values(lines, layout, 1);
  const auto is_index = [](double value) { return value >= 0 && value == std::floor(value); };
  const auto is_nan = [](double value) { return std::isnan(value); };
  if (first.size() < 3 || !std::ranges::all_of(first, is_index) ||
      std::ranges::any_of(leading_values(lines, layout, width - 1), is_nan))
    return;
  bool counts = first[0] <= 1;
  bool second_rises = true;
  for (std::size_t row = 1; row < first.size(); ++row) {
    counts &= first[row] == first[row - 1] + 1;
    second_rises &= second[row] > second[row - 1];
  }
  // Between spaces, words that are not set over their columns may be a title.
  const bool surely_names = header || lines[shifted->line].starts_with("  ");
  const bool may_count = std::ranges::any_of(
      std::array{"x", "t", "channel"},
      [&](const char* name) { return header && equal_ignoring_case(names[1], name); });
  if (counts && second_rises && surely_names && !may_count) {
    header = std::move(shifted);
  } else if (surely_names ? counts || second_rises : counts && second_rises) {
    layout.doubt =
        "starts rows with one cell more than the line above has names, so the first column may "
        "be row numbers; give every column a name, or use --header no and choose --x and --y by "
        "number";
  }
}

// Sets the layout's doubt if its first row is 0, 1, ..., and is out of keeping with the next rows.
void doubt_counting_row(Lines lines, Layout& layout) {
  constexpr std::size_t fewest_rows = 5;
  constexpr double most_steps = 3;
  const std::vector<Cell> cells = cells_of(lines[layout.first_row], layout.style.separator);
  if (cells.size() < 2 || cells.size() != layout.style.columns.size()) return;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (cells[column].text != std::to_string(column)) return;
  }
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const std::vector<double> values = leading_values(lines, layout, column);
    if (values.size() < fewest_rows) return;
    double step = 0;
    for (std::size_t row = 2; row < values.size(); ++row)
      step = std::fmax(step, std::abs(values[row] - values[row - 1]));
    if (std::abs(values[1] - values[0]) > most_steps * step) {
      layout.doubt =
          "may be the numbers that pandas gives to columns, or a row of values; use --header yes "
          "or --header no";
      return;
    }
  }
}

}  // namespace

std::optional<Header> find_first_row(Lines lines, const ReadOptions& options, Layout& layout) {
  const RowStyle& style = layout.style;
  std::size_t& row = layout.first_row = TableStart(lines, layout.run, style).row();
  if (options.header == false) return std::nullopt;
  std::optional<Header> header = find_header(lines.first(row), style);
  // Between spaces, an axis has no empty corner, and so is one cell short of a row.
  if (!header && style.separator == ' ' && row > 0 && style.columns.size() > 4 &&
      steady_numbers(lines[row - 1], style, 0).size() + 1 == style.columns.size())
    header = header_from(lines, row - 1, style);
  if (!header && (options.header || is_axis(lines, row, style)))
    header = header_from(lines, row++, style);
  place_short_header(lines, header, layout);
  if (!header) doubt_counting_row(lines, layout);
  return header;
}

}  // namespace talweg::io
