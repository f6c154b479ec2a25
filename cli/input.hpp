// The library's tables of options on the command line: offering their rows, and reading them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "arguments.hpp"
#include "core/options.hpp"

namespace talweg::cli {

[[nodiscard]] Options offer_rows(std::span<const OptionRow> rows, void* defaults,
                                 std::string_view command);
void read_rows(const Arguments& arguments, std::span<const OptionRow> rows, void* options);
/// Sets the field from the option's texts, if it was given.
void read_field(const Arguments& arguments, std::string_view option, const OptionField& field);

/// The rows of a job's table that have a flag; for another `command`, those that name it.
template <class Aggregate>
[[nodiscard]] Options offer(std::string_view command = {}) {
  Aggregate defaults;
  return offer_rows(option_rows<Aggregate>(), &defaults, command);
}

/// The aggregate, with the starts and whichever of the rows on offer were given.
template <class Aggregate>
[[nodiscard]] Aggregate given(const Arguments& arguments) {
  Aggregate options;
  if constexpr (requires { options.start; }) options.start = arguments.starts();
  read_rows(arguments, option_rows<Aggregate>(), &options);
  return options;
}

/// The value of one of the command's own options.
template <class Value>
[[nodiscard]] Value given(const Arguments& arguments, std::string_view option) {
  Value value = {};
  read_field(arguments, option, &value);
  return value;
}

[[nodiscard]] inline Options reading_options() { return offer<ReadOptions>(); }
[[nodiscard]] ReadOptions read_options(const Arguments& arguments);
/// For a command that reports intervals.
[[nodiscard]] FitOptions fit_options(const Arguments& arguments);

/// The one formula that a command takes.
[[nodiscard]] const std::string& formula_of(const Arguments& arguments, std::string_view command);
[[nodiscard]] bool names_a_file(const std::string& word);

}  // namespace talweg::cli
