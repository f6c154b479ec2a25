// Decoding JCAMP-DX's (X++(Y..Y)) lines, in the forms AFFN, PAC, SQZ, DIF and DUP.
#include "io/jcamp_ordinates.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/cell_value.hpp"
#include "io/lines.hpp"

namespace talweg::io {
namespace {

constexpr std::string_view token_breaks = " \t,;";

std::size_t end_of_digits(std::string_view text, std::size_t from) {
  return std::min(text.find_first_not_of("0123456789.", from), text.size());
}

// E and e are also the squeezed digits 5 and -5. An exponent is told apart by its sign or, on a
// line that has no other letters, by following a decimal point in a value that a blank ends.
std::size_t end_of_plain_number(std::string_view text, bool compressed) {
  const std::size_t end = end_of_digits(text, 1);
  if (end + 1 >= text.size() || (text[end] != 'E' && text[end] != 'e')) return end;
  if (text[end + 1] == '+' || text[end + 1] == '-') {
    return compressed || end_of_digits(text, end + 2) == end + 2 ? end
                                                                 : end_of_digits(text, end + 2);
  }
  const bool has_point = text.substr(0, end).find('.') != std::string_view::npos;
  return !compressed && has_point && is_digit(text[end + 1]) ? end_of_digits(text, end + 1) : end;
}

bool is_compressed(std::string_view text) {
  const auto is_code = [](char c) {
    return c == '%' || ((c >= '@' && c <= 's') && c != 'E' && c != 'e');
  };
  const bool has_breaks = text.find_first_of(" \t,+-", 1) != std::string_view::npos;
  return std::ranges::any_of(text, is_code) || !has_breaks;
}

}  // namespace

OrdinateDecoder::OrdinateDecoder(std::string source, std::size_t points)
    : source_(std::move(source)), points_(points) {}

void OrdinateDecoder::refuse(std::string_view problem) const {
  fail("{}: line {} {}; the JCAMP-DX data are damaged", source_, line_, problem);
}

OrdinateDecoder::Token OrdinateDecoder::take_token(std::string_view& text) const {
  // Each letter stands for a sign and a first digit.
  struct Alphabet {
    std::string_view letters;
    Form form;
    std::string_view sign;
  };
  constexpr Alphabet alphabets[] = {{"@ABCDEFGHI", Form::value, ""},
                                    {"@abcdefghi", Form::value, "-"},
                                    {"%JKLMNOPQR", Form::difference, ""},
                                    {"%jklmnopqr", Form::difference, "-"},
                                    {"%STUVWXYZs", Form::repeat, ""}};
  if (text[0] == '?') {
    text.remove_prefix(1);
    return {Form::value, NAN};
  }
  Form form = Form::value;
  std::size_t end = end_of_plain_number(text, compressed_);
  std::string digits(text.substr(0, end));
  for (const Alphabet& alphabet : alphabets) {
    const std::size_t digit = alphabet.letters.find(text[0]);
    if (digit == std::string_view::npos) continue;
    form = alphabet.form;
    end = end_of_digits(text, 1);
    digits = fmt::format("{}{}{}", alphabet.sign, digit, text.substr(1, end - 1));
    break;
  }
  const std::optional<double> number = to_number(digits);
  if (!number) refuse(fmt::format("has {}, which is no number", excerpt(text.substr(0, end))));
  text.remove_prefix(end);
  return {form, *number};
}

void OrdinateDecoder::append(double value) {
  if (values_.size() == points_) refuse(fmt::format("goes past the {} points of NPOINTS", points_));
  values_.push_back(value);
}

void OrdinateDecoder::repeat(const Token& previous, double times) {
  if (times > static_cast<double>(points_ - values_.size()) + 1) {
    refuse(fmt::format("goes past the {} points of NPOINTS", points_));
  }
  const double step = previous.form == Form::difference ? previous.number : 0;
  for (auto count = static_cast<std::size_t>(times); count > 1; --count) {
    append(values_.back() + step);
  }
}

// After a line that ends in a difference, the next starts with that value again.
void OrdinateDecoder::verify_repeated(double value) {
  // Some writers close the table with a 0 in place of the last check.
  if (value == 0 && values_.size() == points_) return;
  const double expected = values_.back();
  if (!(std::abs(value - expected) > 1e-9 * std::abs(expected))) return;
  refuse(fmt::format("fails the Y check: it starts at {}, but the line before ended at {}", value,
                     expected));
}

void OrdinateDecoder::add_line(std::string_view text, std::size_t line) {
  line_ = line;
  compressed_ = compressed_ || is_compressed(text);
  const std::string_view x_text = text.substr(0, end_of_plain_number(text, compressed_));
  const std::optional<double> x = to_number(x_text);
  if (!x) refuse("does not start with an x value");
  const std::size_t point = x_text.find('.');
  const double decimals = point == x_text.npos ? 0 : static_cast<double>(x_text.size() - point - 1);
  const bool repeats = std::exchange(ended_in_difference_, false);
  checks_.push_back({*x, values_.size() - (repeats ? 1 : 0), line, std::pow(10, -decimals)});
  text.remove_prefix(x_text.size());

  std::optional<Token> previous;
  for (std::size_t at = 0; (at = text.find_first_not_of(token_breaks)) != text.npos;) {
    text.remove_prefix(at);
    const Token token = take_token(text);
    if (!previous && token.form != Form::value) refuse("does not start with a whole y value");
    if (token.form == Form::repeat) {
      repeat(*previous, token.number);
      continue;
    }
    if (!previous && repeats) {
      verify_repeated(token.number);
    } else {
      append(token.form == Form::difference ? values_.back() + token.number : token.number);
    }
    previous = token;
    ended_in_difference_ = token.form == Form::difference;
  }
}

void OrdinateDecoder::finish() const {
  if (values_.size() == points_) return;
  fail("{} is damaged or cut short: NPOINTS is {}, but the data hold {}", source_, points_,
       count_of(values_.size(), "point"));
}

}  // namespace talweg::io
