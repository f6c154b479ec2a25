// Judging a line against a table's rows, cell by cell.
#include "io/row_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.hpp"

namespace talweg::io {
namespace {

constexpr std::size_t no_offender = -1;

bool suits(const ColumnStyle& style, Meaning meaning) {
  if (meaning == Meaning::missing || style.kind == ColumnStyle::text) return true;
  if (style.kind == ColumnStyle::time) return meaning == Meaning::time;
  switch (meaning) {
    case Meaning::point:
      return style.decimal != ',';
    case Meaning::comma:
      return style.decimal != '.';
    case Meaning::by_point:
      return style.decimal != ',' || style.grouped;
    case Meaning::by_comma:
      return style.decimal == ',' || style.grouped;
    default:
      return meaning == Meaning::whole || style.kind == ColumnStyle::unknown;
  }
}

char decimal_for(const ColumnStyle& style, Meaning meaning) {
  if (style.decimal != 0) return style.decimal;
  return meaning == Meaning::comma ? ',' : '.';
}

void learn_from(Meaning meaning, std::string_view text, ColumnStyle& style) {
  if (meaning == Meaning::missing || style.kind == ColumnStyle::text) return;
  if (!is_number(meaning)) {
    style.kind = meaning == Meaning::time ? ColumnStyle::time : ColumnStyle::text;
    return;
  }
  style.kind = ColumnStyle::number;
  if (meaning == Meaning::whole) return;
  style.decimal = decimal_for(style, meaning);
  style.grouped |= text.find(style.decimal == '.' ? ',' : '.') != std::string_view::npos;
}

}  // namespace

std::size_t RowStyle::key() const {
  const auto found = std::ranges::find_if(columns, &ColumnStyle::holds_values);
  return found == columns.end() ? 0 : found - columns.begin();
}

RowParser::RowParser(RowStyle style) : style_(std::move(style)), key_(style_.key()) {
  for (const std::string& spelling : style_.missing) {
    if (const std::optional<double> value = to_number(spelling)) missing_numbers_.push_back(*value);
  }
}

// Where a separator marks each cell, a row may stop early or have words beside it. Where spaces
// do, nothing shows which cell is missing.
bool RowParser::width_fits() const {
  const std::size_t width = style_.columns.size();
  const std::size_t count = cells_.size();
  if (count == width) return true;
  if (style_.separator == ' ') return false;
  if (count < width) return count >= 2 && width <= 64 + 8 * count;
  return width > 1 ? std::none_of(meanings_.begin() + width, meanings_.end(), is_value)
                   : filled_width(cells_) <= 1;
}

LineReading RowParser::examine(std::string_view line) {
  LineReading reading{.kind = line_kind(line, style_.separator), .key = NAN};
  // "#2" among labels is a label.
  if (line.size() > 1 && line[0] == '#' && is_digit(line[1]) &&
      style_.columns[0].kind == ColumnStyle::text) {
    reading.kind = LineKind::content;
  }
  if (reading.kind != LineKind::content) return reading;
  split_cells(line, style_.separator, cells_);
  if (cells_.size() == 1 && cells_[0].quoted && style_.columns.size() > 1) {
    split_cells(cells_[0].text, style_.separator, cells_);
  }
  const auto margin_end = cells_.begin() + std::min(style_.margin, cells_.size());
  const bool margin_clear =
      std::none_of(cells_.begin(), margin_end, [](const Cell& cell) { return !cell.text.empty(); });
  if (margin_clear) cells_.erase(cells_.begin(), margin_end);

  const std::size_t width = style_.columns.size();
  std::size_t column_values = 0;
  meanings_.clear();
  offender_ = no_offender;
  for (const Cell& cell : cells_) {
    const std::size_t column = meanings_.size();
    const Meaning meaning = meanings_.emplace_back(meaning_of(cell.text, style_.missing));
    reading.values += is_value(meaning) ? 1 : 0;
    reading.words += meaning == Meaning::word ? 1 : 0;
    if (column >= width) continue;
    if (offender_ == no_offender && !suits(style_.columns[column], meaning)) offender_ = column;
    if (is_value(meaning) && style_.columns[column].kind != ColumnStyle::text) ++column_values;
  }
  if (!margin_clear || !width_fits()) offender_ = no_offender;
  reading.cells = cells_.size();
  reading.filled = filled_width(cells_);
  if (key_ < cells_.size() && is_value(meanings_[key_])) reading.key = value_of(key_);
  const bool shaped = margin_clear && width_fits();
  reading.is_row =
      shaped && offender_ == no_offender && (column_values > 0 || reading.cells >= width);
  reading.like_row = !reading.is_row && shaped && reading.cells >= width && key_ < cells_.size() &&
                     is_value(meanings_[key_]);
  reading.like_header = !reading.is_row && reading.values == 0 && reading.cells >= width &&
                        reading.filled <= width && 2 * reading.words > width;
  return reading;
}

std::string RowParser::complaint(std::span<const Column> columns) const {
  if (offender_ == no_offender) {
    return fmt::format("has {} where the table has {}; use", count_of(filled_width(cells_), "cell"),
                       count_of(columns.size(), "column"));
  }
  const std::string cell = excerpt(cells_[offender_].text);
  const std::string& name = columns[offender_].name;
  const std::string place = fmt::format("has {} in column {}{}", cell, offender_ + 1,
                                        name.empty() ? "" : " (" + name + ")");
  const ColumnStyle& style = style_.columns[offender_];
  const Meaning meaning = meanings_[offender_];
  if (style.kind == ColumnStyle::time || !is_number(meaning)) {
    return fmt::format(
        "{}, which is not a {}; use --missing {} if it stands for no value, --text {} if the "
        "column is text, or",
        place, style.kind == ColumnStyle::time ? "date" : "number", cell, offender_ + 1);
  }
  if (meaning == Meaning::by_comma || meaning == Meaning::by_point) {
    return place + ", which is ambiguous: the mark may be decimal or may group thousands; use " +
           "--decimal comma or --decimal point to say which mark is decimal, or";
  }
  return fmt::format("{}, but the decimal mark there is a {}; correct it, check --decimal, or use",
                     place, style.decimal == ',' ? "comma" : "point");
}

bool RowParser::names_summary(std::span<const Column> columns) const {
  return style_.columns[0].kind == ColumnStyle::text && is_summary_label(cells_[0].text) &&
         std::ranges::find(columns[0].levels, cells_[0].text) == columns[0].levels.end();
}

double RowParser::value_of(std::size_t column) const {
  const std::string_view text = cells_[column].text;
  const Meaning meaning = meanings_[column];
  if (meaning == Meaning::time) return seconds_in(text).value_or(NAN);
  const double value = number_in(text, decimal_for(style_.columns[column], meaning)).value_or(NAN);
  return std::ranges::find(missing_numbers_, value) == missing_numbers_.end() ? value : NAN;
}

// "none" or "nd" may be a real label, so few spellings count as missing in a text column.
double RowParser::level_of(const Cell& cell, std::size_t column, std::span<Column> columns) {
  if (cell.text.empty() || cell.text == "NA" || cell.text == "NaN" || cell.text == "#N/A" ||
      std::ranges::find(style_.missing, cell.text) != style_.missing.end()) {
    return NAN;
  }
  levels_.resize(columns.size());
  Levels& known = levels_[column];
  auto found = known.find(cell.text);
  if (found == known.end()) {
    found = known.emplace(cell.text, known.size()).first;
    columns[column].levels.push_back(text_of(cell));
  }
  return static_cast<double>(found->second);
}

void RowParser::accept(std::span<double> row, std::span<Column> columns) {
  std::ranges::fill(row, NAN);
  for (std::size_t column = 0; column < std::min(row.size(), cells_.size()); ++column) {
    ColumnStyle& style = style_.columns[column];
    learn_from(meanings_[column], cells_[column].text, style);
    if (style.kind == ColumnStyle::text) {
      row[column] = level_of(cells_[column], column, columns);
    } else if (meanings_[column] != Meaning::missing) {
      row[column] = value_of(column);
    }
  }
}

}  // namespace talweg::io
