// talweg compare: every suitable method on one problem.
#include "core/text.hpp"
#include "input.hpp"
#include "objective_options.hpp"
#include "output.hpp"
#include "pictures.hpp"

namespace talweg::cli {
namespace {

Options compare_options() {
  return Options{
             {"--method", Takes::many, "A,B,...", "The methods to run; by default, all that suit"},
             {"--maximize", Takes::nothing, "", "Look for a maximum"}} +
         descent_options() + objective_options() + Options{json_option} +
         picture_options("What --plot draws: convergence (the default) or landscape") +
         reading_options();
}

int run_compare(const Arguments& arguments) {
  const std::string& formula = formula_of(arguments, "compare");
  std::vector<Method> methods;
  for (const std::string& name : arguments.listed("--method"))
    methods.push_back(method_named(name));
  const Pictures pictures(arguments);
  const Table table = read_data(arguments);
  const Goal goal = arguments.has("--maximize") ? Goal::maximize : Goal::minimize;
  const MinimizeOptions options = minimize_options(arguments, table);
  const Comparisons comparisons = compare(formula, options, methods, goal);
  return pictures.draw_after(print_result(arguments, comparisons),
                             album(formula, options, comparisons));
}

const Registration compare_command({"compare", "FORMULA [name=start...]",
                                    "Run every suitable method, side by side",
                                    "talweg compare '(1 - x)^2 + 100*(y - x^2)^2' x=-1.2 y=1",
                                    compare_options, run_compare});

}  // namespace
}  // namespace talweg::cli
