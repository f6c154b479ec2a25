// The library's tables of options on the command line: offering their rows, and reading them.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "arguments.hpp"
#include "core/options.hpp"

namespace talweg::cli {

[[nodiscard]] Options offer_rows(std::span<const OptionRow> rows, void* defaults,
                                 std::string_view command);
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
  for (const OptionRow& row : option_rows<Aggregate>()) {
    const auto option = std::ranges::find(arguments.offered(), &row, &Option::row);
    if (option != arguments.offered().end())
      read_field(arguments, option->name, row.field(&options));
  }
  return options;
}

/// The value of one of the command's own options.
template <class Value>
[[nodiscard]] Value given(const Arguments& arguments, std::string_view option) {
  Value value = {};
  read_field(arguments, option, &value);
  return value;
}

/// For a command that reports intervals.
[[nodiscard]] FitOptions fit_options(const Arguments& arguments);
[[nodiscard]] std::vector<Table> read_tables(const Arguments& arguments,
                                             std::span<const std::string> files);

}  // namespace talweg::cli
