// Cutting a formula into tokens, and pointing at a place in it.
#include "expr/lexer.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "core/fail.hpp"

namespace talweg {
namespace {

struct Mark {
  std::string_view written;
  std::string_view meaning;
};

// Longer spellings come first. The later rows are what a formula pasted from a paper holds. Those
// with no meaning are refused, since they would otherwise pass for letters and turn t⁴ into a name.
constexpr auto marks = std::to_array<Mark>(
    {{"**", "^"},  {"<=", "<="},    {">=", ">="}, {"==", "=="}, {"!=", "!="}, {"&&", "and"},
     {"||", "or"}, {":=", ":="},    {";", ";"},   {"+", "+"},   {"-", "-"},   {"*", "*"},
     {"/", "/"},   {"^", "^"},      {"(", "("},   {")", ")"},   {",", ","},   {"<", "<"},
     {">", ">"},   {"=", "="},      {"~", "~"},   {"−", "-"},   {"–", "-"},   {"×", "*"},
     {"·", "*"},   {"⋅", "*"},      {"²", "²"},   {"³", "³"},   {"≤", "<="},  {"≥", ">="},
     {"≠", "!="},  {"\u00a0", " "}, {"⁰"},        {"¹"},        {"⁴"},        {"⁵"},
     {"⁶"},        {"⁷"},           {"⁸"},        {"⁹"},        {"⁺"},        {"⁻"},
     {"√"},        {"÷"},           {"½"},        {"′"},        {"’"}});

// What to write for a sign that has a meaning in other languages.
std::string_view advice_on(char sign) {
  if (sign == '[' || sign == '{') return "; use round brackets, and plain names such as p0";
  if (sign == '%') return "; write mod(a, b)";
  if (sign == '|' || sign == '&') return "; write abs(x), 'or' or 'and'";
  return sign == '?' ? "; write where(condition, a, b)" : "";
}

const Mark* mark_at(std::string_view text) {
  const auto* found =
      std::ranges::find_if(marks, [&](const Mark& mark) { return text.starts_with(mark.written); });
  return found != marks.end() ? found : nullptr;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_keyword(std::string_view word) { return word == "and" || word == "or" || word == "not"; }

std::size_t name_length(std::string_view text) {
  std::size_t length = 0;
  for (; length < text.size(); ++length) {
    const auto c = static_cast<unsigned char>(text[length]);
    const bool letter =
        c < 0x80 ? std::isalpha(c) != 0 || c == '_' : mark_at(text.substr(length)) == nullptr;
    if (!letter && (length == 0 || (!is_digit(text[length]) && c != '.'))) break;
  }
  if (length == 0 || is_keyword(text.substr(0, length))) return length;
  return std::min(text.find_first_not_of('\'', length), text.size());
}

bool starts_a_character(char byte) { return (byte & 0xc0) != 0x80; }

}  // namespace

Token Lexer::next() {
  while (true) {
    position_ = std::min(formula_.find_first_not_of(" \t\r\n", position_), formula_.size());
    const std::size_t start = position_;
    const std::string_view rest = formula_.substr(start);
    if (rest.empty() || start >= end_) return {.position = start};
    if (is_digit(rest[0]) || rest[0] == '.') return read_number();
    if (rest[0] == '`' || rest[0] == '"' || rest[0] == '\'') return read_quoted(rest[0]);
    if (const std::string_view name = rest.substr(0, name_length(rest)); !name.empty()) {
      position_ += name.size();
      return {is_keyword(name) ? Token::mark : Token::name, name, 0, start};
    }
    const Mark* mark = mark_at(rest);
    if (mark == nullptr)
      refuse(start, fmt::format("'{}' has no meaning in a formula{}", rest[0], advice_on(rest[0])));
    if (mark->meaning.empty())
      refuse(start, "this sign is not read; write x^4, x^-1, sqrt(x), a/b or A'");
    position_ += mark->written.size();
    if (mark->meaning != " ") return {Token::mark, mark->meaning, 0, start};
  }
}

Token Lexer::read_number() {
  Token token = {.kind = Token::number, .position = position_};
  const char* first = formula_.data() + position_;
  const auto parsed = fast_float::from_chars(first, formula_.data() + formula_.size(), token.value);
  if (parsed.ec != std::errc() || !std::isfinite(token.value)) {
    refuse(position_, "this is not a number that can be held");
  }
  token.spelling = {first, parsed.ptr};
  position_ += token.spelling.size();
  const std::string_view rest = formula_.substr(position_);
  if (rest.substr(0, name_length(rest)) != "j") return token;
  ++position_;
  return {Token::imaginary, {first, parsed.ptr + 1}, token.value, token.position};
}

Token Lexer::read_quoted(char quote) {
  const std::size_t start = position_;
  const std::size_t close = formula_.find(quote, start + 1);
  if (close == std::string_view::npos) refuse(start, fmt::format("this {} is never closed", quote));
  position_ = close + 1;
  return {quote == '`' ? Token::quoted_name : Token::text,
          formula_.substr(start + 1, close - start - 1), 0, start};
}

void Lexer::refuse(std::size_t position, const std::string& message) const {
  constexpr std::size_t reach = 60;
  std::size_t first = position > reach ? position - reach : 0;
  std::size_t last = std::min(position + reach, formula_.size());
  while (first > 0 && !starts_a_character(formula_[first])) --first;
  while (last < formula_.size() && !starts_a_character(formula_[last])) ++last;
  std::string shown(formula_.substr(first, last - first));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  const auto characters = [&](std::size_t from) {
    return std::ranges::count_if(formula_.substr(from, position - from), starts_a_character);
  };
  fail("at character {} of the formula: {}\n  {}\n  {}^", characters(0) + 1, message, shown,
       std::string(characters(first), ' '));
}

std::string quoted_if_awkward(std::string_view name) {
  const bool plain = !name.empty() && name_length(name) == name.size() && !is_keyword(name);
  return plain ? std::string(name) : fmt::format("`{}`", name);
}

}  // namespace talweg
