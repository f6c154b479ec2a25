// What the text of one cell means: a number, a missing value or a word.
#include "io/cell_value.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include "core/text.hpp"

namespace talweg::io {
namespace {

constexpr std::string_view minus_sign = "\u2212";
constexpr std::string_view en_dash = "\u2013";

std::optional<double> plain_number_in(std::string_view text, char decimal) {
  double value = 0;
  const char* start = std::to_address(text.begin());
  const char* end = start + text.size();
  const auto parsed = fast_float::from_chars_advanced(
      start, end, value, fast_float::parse_options{fast_float::chars_format::general, decimal});
  if (parsed.ec == std::errc::invalid_argument || parsed.ptr != end) return std::nullopt;
  return value;
}

bool is_among(std::span<const std::string_view> words, std::string_view text) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return word.size() == text.size() && equal_ignoring_case(word, text);
  });
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

std::size_t take_digits(std::string_view& text, std::string& plain) {
  const std::string_view digits = take_digits(text);
  plain += digits;
  return digits.size();
}

bool take_sign(std::string_view& text, std::string& plain) {
  if (!take_prefix(text, "-") && !take_prefix(text, minus_sign) && !take_prefix(text, en_dash)) {
    return take_prefix(text, "+");
  }
  plain += '-';
  return true;
}

// The mark between thousands that the text starts with, if any.
std::string_view group_mark(std::string_view text, char decimal) {
  const std::array<std::string_view, 8> marks = {
      decimal == '.' ? "," : ".", " ", "'", "\u2019", "\u00A0", "\u202F", "\u2009", "\xA0"};
  const auto* found =
      std::ranges::find_if(marks, [&](auto mark) { return text.starts_with(mark); });
  return found != marks.end() ? *found : std::string_view();
}

// "-$5" and "-5 €" as "-5".
std::string without_currency(std::string_view text) {
  const std::string_view sign = currency_in(text);
  const std::string_view before = without_blanks(text.substr(0, text.find(sign)));
  const std::string_view after = without_blanks(text.substr(text.find(sign) + sign.size()));
  const std::string amount = std::string(before).append(after);
  const bool at_an_end = before.empty() || before == "-" || after.empty();
  return at_an_end && currency_in(amount).empty() ? amount : std::string(text);
}

// Rewrites the less usual spellings as one that fast_float reads.
std::optional<double> unusual_number_in(std::string_view text, char decimal) {
  const std::string amount = without_currency(text);
  text = amount;
  // Cells copied from a web page end in a space that does not break.
  if (text.ends_with("\u00A0")) text.remove_suffix(2);
  take_prefix(text, "\u00A0");
  std::string plain;
  take_sign(text, plain);
  if (equal_ignoring_case(text, "inf") || equal_ignoring_case(text, "infinity")) {
    return plain_number_in(plain + "inf", '.');
  }
  const bool may_group = !text.starts_with('0');
  std::size_t digits = take_digits(text, plain);
  const std::string_view mark = group_mark(text, decimal);
  const bool grouped = !mark.empty() && may_group && digits >= 1 && digits <= 3;
  while (grouped && take_prefix(text, mark)) {
    if (take_digits(text, plain) != 3) return std::nullopt;
  }
  const bool has_fraction = take_prefix(text, {&decimal, 1});
  plain += '.';
  if (has_fraction) digits += take_digits(text, plain);
  if (digits == 0 || (grouped && !text.empty())) return std::nullopt;
  if (text.empty()) return plain_number_in(plain, '.');

  // Fortran drops the letter to make room for a third digit: 1.0-100.
  const bool lettered = std::string_view("eEdD").find(text[0]) != std::string_view::npos;
  if (lettered) text.remove_prefix(1);
  plain += 'e';
  const bool has_sign = take_sign(text, plain);
  const bool leading_zero = text.starts_with('0');
  const std::size_t exponent_digits = take_digits(text, plain);
  const bool fortran = has_fraction && has_sign && exponent_digits == 3 && !leading_zero;
  if (!text.empty() || (!lettered && !fortran)) return std::nullopt;
  return plain_number_in(plain, '.');
}

// Most cells are like -12 or 3.25, and need not be converted to be recognised.
std::optional<Meaning> meaning_of_digits(std::string_view text) {
  take_prefix(text, "-");
  if (take_digits(text).empty()) return std::nullopt;
  if (text.empty()) return Meaning::whole;
  if (take_prefix(text, ".") && take_digits(text).size() != 3 && text.empty())
    return Meaning::point;
  return std::nullopt;
}

}  // namespace

std::optional<double> number_in(std::string_view text, char decimal) {
  if (const std::optional<double> value = plain_number_in(text, decimal)) return value;
  return unusual_number_in(text, decimal);
}

std::string_view currency_in(std::string_view text) {
  for (const std::string_view sign : {"$", "€", "£", "¥", "₹"}) {
    if (text.find(sign) != text.npos) return sign;
  }
  return {};
}

bool is_missing(std::string_view text) {
  if (text.empty()) return true;
  if (is_digit(text.back()) && text.back() != '0') return false;
  if (text.find_first_not_of('*') == std::string_view::npos) return true;
  // A spreadsheet's column was too narrow for the number.
  if (text.size() > 2 && text.find_first_not_of('#') == std::string_view::npos) return true;
  // The last lines are the errors of spreadsheets, in several languages, and of C libraries.
  constexpr std::array<std::string_view, 43> spellings = {
      "na",     "n/a",     "n.a.",     "nan",     "-nan",     "+nan",      "nat",     "null",
      "none",   "nil",     "missing",  "nd",      "n.d.",     "<na>",      "\\n",     "?",
      ".",      "-",       "--",       "---",     "\u2013",   "\u2014",    "#n/a",    "#na",
      "#nv",    "#n/d",    "#div/0!",  "#value!", "#num!",    "#ref!",     "#name?",  "#null!",
      "#wert!", "#zahl!",  "#valeur!", "#error!", "nan(ind)", "-nan(ind)", "1.#qnan", "-1.#qnan",
      "1.#ind", "-1.#ind", "-1.#ind00"};
  return is_among(spellings, text);
}

MissingNumbers::MissingNumbers(std::span<const std::string> spellings) {
  for (const std::string& spelling : spellings) {
    if (const std::optional<double> value = to_number(spelling)) numbers_.push_back(*value);
  }
}

void MissingNumbers::blank(std::span<double> values, bool single_precision) const {
  for (const double number : numbers_) {
    std::ranges::replace(values, single_precision ? static_cast<float>(number) : number, NAN);
  }
}

Summary summary_in(std::string_view label) {
  if (label.empty() || is_digit(label.back())) return Summary::no;
  if (label.ends_with(':') || label.ends_with('.')) label.remove_suffix(1);
  constexpr std::array<std::string_view, 18> sure = {
      "total", "totals",  "grand total", "sum",      "mean",   "average",
      "avg",   "median",  "stdev",       "summe",    "gesamt", "mittelwert",
      "somme", "moyenne", "suma",        "promedio", "totale", "totaal"};
  constexpr std::array<std::string_view, 21> possible = {
      "min",      "max",      "minimum",
      "maximum",  "range",    "n",
      "count",    "std",      "std dev",
      "std. dev", "stddev",   "standard deviation",
      "se",       "sem",      "standard error",
      "var",      "variance", "cv",
      "%cv",      "rsd",      "sd"};
  if (is_among(sure, label)) return Summary::surely;
  return is_among(possible, label) ? Summary::possibly : Summary::no;
}

Meaning meaning_of(std::string_view text, std::span<const std::string> missing) {
  if (std::ranges::find(missing, text) != missing.end()) return Meaning::missing;
  if (const std::optional<Meaning> meaning = meaning_of_digits(text)) return *meaning;
  if (is_missing(text)) return Meaning::missing;
  if (text.ends_with(',')) return Meaning::word;
  const bool has_point = text.find('.') != std::string_view::npos;
  const bool has_comma = text.find(',') != std::string_view::npos;
  const bool as_point = number_in(text, '.').has_value();
  if (as_point && !has_point && !has_comma) return Meaning::whole;
  // Only a mark before exactly three digits can be read both ways.
  const std::size_t last_digit = text.find_last_of("0123456789");
  const char mark = last_digit > 3 && last_digit != text.npos ? text[last_digit - 3] : '0';
  if (as_point && mark != '.' && mark != ',') return Meaning::point;
  const bool as_comma = (has_point || has_comma) && number_in(text, ',').has_value();
  if (as_point && as_comma) return has_point ? Meaning::by_point : Meaning::by_comma;
  if (as_point || as_comma) return as_point ? Meaning::point : Meaning::comma;
  return seconds_in(text) ? Meaning::time : Meaning::word;
}

}  // namespace talweg::io
