// The pieces from which text reports are made.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "core/printable.hpp"
#include "talweg/result.hpp"

namespace talweg {
struct BatchResult;
struct Comparisons;
struct FitResult;
struct PeaksResult;
struct TrainResult;
}  // namespace talweg

namespace talweg::report {

using talweg::printable;

struct Rounded {
  std::string value;
  std::string error;
};

/// The error to two digits, and the value to the same place. Without an error, up to `digits`
/// digits.
[[nodiscard]] Rounded round_by_error(double value, double error, int digits = 10);

/// "0.476 ± 0.007".
[[nodiscard]] std::string with_error(const Estimate& estimate);
/// The ends of its interval, rounded by its error, with a word between; or nothing.
[[nodiscard]] std::string interval_text(const Estimate& estimate, std::string_view between);
/// To `count` significant digits.
[[nodiscard]] std::string digits(double value, int count = 10);
/// "iteration limit".
[[nodiscard]] std::string status_words(Status status);

/// In characters.
[[nodiscard]] std::size_t width_of(std::string_view text);

using TextRows = std::vector<std::vector<std::string>>;

/// Indented lines with their columns lined up. `alignment` has '<' or '>' for each column.
[[nodiscard]] std::string aligned(TextRows rows, std::string_view alignment);

/// A blank line, a title, and the first 200 rows aligned; or nothing if there are no rows.
[[nodiscard]] std::string section(std::string_view title, TextRows rows,
                                  std::string_view alignment);

struct Statistic {
  std::string name;
  double value;
  int digits;
};

/// A row for each that is finite.
[[nodiscard]] TextRows statistic_rows(std::initializer_list<Statistic> statistics);

/// Breaks text into lines, each after the first indented. The first has `used` columns taken.
[[nodiscard]] std::string wrapped(std::string_view text, std::size_t indent = 0,
                                  std::size_t used = 0);

/// A line for each parameter and derived quantity: its value, error, interval and remarks.
[[nodiscard]] std::string estimates_text(const Result& result);

/// Empty if there are none; otherwise a blank line and a paragraph for each.
[[nodiscard]] std::string warnings_text(const Result& result);

/// "Data:  41 rows; response = signal; x = time".
[[nodiscard]] std::string data_text(const FitResult& result);

// What a result's text and its page both show.
/// A sentence each for the comparison of models, every test, and the lack of fit.
[[nodiscard]] std::vector<std::string> findings_in_words(const FitResult& result);
[[nodiscard]] TextRows comparison_rows(const FitResult& result);
[[nodiscard]] TextRows constraint_rows(const FitResult& result);
[[nodiscard]] TextRows quality_rows(const FitResult& result);
[[nodiscard]] TextRows quality_rows(const TrainResult& result);
[[nodiscard]] TextRows peak_rows(const PeaksResult& result);
[[nodiscard]] TextRows method_rows(const Comparisons& comparisons);
[[nodiscard]] TextRows summary_rows(const BatchResult& result);
[[nodiscard]] std::string batch_verdict(const BatchResult& result);

}  // namespace talweg::report
