// talweg show: how a file was read.
#include "core/fail.hpp"
#include "input.hpp"
#include "output.hpp"
#include "report/table_report.hpp"

namespace talweg::cli {
namespace {

Options show_options() { return reading_options() + Options{json_option}; }

int run_show(const Arguments& arguments) {
  if (arguments.words().size() != 1 || !arguments.starts().empty()) {
    fail("show takes one file, as in: talweg show data.csv");
  }
  const Table table = read_input(arguments, arguments.words()[0]);
  print_report(arguments, arguments.has("--json") ? table_json(table) : table_text(table));
  return exit_converged;
}

const Registration show_registration({.name = "show",
                                      .positionals = "FILE",
                                      .summary = "Show how a file is read",
                                      .example = "talweg show spectrum.csv",
                                      .options = show_options,
                                      .run = run_show});

}  // namespace
}  // namespace talweg::cli
