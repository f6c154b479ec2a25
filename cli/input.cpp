// The options for reading a file, which every command that takes one shares.
#include "input.hpp"

#include "core/fail.hpp"

namespace talweg::cli {

Options reading_options() {
  return {
      {"--separator", Takes::one, "S",
       "Between cells: comma, semicolon, tab, space or a character"},
      {"--decimal", Takes::one, "point|comma", "The decimal mark"},
      {"--header", Takes::one, "yes|no", "Whether the table's first line names its columns"},
      {"--skip", Takes::one, "N", "Pass over the first N lines of the file"},
      {"--table", Takes::one, "N|all", "Which of several tables in the file to read"},
      {"--missing", Takes::many, "WORD", "Another spelling of a missing value"},
      {"--text", Takes::many, "C", "Read this column as text"},
      {"--skip-bad-rows", Takes::nothing, "", "Leave out, and count, rows that cannot be read"},
  };
}

ReadOptions read_options(const Arguments& arguments) {
  ReadOptions options{.header = arguments.answer("--header"),
                      .skip = arguments.count("--skip").value_or(0),
                      .missing = arguments.all("--missing"),
                      .text = arguments.all("--text"),
                      .skip_bad_rows = arguments.has("--skip-bad-rows")};
  if (arguments.has("--separator")) options.separator = mark_named(arguments.text("--separator"));
  if (arguments.has("--decimal")) options.decimal = mark_named(arguments.text("--decimal"));
  if (arguments.text("--table") == "all") {
    options.table = ReadOptions::all_tables;
  } else if (arguments.has("--table")) {
    options.table = arguments.count("--table").value_or(0);
    if (options.table == 0) fail("--table counts from 1");
  }
  return options;
}

Table read_input(const Arguments& arguments, const std::string& path) {
  return read(path, read_options(arguments));
}

}  // namespace talweg::cli
