// The pieces from which text reports are made.
#include "report/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace talweg::report {
namespace {

// The exponent of a number once it is rounded to two digits.
int decade_of(double number) {
  const std::string text = fmt::format("{:.1e}", number);
  return std::stoi(text.substr(text.find('e') + 1));
}

std::string remark_on(const Result& result, const Estimate& estimate) {
  if (estimate.role == Role::fixed) return "fixed";
  for (const Warning& warning : result.warnings) {
    if (std::ranges::count(warning.parameters, estimate.name) == 0) continue;
    if (warning.code == "undetermined") return "undetermined";
    if (warning.code == "at_bound") return "at a bound";
  }
  if (estimate.role == Role::free) return "";
  return estimate.role == Role::tied ? "tied" : "derived";
}

}  // namespace

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

Rounded round_by_error(double value, double error, int digits) {
  if (!(error > 0 && error < infinity) || !std::isfinite(value)) {
    return {fmt::format("{:.{}g}", value, digits), error == 0 ? "0" : ""};
  }
  const int leading = decade_of(std::max(std::abs(value), error));
  const int last = std::max(decade_of(error) - 1, leading - 15);
  const bool error_shows = last < decade_of(error);
  const int exponent = last > 3 || leading < -4 ? leading : 0;
  const auto shown = [&](double number) {
    const long double unit = std::pow(10.0L, last);
    const long double rounded = std::round(number / unit) * unit + 0.0L;
    const std::string text =
        fmt::format("{:.{}f}", static_cast<double>(rounded / std::pow(10.0L, exponent)),
                    std::max(exponent - last, 0));
    return exponent == 0 ? text : fmt::format("{}e{}", text, exponent);
  };
  return {shown(value), error_shows ? shown(error) : fmt::format("{:.1e}", error)};
}

std::string with_error(const Estimate& estimate) {
  const auto [value, error] = round_by_error(estimate.value, estimate.error, 6);
  return error.empty() ? value : value + " ± " + error;
}

std::string interval_text(const Estimate& estimate, std::string_view between) {
  if (!estimate.interval) return "";
  // An interval that keeps its sign over powers of ten would lose its smaller end to rounding.
  const double ratio = estimate.interval->upper / estimate.interval->lower;
  const bool spans_decades = std::isfinite(ratio) && ratio > 0 && std::abs(std::log10(ratio)) > 3;
  const auto end = [&](double at) {
    return spans_decades ? fmt::format("{:.3g}", at) : round_by_error(at, estimate.error, 6).value;
  };
  return fmt::format("{}{}{}", end(estimate.interval->lower), between,
                     end(estimate.interval->upper));
}

std::string digits(double value, int count) { return fmt::format("{:.{}g}", value + 0.0, count); }

std::string status_words(Status status) {
  std::string words(to_string(status));
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string aligned(TextRows rows, std::string_view alignment) {
  for (auto& row : rows) std::ranges::transform(row, row.begin(), printable);
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], width_of(row[k]));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t k = 0; k < row.size(); ++k) {
      if (widths[k] == 0) continue;
      const std::string padding(widths[k] - width_of(row[k]), ' ');
      line += "  " + (alignment[k] == '>' ? padding + row[k] : row[k] + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string section(std::string_view title, TextRows rows, std::string_view alignment) {
  constexpr std::size_t most_shown = 200;
  if (rows.empty()) return "";
  const std::size_t hidden = rows.size() - std::min(rows.size(), most_shown);
  rows.resize(rows.size() - hidden);
  return fmt::format("\n{}:\n{}{}", title, aligned(std::move(rows), alignment),
                     hidden == 0 ? "" : fmt::format("  and {} more\n", hidden));
}

TextRows statistic_rows(std::initializer_list<Statistic> statistics) {
  TextRows rows;
  for (const auto& [name, value, count] : statistics) {
    if (std::isfinite(value)) rows.push_back({name, digits(value, count)});
  }
  return rows;
}

std::string wrapped(std::string_view text, std::size_t indent, std::size_t used) {
  constexpr std::size_t line_width = 96;
  std::string lines;
  for (const std::string& word : split(printable(text), ' ')) {
    if (used > indent && used + width_of(word) >= line_width) {
      lines += "\n" + std::string(indent, ' ');
      used = indent;
    } else if (!lines.empty()) {
      lines += ' ';
      ++used;
    }
    lines += word;
    used += width_of(word);
  }
  return lines + "\n";
}

std::string estimates_text(const Result& result) {
  TextRows rows;
  for (const auto* list : {&result.parameters, &result.derived}) {
    for (const Estimate& estimate : *list) {
      const auto [value, error] = round_by_error(estimate.value, estimate.error);
      const double percent = 100 * estimate.error / std::abs(estimate.value);
      rows.push_back({estimate.name, value, error.empty() ? "" : "± " + error,
                      percent >= 1e-3 && percent < 99.5 ? fmt::format("({:.2g}%)", percent) : "",
                      estimate.interval ? "[" + interval_text(estimate, ", ") + "]" : "",
                      remark_on(result, estimate)});
    }
  }
  return aligned(rows, "<><<<<");
}

std::string warnings_text(const Result& result) {
  std::string text = result.warnings.empty() ? "" : "\n";
  for (const Warning& warning : result.warnings) text += wrapped("Warning: " + warning.message, 2);
  return text;
}

}  // namespace talweg::report
