// Decoding JCAMP-DX's (X++(Y..Y)) lines, in the forms AFFN, PAC, SQZ, DIF and DUP.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace talweg::io {

/// The x value that opens a line, which must agree with the place of the line's first y.
struct AbscissaCheck {
  double x = 0;
  std::size_t index = 0;
  std::size_t line = 0;
  /// The value of the last digit written.
  double precision = 0;
};

class OrdinateDecoder {
 public:
  /// Refuses to decode more than `points` values.
  OrdinateDecoder(std::string source, std::size_t points);

  void add_line(std::string_view text, std::size_t line);

  [[nodiscard]] const std::vector<double>& values() const { return values_; }
  [[nodiscard]] const std::vector<AbscissaCheck>& checks() const { return checks_; }
  /// Throws unless every point arrived and every repeated value agreed.
  void finish() const;

 private:
  enum class Form { value, difference, repeat };
  struct Token {
    Form form = Form::value;
    double number = 0;
  };

  Token take_token(std::string_view& text) const;
  void append(double value);
  void repeat(const Token& previous, double times);
  void verify_repeated(double value);
  [[noreturn]] void refuse(std::string_view problem) const;

  std::string source_;
  std::size_t points_;
  std::size_t line_ = 0;
  std::vector<double> values_;
  std::vector<AbscissaCheck> checks_;
  bool compressed_ = false;
  bool ended_in_difference_ = false;
};

}  // namespace talweg::io
