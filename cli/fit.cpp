// talweg fit: a formula fitted to a file.
#include "core/fail.hpp"
#include "fit/fitted.hpp"
#include "fit_options.hpp"
#include "input.hpp"
#include "output.hpp"
#include "talweg/report.hpp"

namespace talweg::cli {
namespace {

Options fit_command_options() {
  return data_options() + solving_options() +
         Options{
             {"--method", Takes::one, "lm", "Follow the start, and never search for another"},
             {"--global", Takes::nothing, "", "Search for a lower minimum than the start leads to"},
             {"--seed", Takes::one, "N", "The seed of whatever is drawn at random"},
             {"--curve", Takes::output, "FILE.csv", "Write the data, the fit and the residuals"},
             json_option} +
         reading_options();
}

int run_fit(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words();
  if (words.size() < 2) fail("fit needs a file and a model: talweg fit data.csv 'a*exp(-k*x) + c'");
  if (words.size() > 2)
    fail("'{}' is not a start such as a=1; if it is part of the model, put the model in quotes",
         words[2]);
  const FitOptions options = fit_options(arguments);
  const Model model(words[1]);
  const Table table = read_input(arguments, words[0]);
  const FitResult result = fit(model, table, options);
  if (arguments.has("--curve"))
    write_table(arguments.text("--curve"), curve_table(model, table, options, result));
  return print_result(arguments, result);
}

const Registration fit_command({"fit", "FILE MODEL [name=start...]", "Fit a formula to data",
                                "talweg fit decay.csv 'a*exp(-k*x) + c' k=2", fit_command_options,
                                run_fit});

}  // namespace
}  // namespace talweg::cli
