// talweg grad: derivatives, as formulas and as values.
#include "input.hpp"
#include "objective_options.hpp"
#include "output.hpp"
#include "talweg/derivatives.hpp"

namespace talweg::cli {
namespace {

Options grad_options() {
  return Options{{"--hessian", Takes::nothing, "", "Also give the second derivatives"}} +
         objective_options() + Options{json_option} + reading_options();
}

int run_grad(const Arguments& arguments) {
  const std::string& formula = formula_of(arguments, "grad");
  const Table table = read_data(arguments);
  return print_result(arguments, differentiate(formula, minimize_options(arguments, table)));
}

const Registration grad_command({"grad", "FORMULA [name=value...]", "Differentiate a formula",
                                 "talweg grad 'x^2*sin(y)' x=1 y=2 --hessian", grad_options,
                                 run_grad});

}  // namespace
}  // namespace talweg::cli
