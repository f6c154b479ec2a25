// talweg minimize and talweg maximize.
#include "core/fail.hpp"
#include "input.hpp"
#include "objective_options.hpp"
#include "output.hpp"
#include "pictures.hpp"
#include "solve/methods/recipe.hpp"

namespace talweg::cli {
namespace {

Options minimize_command_options() {
  static const std::string methods = descent::method_names();
  return Options{
             {"--method", Takes::one, "NAME", methods},
             {"--global", Takes::nothing, "", "Search the bounds for the best of many optima"}} +
         descent_options() + objective_options() +
         Options{{"--derive", Takes::many, "a=FORMULA", "Report a function of the variables"},
                 {"--errors", Takes::nothing, "", "Standard errors, for a log-likelihood"},
                 {"--hessian", Takes::nothing, "", "Report the Hessian at the answer"},
                 {"--trace", Takes::output, "FILE.csv", "Write every iterate"},
                 {"--out", Takes::output, "FILE.csv", "Write the surface of a grid search"},
                 json_option} +
         picture_options("What --plot draws: convergence (the default) or landscape") +
         reading_options();
}

void write_surface(const std::string& path, std::vector<std::string> names,
                   const Surface& surface) {
  OutputFile file(path);
  io::CsvWriter writer(file);
  names.emplace_back("objective");
  writer.header(names);
  std::vector<double> row(names.size());
  for (std::size_t k = 0; k < surface.values.size(); ++k) {
    for (std::size_t i = surface.axes.size(), index = k; i-- > 0; index /= surface.axes[i].size()) {
      row[i] = surface.axes[i][index % surface.axes[i].size()];
    }
    row.back() = surface.values[k];
    writer.row(row);
  }
  writer.commit();
}

int optimize(const Arguments& arguments, Goal goal) {
  const std::string& formula =
      formula_of(arguments, goal == Goal::minimize ? "minimize" : "maximize");
  const Pictures pictures(arguments);
  const Table table = read_data(arguments);
  MinimizeOptions options = minimize_options(arguments, table);
  options.method = method_named(arguments.text("--method"));
  for (const std::string_view option : {"--out", "--grid"}) {
    if (arguments.has(option) && options.method != Method::grid)
      fail("{} needs --method grid", option);
  }
  options.trace = pictures.wanted();
  std::optional<TraceFile> trace;
  if (arguments.has("--trace")) {
    options.callback = [&](const Iterate& iterate) {
      trace->add(iterate);
      return true;
    };
  }
  Problem problem(formula, options, goal);
  std::vector<std::string> names(problem.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = problem.name(i);
  if (options.callback) {
    trace.emplace(arguments.text("--trace"), names,
                  std::vector<std::string>{"objective", "gradient_norm"});
  }
  const MinimizeResult result = problem.solve();
  if (trace) trace->commit();
  if (arguments.has("--out")) write_surface(arguments.text("--out"), names, result.surface);
  return pictures.draw_after(print_result(arguments, result), album(formula, options, result));
}

const Registration minimize_command(
    {"minimize", "FORMULA [name=start...]", "Find the minimum of a formula",
     "talweg minimize '(1 - x)^2 + 100*(y - x^2)^2' x=-1.2 y=1", minimize_command_options,
     [](const Arguments& arguments) { return optimize(arguments, Goal::minimize); }});

const Registration maximize_command(
    {"maximize", "FORMULA [name=start...]", "Find the maximum of a formula",
     "talweg maximize 'x*y' --subject-to 'x + 2*y == 4'", minimize_command_options,
     [](const Arguments& arguments) { return optimize(arguments, Goal::maximize); }});

}  // namespace
}  // namespace talweg::cli
