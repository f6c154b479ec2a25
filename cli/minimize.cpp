// talweg minimize, maximize, compare and grad: the commands that take one objective.
#include <array>

#include "input.hpp"
#include "pictures.hpp"
#include "talweg/derivatives.hpp"

namespace talweg::cli {
namespace {

Options minimize_command_options() {
  return offer<MinimizeOptions>() +
         Options{{"--trace", Takes::output, "FILE.csv", "Write every iterate"},
                 {"--out", Takes::output, "FILE.csv", "Write the surface of a grid search"}} +
         result_options("convergence (the default), landscape or profiles");
}

// Each iterate is written as it comes, so that a long run can be watched and needs no memory for
// it.
void write_iterate(io::CsvWriter& trace, const Iterate& iterate) {
  trace.text(std::to_string(iterate.iteration));
  for (const double value : iterate.x) trace.number(value);
  trace.row(std::array{iterate.objective, iterate.gradient_norm});
}

int optimize(const Arguments& arguments, Goal goal) {
  const std::string& formula = arguments.formula();
  const Pictures pictures(arguments);
  auto options = given<MinimizeOptions>(arguments);
  if (options.method != Method::grid) arguments.refuse({"--out", "--grid"}, "needs --method grid");
  options.trace = pictures.wanted();
  std::optional<CsvFile> trace;
  std::optional<ProgressLine> line(std::in_place);
  if (arguments.has("--trace") || line->on_terminal()) {
    options.callback = [&](const Iterate& iterate) {
      line->update(iterate, "objective");
      if (trace) write_iterate(*trace, iterate);
      return true;
    };
  }
  Problem problem(formula, options, goal);
  std::vector<std::string> names = {"iteration"};
  for (std::size_t i = 0; i < problem.size(); ++i) names.emplace_back(problem.name(i));
  names.insert(names.end(), {"objective", "gradient_norm"});
  if (arguments.has("--trace"))
    trace.emplace(arguments.text("--trace"), names, OutputFile::OnInterrupt::carry_on);
  const MinimizeResult result = problem.solve();
  line.reset();
  options.callback = {};
  if (trace) trace->commit();
  if (arguments.has("--out"))
    write_surfaces(arguments.text("--out"), std::span(names).subspan(1, problem.size() + 1),
                   {&result.surface, 1});
  return pictures.conclude(result, formula, options);
}

const Registration minimize_command(
    {"minimize", "FORMULA [name=start...]", "Find the minimum of a formula",
     "talweg minimize '(1 - x)^2 + 100*(y - x^2)^2' x=-1.2 y=1", minimize_command_options,
     [](const Arguments& arguments) { return optimize(arguments, Goal::minimize); }});

const Registration maximize_command(
    {"maximize", "FORMULA [name=start...]", "Find the maximum of a formula",
     "talweg maximize 'x*y' --subject-to 'x + 2*y == 4'", minimize_command_options,
     [](const Arguments& arguments) { return optimize(arguments, Goal::maximize); }});

Options compare_options() {
  return Options{
             {"--method", Takes::many, "A,B,...", "The methods to run; by default, all that suit"},
             {"--maximize", Takes::nothing, "", "Look for a maximum"}} +
         offer<MinimizeOptions>("compare") +
         result_options("convergence (the default) or landscape");
}

int run_compare(const Arguments& arguments) {
  const std::string& formula = arguments.formula();
  const auto methods = given<std::vector<Method>>(arguments, "--method");
  const Pictures pictures(arguments);
  const Goal goal = arguments.has("--maximize") ? Goal::maximize : Goal::minimize;
  const auto options = given<MinimizeOptions>(arguments);
  return pictures.conclude(compare(formula, options, methods, goal), formula, options);
}

const Registration compare_command({"compare", "FORMULA [name=start...]",
                                    "Run every suitable method, side by side",
                                    "talweg compare '(1 - x)^2 + 100*(y - x^2)^2' x=-1.2 y=1",
                                    compare_options, run_compare});

Options grad_options() {
  return offer<MinimizeOptions>("grad") + Options{json_option} + offer<ReadOptions>();
}

int run_grad(const Arguments& arguments) {
  return print_result(arguments,
                      differentiate(arguments.formula(), given<MinimizeOptions>(arguments)));
}

const Registration grad_command({"grad", "FORMULA [name=value...]", "Differentiate a formula",
                                 "talweg grad 'x^2*sin(y)' x=1 y=2 --hessian", grad_options,
                                 run_grad});

}  // namespace
}  // namespace talweg::cli
