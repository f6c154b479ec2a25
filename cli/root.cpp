// talweg root: one equation, or a system with as many equations as unknowns.
#include "talweg/root.hpp"

#include "core/fail.hpp"
#include "input.hpp"
#include "objective_options.hpp"
#include "output.hpp"
#include "pictures.hpp"
#include "report/minimize_report.hpp"

namespace talweg::cli {
namespace {

Options root_options() {
  return Options{{"--method", Takes::one, "NAME", "newton, brent or bisection"},
                 {"--bound", Takes::many, "x=LO:HI",
                  "Look only in this range; either end may be empty"},
                 {"--fix", Takes::many, "a=VALUE", "Make a name a constant"},
                 {"--data", Takes::one, "FILE", "The columns that sum and mean run over"},
                 {"--step", Takes::one, "H", "Take this multiple of each Newton step, unguarded"},
                 {"--xtol", Takes::one, "X", "Stop when the step, or the bracket, is this small"},
                 {"--ftol", Takes::one, "F", "Stop when the norm of the residuals is this small"},
                 {"--max-iter", Takes::one, "N", "Stop after this many iterations"},
                 {"--trace", Takes::output, "FILE.csv", "Write every iterate"},
                 json_option} +
         picture_options("What --plot draws: convergence") + reading_options();
}

void write_root_trace(const std::string& path, const RootResult& result) {
  TraceFile file(path, report::variable_names(result, result.x.size()), {"residual"});
  for (std::size_t k = 0; k < result.trace.size(); ++k) {
    file.add({k, result.trace[k], result.trace.objective[k]});
  }
  file.commit();
}

int run_root(const Arguments& arguments) {
  if (arguments.words().empty()) fail("root needs an equation, as in: talweg root 'x^2 == 2' x=1");
  const Pictures pictures(arguments);
  const Table table = read_data(arguments);
  const RootOptions options = {.start = arguments.starts(),
                               .bounds = arguments.bounds("--bound"),
                               .fix = arguments.values("--fix"),
                               .data = table,
                               .method = root_method_named(arguments.text("--method")),
                               .step = arguments.number("--step"),
                               .xtol = arguments.number("--xtol"),
                               .ftol = arguments.number("--ftol"),
                               .max_iterations = arguments.count("--max-iter"),
                               .trace = arguments.has("--trace") || pictures.wanted()};
  const RootResult result = root(arguments.words(), options);
  if (arguments.has("--trace")) write_root_trace(arguments.text("--trace"), result);
  return pictures.draw_after(print_result(arguments, result), album(result));
}

const Registration root_command({"root", "EQUATION... [name=start...]",
                                 "Solve an equation, or a system of them",
                                 "talweg root 'x^2 + y^2 == 4' 'y == exp(x)' x=1 y=1", root_options,
                                 run_root});

}  // namespace
}  // namespace talweg::cli
