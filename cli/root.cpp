// talweg root: one equation, or a system with as many equations as unknowns.
#include "talweg/root.hpp"

#include "core/fail.hpp"
#include "input.hpp"
#include "output.hpp"
#include "pictures.hpp"

namespace talweg::cli {
namespace {

Options root_options() {
  return offer<RootOptions>() +
         Options{{"--trace", Takes::output, "FILE.csv", "Write every iterate"}, json_option} +
         picture_options("What --plot draws: convergence") + reading_options();
}

Table trace_table(const RootResult& result) {
  Table table{.columns = {{"iteration"}}};
  for (const Estimate& unknown : result.parameters) {
    if (unknown.role == Role::free) table.columns.push_back({unknown.name});
  }
  for (std::size_t k = 0; k < result.trace.size(); ++k) {
    table.columns[0].values.push_back(static_cast<double>(k));
    for (std::size_t i = 0; i < result.trace.variables; ++i)
      table.columns.at(i + 1).values.push_back(result.trace[k][i]);
  }
  table.columns.push_back({.name = "residual", .values = result.trace.objective});
  return table;
}

RootResult root_with_progress(const Equations& equations, RootOptions options) {
  ProgressLine line;
  options.callback = [&](const Iterate& iterate) {
    line.show_if_due(iterate, "residual");
    return true;
  };
  return root(equations, options);
}

int run_root(const Arguments& arguments) {
  if (arguments.words().empty()) fail("root needs an equation, as in: talweg root 'x^2 == 2' x=1");
  const Pictures pictures(arguments);
  auto options = given<RootOptions>(arguments);
  options.trace = arguments.has("--trace") || pictures.wanted();
  const RootResult result = root_with_progress(arguments.words(), std::move(options));
  if (arguments.has("--trace")) write_table(arguments.text("--trace"), trace_table(result));
  return pictures.draw_after(print_result(arguments, result), album(result));
}

const Registration root_command({"root", "EQUATION... [name=start...]",
                                 "Solve an equation, or a system of them",
                                 "talweg root 'x^2 + y^2 == 4' 'y == exp(x)' x=1 y=1", root_options,
                                 run_root});

}  // namespace
}  // namespace talweg::cli
