// Learning from a run of lines what each column holds, and how its numbers are written.
#include <algorithm>
#include <array>

#include "io/layout.hpp"

namespace talweg::io {
namespace {

struct Tally {
  void add(Meaning meaning, std::string_view text) {
    ++counts[static_cast<std::size_t>(meaning)];
    const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
    if (meaning == Meaning::word)
      only_codes &= text.size() == 2 && std::ranges::all_of(text, is_capital);
    if (is_number(meaning) && currency.empty()) currency = currency_in(text);
    // A round number is written without decimals in any column.
    has_hundreds |=
        meaning == Meaning::whole && text.size() == 3 && is_digit(text[0]) && !text.ends_with("00");
    has_bare |= meaning == Meaning::whole && text != "0";
    has_padded |= meaning == Meaning::by_point && text.ends_with('0');
    may_be_labels |= meaning == Meaning::missing && !is_never_label(text) && text != "nan";
    if (meaning != Meaning::point && meaning != Meaning::comma) return;
    grouped |= text.find(meaning == Meaning::point ? ',' : '.') != std::string_view::npos;
  }

  std::size_t operator[](Meaning meaning) const {
    return counts[static_cast<std::size_t>(meaning)];
  }

  [[nodiscard]] std::size_t with_marks() const {
    return (*this)[Meaning::point] + (*this)[Meaning::comma] + (*this)[Meaning::by_point] +
           (*this)[Meaning::by_comma];
  }

  /// The majority decides; the other cells will be refused as they are read.
  [[nodiscard]] ColumnStyle style() const {
    const std::size_t numbers = (*this)[Meaning::whole] + with_marks();
    const std::size_t times = (*this)[Meaning::time];
    const std::size_t words = (*this)[Meaning::word];
    if (numbers + times + words == 0) return {};
    if (words > std::max(numbers, times))
      return {.kind = ColumnStyle::text, .holds_codes = only_codes};
    if (times > numbers) return {.kind = ColumnStyle::time};
    const std::size_t points = (*this)[Meaning::point];
    const std::size_t commas = (*this)[Meaning::comma];
    const char decimal = points + commas == 0 ? '\0' : commas > points ? ',' : '.';
    return {
        .kind = ColumnStyle::number, .decimal = decimal, .grouped = grouped, .currency = currency};
  }

  std::array<std::size_t, 8> counts{};
  std::string_view currency;
  bool grouped = false;
  bool only_codes = true;
  /// It has such a number as 987, which is as large as 1.234 if points group thousands.
  bool has_hundreds = false;
  /// It has such numbers as 10 and 1.000. Who pads decimals with zeros leaves no number bare.
  bool has_bare = false;
  bool has_padded = false;
  /// It has such a word as "None", which stands for no value only among numbers.
  bool may_be_labels = false;
};

// The widest that rows often are, so that one long line does not add a column.
std::size_t usual_width(std::vector<std::size_t> widths) {
  std::ranges::sort(widths, std::greater<>());
  return widths[widths.size() < 3 ? 0 : 1];
}

// A column whose own numbers do not show the decimal mark follows the others, if they agree.
void share_decimal_mark(std::span<const Tally> tallies, Survey& survey) {
  std::vector<ColumnStyle>& columns = survey.style.columns;
  const bool points = std::ranges::count(columns, '.', &ColumnStyle::decimal) > 0;
  const bool commas = std::ranges::count(columns, ',', &ColumnStyle::decimal) > 0;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    ColumnStyle& style = columns[column];
    const Tally& tally = tallies[column];
    if (style.kind != ColumnStyle::number || style.decimal != 0) continue;
    if (points != commas) {
      style.decimal = points ? '.' : ',';
      style.grouped = tally[points ? Meaning::by_point : Meaning::by_comma] == 0;
    } else {
      const bool may_group = tally.has_hundreds || (tally.has_bare && tally.has_padded);
      style.point_in_doubt =
          !points && may_group && tally[Meaning::by_point] > 0 && survey.style.separator != ',';
      survey.undecided |= tally[Meaning::by_comma] > 0 || style.point_in_doubt;
      survey.undecided |= tally[Meaning::by_point] > 0 && survey.style.separator == ';';
    }
  }
}

}  // namespace

Survey survey_columns(Lines lines, const Run& run, const ReadOptions& options) {
  std::vector<Tally> tallies;
  std::vector<std::size_t> widths;
  std::vector<Cell> cells;
  std::size_t fewest_cells = -1;
  for (const std::string_view line : content_lines(lines, run.first, run)) {
    split_cells(line, run.separator, cells);
    widths.push_back(filled_width(cells));
    fewest_cells = std::min(fewest_cells, cells.size());
    tallies.resize(std::max(tallies.size(), widths.back()));
    for (std::size_t column = 0; column < widths.back(); ++column) {
      tallies[column].add(meaning_of(cells[column].text, options.missing), cells[column].text);
    }
  }
  tallies.resize(std::max({usual_width(widths), std::min(fewest_cells, tallies.size()), 1UL}));
  // "1.5," below "x,y" has an empty second column, rather than one named "x,y".
  if (tallies.size() == 1 && run.first > 0 && run.separator != ' ' &&
      filled_width(cells_of(lines[run.first - 1], run.separator)) == fewest_cells)
    tallies.resize(fewest_cells);

  Survey survey{.style = {.separator = run.separator, .missing = options.missing}};
  for (const Tally& tally : tallies) {
    ColumnStyle& style = survey.style.columns.emplace_back(tally.style());
    survey.only_whole &= tally.with_marks() == 0;
    survey.undecided |= style.kind == ColumnStyle::unknown && tally.may_be_labels;
    if (options.decimal) style.decimal = *options.decimal;
    style.grouped |= options.decimal.has_value();
  }
  share_decimal_mark(tallies, survey);
  return survey;
}

}  // namespace talweg::io
