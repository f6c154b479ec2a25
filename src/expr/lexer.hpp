// Cutting a formula into tokens, and pointing at a place in it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace talweg {

struct Token {
  enum Kind { end, number, imaginary, name, quoted_name, text, mark };

  Kind kind = end;
  /// A name with its primes, or text without its quotes; an operator in its usual spelling.
  std::string_view spelling;
  double value = 0;
  std::size_t position = 0;
};

class Lexer {
 public:
  /// It reads the tokens that start from `first` and before `end`.
  explicit Lexer(std::string_view formula, std::size_t first = 0,
                 std::size_t end = std::string_view::npos)
      : formula_(formula), position_(first), end_(end) {}

  Token next();

  /// Throws InputError: the message, then the formula with a caret under `position`.
  [[noreturn]] void refuse(std::size_t position, const std::string& message) const;

 private:
  Token read_number();
  Token read_quoted(char quote);

  std::string_view formula_;
  std::size_t position_;
  std::size_t end_;
};

/// The name as a formula must spell it: in backticks, unless it is a plain name.
[[nodiscard]] std::string quoted_if_awkward(std::string_view name);

}  // namespace talweg
