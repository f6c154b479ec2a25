// talweg minimize, maximize, compare and grad: the commands that take one objective.
#include "core/fail.hpp"
#include "input.hpp"
#include "io/csv_writer.hpp"
#include "output.hpp"
#include "pictures.hpp"
#include "talweg/derivatives.hpp"

namespace talweg::cli {
namespace {

Options minimize_command_options() {
  return offer<MinimizeOptions>() +
         Options{{"--trace", Takes::output, "FILE.csv", "Write every iterate"},
                 {"--out", Takes::output, "FILE.csv", "Write the surface of a grid search"},
                 json_option} +
         picture_options("What --plot draws: convergence (the default) or landscape") +
         reading_options();
}

// Writes each iterate as it comes, so that a long run can be watched and needs no memory for it.
class TraceFile {
 public:
  TraceFile(const std::string& path, std::vector<std::string> header)
      : file_(path, OutputFile::OnInterrupt::carry_on), writer_(file_) {
    header.insert(header.begin(), "iteration");
    header.emplace_back("gradient_norm");
    writer_.header(header);
  }

  bool add(const Iterate& iterate) {
    writer_.text(std::to_string(iterate.iteration));
    for (const double value : iterate.x) writer_.number(value);
    writer_.number(iterate.objective);
    writer_.number(iterate.gradient_norm);
    writer_.end_row();
    return true;
  }

  void commit() { writer_.commit(); }

 private:
  OutputFile file_;
  io::CsvWriter writer_;
};

int optimize(const Arguments& arguments, Goal goal) {
  const std::string& formula =
      formula_of(arguments, goal == Goal::minimize ? "minimize" : "maximize");
  const Pictures pictures(arguments);
  auto options = given<MinimizeOptions>(arguments);
  for (const std::string_view option : {"--out", "--grid"}) {
    if (arguments.has(option) && options.method != Method::grid)
      fail("{} needs --method grid", option);
  }
  options.trace = pictures.wanted();
  std::optional<TraceFile> trace;
  std::optional<ProgressLine> line(std::in_place);
  if (arguments.has("--trace") || line->on_terminal()) {
    options.callback = [&](const Iterate& iterate) {
      line->show_if_due(iterate, "objective");
      return !trace || trace->add(iterate);
    };
  }
  Problem problem(formula, options, goal);
  std::vector<std::string> names(problem.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = problem.name(i);
  names.emplace_back("objective");
  if (arguments.has("--trace")) trace.emplace(arguments.text("--trace"), names);
  const MinimizeResult result = problem.solve();
  line.reset();
  options.callback = {};
  if (trace) trace->commit();
  if (arguments.has("--out")) write_surfaces(arguments.text("--out"), names, {&result.surface, 1});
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

Options compare_options() {
  return Options{
             {"--method", Takes::many, "A,B,...", "The methods to run; by default, all that suit"},
             {"--maximize", Takes::nothing, "", "Look for a maximum"}} +
         offer<MinimizeOptions>("compare") + Options{json_option} +
         picture_options("What --plot draws: convergence (the default) or landscape") +
         reading_options();
}

int run_compare(const Arguments& arguments) {
  const std::string& formula = formula_of(arguments, "compare");
  const auto methods = given<std::vector<Method>>(arguments, "--method");
  const Pictures pictures(arguments);
  const Goal goal = arguments.has("--maximize") ? Goal::maximize : Goal::minimize;
  const auto options = given<MinimizeOptions>(arguments);
  const Comparisons comparisons = compare(formula, options, methods, goal);
  return pictures.draw_after(print_result(arguments, comparisons),
                             album(formula, options, comparisons));
}

const Registration compare_command({"compare", "FORMULA [name=start...]",
                                    "Run every suitable method, side by side",
                                    "talweg compare '(1 - x)^2 + 100*(y - x^2)^2' x=-1.2 y=1",
                                    compare_options, run_compare});

Options grad_options() {
  return offer<MinimizeOptions>("grad") + Options{json_option} + reading_options();
}

int run_grad(const Arguments& arguments) {
  const std::string& formula = formula_of(arguments, "grad");
  return print_result(arguments, differentiate(formula, given<MinimizeOptions>(arguments)));
}

const Registration grad_command({"grad", "FORMULA [name=value...]", "Differentiate a formula",
                                 "talweg grad 'x^2*sin(y)' x=1 y=2 --hessian", grad_options,
                                 run_grad});

}  // namespace
}  // namespace talweg::cli
