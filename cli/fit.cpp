// talweg fit: a formula fitted to one or more files.
#include <algorithm>

#include "fit/predict/fitted.hpp"
#include "input.hpp"
#include "pictures.hpp"
#include "talweg/report.hpp"

namespace talweg::cli {
namespace {

Options fit_command_options() {
  return offer<FitOptions>() +
         Options{{"--curve", Takes::output, "FILE.csv",
                  "Write the data, the fit, the residuals and the bands"},
                 {"--out", Takes::output, "FILE.csv", "Write a row of estimates for each group"}} +
         result_options(
             "fit (the default), responses, states, image, plane, profiles or correlation") +
         Options{{"--group", Takes::one, "NAME", "Draw only this group"},
                 {"--overlay", Takes::nothing, "", "Draw all groups in one panel"},
                 {"--guess", Takes::nothing, "", "Draw the model at its starting values too"},
                 {"--guess-only", Takes::nothing, "",
                  "Draw it at its starting values, and do not fit"}};
}

int run_fit(const Arguments& arguments) {
  const Pictures pictures(arguments);
  const auto [files, formula] = arguments.files_and_model(any_number);
  if (files.size() == 1 && !arguments.has("--by"))
    arguments.refuse({"--group"},
                     "chooses a group to draw; to fit groups, name their column with --by");
  const Model model(formula);
  const FitOptions options = fit_options(arguments);
  const std::vector<Table> tables = read_tables(arguments, files);
  const std::vector<Data> sets(tables.begin(), tables.end());
  if (arguments.has("--guess-only")) {
    pictures.show(guess_figure(model, sets, options, pictures.look()));
    return exit_converged;
  }
  const FitResult result =
      sets.size() == 1 ? fit(model, sets[0], options) : fit_together(model, sets, options);
  const bool failed =
      !result.converged() && std::ranges::none_of(result.groups, &Result::converged);
  if (should_write(arguments, "--curve", failed))
    write_table(arguments.text("--curve"), curve_table(model, sets, options, result));
  if (should_write(arguments, "--out", failed))
    write_table(arguments.text("--out"), result.table());
  return pictures.conclude(result, model, sets, options);
}

const Registration fit_command({"fit", "FILE... MODEL [name=start...]", "Fit a formula to data",
                                "talweg fit decay.csv 'a*exp(-k*x) + c' k=2", fit_command_options,
                                run_fit});

}  // namespace
}  // namespace talweg::cli
