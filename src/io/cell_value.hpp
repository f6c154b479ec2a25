// What the text of one cell means: a number, a date, a missing value or a word.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace talweg::io {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_blank(char c) { return c == ' ' || c == '\t'; }

inline std::string_view without_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// From the start of one piece of a line to the end of a later piece.
inline std::string_view stretch(std::string_view first, std::string_view last) {
  return {first.begin(), last.end()};
}

/// The number that the text spells with this decimal mark. Thousands may be grouped, the exponent
/// may be written as Fortran does, and a currency's sign may stand at either end.
[[nodiscard]] std::optional<double> number_in(std::string_view text, char decimal);

/// The currency's sign in the text, if it has one.
[[nodiscard]] std::string_view currency_in(std::string_view text);

/// Seconds since 1970 in UTC for a date, with or without a time; seconds for a time alone.
[[nodiscard]] std::optional<double> seconds_in(std::string_view text);

/// Empty, or one of the usual spellings of "no value".
[[nodiscard]] bool is_missing(std::string_view text);

/// The few of those that are missing among labels too, where "none" or "nd" may be real.
inline bool is_never_label(std::string_view text) {
  return text.empty() || text == "NA" || text == "NaN" || text == "#N/A";
}

/// The user's spellings of a missing value that are numbers, such as -999.
class MissingNumbers {
 public:
  explicit MissingNumbers(std::span<const std::string> spellings = {});

  [[nodiscard]] bool empty() const { return numbers_.empty(); }
  /// Replaces each of them by NaN.
  void blank(std::span<double> values, bool single_precision = false) const;

 private:
  std::vector<double> numbers_;
};

/// Whether a label names a summary of the rows above it.
enum class Summary {
  no,
  possibly,  ///< "Max" or "N": only beside one that surely does.
  surely,    ///< "Total" or "Mean"
};

[[nodiscard]] Summary summary_in(std::string_view label);

enum class Meaning {
  missing,
  word,
  time,
  whole,     ///< A number without a point or a comma.
  point,     ///< 1.5: a number only if the point is the decimal mark.
  comma,     ///< 1,5
  by_point,  ///< 1.234: the point may be decimal, or may group thousands.
  by_comma,  ///< 1,234
};

inline bool is_number(Meaning meaning) { return meaning >= Meaning::whole; }
inline bool is_value(Meaning meaning) { return meaning >= Meaning::time; }

/// `missing` holds the user's own spellings of a missing value.
[[nodiscard]] Meaning meaning_of(std::string_view text, std::span<const std::string> missing = {});

}  // namespace talweg::io
