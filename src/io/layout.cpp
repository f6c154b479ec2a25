// Where a table starts among the first lines of a text, and how it is written.
#include "io/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/trend.hpp"

namespace talweg::io {
namespace {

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
void doubt_commas(Lines rows, bool partial_header, bool only_whole, Layout& layout) {
  bool uneven = partial_header;
  bool thousands = false;
  std::vector<Cell> cells;
  for (const std::string_view line : rows) {
    split_cells(line, ',', cells);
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
  Layout layout{.style = survey.style, .run = run, .undecided = survey.undecided || run.numbered};
  layout.columns.resize(layout.style.columns.size());
  const std::optional<Header> header = find_first_row(lines, options, layout);
  layout.top = header ? header->line : layout.first_row;
  if (header) {
    layout.columns = named_columns(*header);
    layout.style.columns.resize(layout.columns.size(), {.decimal = options.decimal.value_or(0)});
  }
  if (run.separator == ',' && !options.separator && (!header || header->partial))
    doubt_commas(content_lines(lines, layout.first_row, run), header.has_value(), survey.only_whole,
                 layout);
  layout.rows = content_lines(lines, std::max(run.first, layout.first_row), run).size();
  for (std::size_t k = 0; k < layout.columns.size(); ++k) {
    if (layout.columns[k].unit.empty()) layout.columns[k].unit = layout.style.columns[k].currency;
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
  for (const std::string_view line : content_lines(lines, layout.first_row, layout.run)) {
    const std::string_view text = trim(line);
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

// The heaviest table, or the earliest before it that rivals it.
std::optional<Layout> first_layout(Lines lines, const ReadOptions& options) {
  const std::optional<Layout> heaviest = heaviest_layout(lines, options);
  std::optional<Layout> first = heaviest;
  while (first) {
    std::optional<Layout> earlier = heaviest_layout(lines.first(first->top), options);
    if (!earlier || !earlier->rivals(*heaviest)) break;
    first = std::move(earlier);
  }
  return first;
}

// The next lines, up to a number of them or of bytes. They last until the input is next looked at.
std::vector<std::string_view> peek_lines(Input& input, std::size_t most_lines, bool& reaches_end) {
  constexpr std::size_t bytes_per_line = 256;
  constexpr std::size_t fewest_lines = 12;
  std::vector<std::pair<std::size_t, std::size_t>> places;
  for (std::size_t offset = 0; places.size() < most_lines;) {
    if (offset > most_lines * bytes_per_line && places.size() >= fewest_lines) break;
    const std::optional<Line> line = line_at(input, offset);
    reaches_end = !line;
    if (!line) break;
    places.emplace_back(line->text.data() - input.peek(0).data(), line->text.size());
    offset = line->end;
  }
  std::vector<std::string_view> lines;
  lines.reserve(places.size());
  for (const auto& [start, size] : places) lines.push_back(input.peek(0).substr(start, size));
  return lines;
}

// Whether a longer sample could not show a better table.
bool is_settled(const Layout& layout, std::size_t lines) {
  constexpr std::size_t enough_rows = 8;
  constexpr std::size_t enough_cells = 128;
  const bool like_settings =
      !layout.has_header() && (layout.value_columns() < 2 || layout.has(ColumnStyle::text));
  return !like_settings && !layout.has(ColumnStyle::unknown) && layout.run.end + 2 >= lines &&
         layout.rows >= enough_rows && layout.rows * layout.columns.size() >= enough_cells;
}

void require_few_columns(std::string_view line, const Input& input, const ReadOptions& options) {
  for (const char mark : {'\t', ';', '|', ',', ' '}) {
    if (line.size() >= most_columns &&
        cells_of(line, options.separator.value_or(mark)).size() > most_columns)
      fail("{} has more columns than the limit of {}; save its transpose", input.name(),
           most_columns);
  }
}

}  // namespace

std::vector<std::string_view> content_lines(Lines lines, std::size_t first, const Run& run) {
  std::vector<std::string_view> content;
  for (std::size_t line = first; line < run.end; ++line) {
    if (run.counts(lines[line])) content.push_back(lines[line]);
  }
  return content;
}

bool Layout::rivals(const Layout& other) const {
  const bool plain = !has(ColumnStyle::text);
  if (rows < 2) return false;
  if (run.weight > other.run.weight) return true;
  if (!plain && !has_header()) return false;
  if (value_columns() >= other.value_columns() && 2 * run.weight >= other.run.weight) return true;
  if (value_columns() < 2 || (!plain && !other.has(ColumnStyle::text))) return false;
  // A header counts for two rows, and so does having the same width.
  const bool alike = columns.size() == other.columns.size();
  return rows + (has_header() ? 2 : 0) + (alike ? 2 : 0) >= 5;
}

Sample sample_table(Input& input, const ReadOptions& options) {
  constexpr std::size_t usual_lines = 128;
  Sample sample;
  for (const std::size_t most : {usual_lines, 32 * usual_lines, 512 * usual_lines}) {
    const std::vector<std::string_view> lines = peek_lines(input, most, sample.reaches_end);
    for (const std::string_view line : lines) require_few_columns(line, input, options);
    sample.lines = lines.size();
    const std::optional<Layout>& layout = sample.layout = first_layout(lines, options);
    if (sample.reaches_end) break;
    if (layout && !layout->undecided && (most > usual_lines || is_settled(*layout, lines.size())))
      break;
  }
  return sample;
}

}  // namespace talweg::io
