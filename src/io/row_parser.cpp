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

bool has_other_currency(const ColumnStyle& style, Meaning meaning, std::string_view text) {
  return is_number(meaning) && !currency_in(text).empty() && currency_in(text) != style.currency;
}

bool suits(const ColumnStyle& style, Meaning meaning, std::string_view text) {
  if (meaning == Meaning::missing || style.kind == ColumnStyle::text) return true;
  if (style.kind == ColumnStyle::time) return meaning == Meaning::time;
  if (has_other_currency(style, meaning, text)) return false;
  switch (meaning) {
    case Meaning::point:
      return style.decimal != ',';
    case Meaning::comma:
      return style.decimal != '.';
    case Meaning::by_point:
      return (style.decimal != ',' || style.grouped) && !style.point_in_doubt;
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
  style.point_in_doubt = false;
  style.grouped |= text.find(style.decimal == '.' ? ',' : '.') != std::string_view::npos;
}

// In columns of fixed width a minus sign may touch the number before it, as in 120.49-20.50.
std::vector<Cell> with_numbers_apart(std::span<const Cell> cells) {
  const auto is_fraction = [](std::string_view text) {
    return text.find('.') != text.npos && number_in(text, '.');
  };
  std::vector<Cell> apart;
  for (Cell cell : cells) {
    for (std::size_t at = 1; at < cell.text.size(); ++at) {
      if (cell.text[at] != '-' || !is_digit(cell.text[at - 1])) continue;
      if (!is_fraction(cell.text.substr(0, at))) break;
      apart.push_back({cell.text.substr(0, at)});
      cell.text.remove_prefix(std::exchange(at, 0));
    }
    apart.push_back(cell);
  }
  return apart;
}

}  // namespace

RowParser::RowParser(RowStyle style)
    : style_(std::move(style)), missing_numbers_(style_.missing), levels_(style_.columns.size()) {
  const auto found = std::ranges::find_if(style_.columns, &ColumnStyle::holds_values);
  if (found != style_.columns.end()) key_ = found - style_.columns.begin();
}

// Where a separator marks each cell, a row may stop early or have words beside it. Where spaces
// do, nothing shows which cell is missing.
bool RowParser::width_fits() const {
  const std::size_t width = style_.columns.size();
  const std::size_t count = cells_.size();
  if (count == width) return true;
  if (style_.separator == ' ') return false;
  if (count < width) return may_stop_after(count);
  if (filled_width(cells_) <= width) return true;
  // A number where the last label belongs shows that a stray separator has pushed the cells along.
  if (style_.columns.back().kind == ColumnStyle::text && is_value(meanings_[width - 1]))
    return false;
  return width > 1 && std::none_of(meanings_.begin() + width, meanings_.end(), is_value);
}

LineReading RowParser::examine(std::string_view line) {
  const LineKind kind = line_kind(line, style_.separator);
  const bool label = is_numbered(line) && style_.columns[0].kind == ColumnStyle::text;
  return kind == LineKind::content || label ? judge(line) : LineReading{.kind = kind};
}

bool RowParser::may_be_labelled_row(std::string_view comment) {
  if (style_.columns[0].kind != ColumnStyle::text) return false;
  const LineReading reading = judge(comment);
  return reading.is_row && reading.values > 0 && reading.cells == style_.columns.size();
}

void RowParser::cut_into_cells(std::string_view line) {
  const std::size_t width = style_.columns.size();
  split_cells(line, style_.separator, cells_);
  if (cells_.size() == 1 && cells_[0].quoted && width > 1) {
    split_cells(cells_[0].text, style_.separator, cells_);
  }
  if (style_.separator == ' ' && cells_.size() < width) {
    std::vector<Cell> apart = with_numbers_apart(cells_);
    if (apart.size() == width) cells_ = std::move(apart);
  }
}

LineReading RowParser::judge(std::string_view line) {
  cut_into_cells(line);
  const auto margin_end = cells_.begin() + std::min(style_.margin, cells_.size());
  const bool margin_clear =
      std::none_of(cells_.begin(), margin_end, [](const Cell& cell) { return !cell.text.empty(); });
  if (margin_clear) cells_.erase(cells_.begin(), margin_end);

  const std::size_t width = style_.columns.size();
  LineReading reading{.cells = cells_.size()};
  std::size_t column_values = 0;
  std::size_t column_words = 0;
  std::size_t offenders = 0;
  meanings_.clear();
  offender_ = no_offender;
  for (const Cell& cell : cells_) {
    const std::size_t column = meanings_.size();
    const Meaning meaning = meanings_.emplace_back(meaning_of(cell.text, style_.missing));
    reading.values += is_value(meaning) ? 1 : 0;
    reading.words += meaning == Meaning::word ? 1 : 0;
    if (column >= width) continue;
    if (!suits(style_.columns[column], meaning, cell.text) && offenders++ == 0) offender_ = column;
    if (is_value(meaning) && style_.columns[column].kind != ColumnStyle::text) ++column_values;
    column_words += meaning == Meaning::word ? 1 : 0;
  }
  const bool shaped = margin_clear && width_fits();
  const bool full = reading.cells >= width;
  const bool has_key = key_ < cells_.size() && is_value(meanings_[key_]);
  if (!shaped) offender_ = no_offender;
  if (has_key) reading.key = value_of(key_);
  reading.is_row = shaped && offenders == 0 && (column_values > 0 || full);
  reading.like_row = !reading.is_row && shaped && full && has_key;
  reading.near_row = shaped && full && offenders == 1 && reading.values > 0;
  reading.like_header = !reading.is_row && column_values == 0 && full && 2 * column_words > width &&
                        (style_.separator != ' ' || reading.cells == width);
  reading.like_title = !reading.is_row && !reading.like_header && !has_key &&
                       reading.words > reading.values &&
                       (reading.values == 0 || (style_.separator == ' ' && reading.cells != width));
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
  if (has_other_currency(style, meaning, cells_[offender_].text))
    return place + ", in a currency that the rows above do not have; correct it, or use";
  if (meaning == Meaning::by_comma || meaning == Meaning::by_point) {
    return place + ", which is ambiguous: the mark may be decimal or may group thousands; use " +
           "--decimal comma or --decimal point to say which mark is decimal, or";
  }
  return fmt::format("{}, but the decimal mark there is a {}; correct it, check --decimal, or use",
                     place, style.decimal == ',' ? "comma" : "point");
}

Summary RowParser::summary(std::span<const Column> columns) const {
  if (style_.columns[0].kind != ColumnStyle::text) return Summary::no;
  const std::string_view label = cells_[0].text;
  return levels_[0].find(label, columns[0].levels) ? Summary::no : summary_in(label);
}

double RowParser::value_of(std::size_t column) const {
  const std::string_view text = cells_[column].text;
  const Meaning meaning = meanings_[column];
  if (meaning == Meaning::time) return seconds_in(text).value_or(NAN);
  double value = number_in(text, decimal_for(style_.columns[column], meaning)).value_or(NAN);
  missing_numbers_.blank({&value, 1});
  return value;
}

double RowParser::level_of(const Cell& cell, std::size_t column, std::span<Column> columns) {
  const bool code = cell.text == "NA" && style_.columns[column].holds_codes;
  if ((is_never_label(cell.text) && !code) || std::ranges::count(style_.missing, cell.text) > 0)
    return NAN;
  std::vector<std::string>& levels = columns[column].levels;
  std::string text = text_of(cell);
  if (const auto level = levels_[column].find(text, levels)) return static_cast<double>(*level);
  levels_unescaped_ |= text.find('\'') != text.npos && text != cell.text;
  return static_cast<double>(levels_[column].add(std::move(text), levels));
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
