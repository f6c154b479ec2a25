// What commands print and write.
#pragma once

#include <string>
#include <string_view>

#include "arguments.hpp"
#include "command.hpp"
#include "core/output_file.hpp"
#include "talweg/table.hpp"

namespace talweg::cli {

inline constexpr Option json_option = {"--json", Takes::nothing, "", "Print the result as JSON"};

/// Prints text or JSON, with nothing in it that could drive a terminal. Standard output holds one
/// thing, so if a file is being printed there, this goes to standard error.
void print_report(const Arguments& arguments, std::string_view report);

/// Prints a result as text or as JSON, and returns the exit status that it calls for.
template <class AnyResult>
int print_result(const Arguments& arguments, const AnyResult& result) {
  print_report(arguments, arguments.has("--json") ? to_json(result) : to_text(result));
  return result.converged() ? exit_converged : exit_not_converged;
}

/// Writes a table as CSV, below a comment line if one is given.
void write_table(const std::string& path, const Table& table, std::string_view comment = {});

}  // namespace talweg::cli
