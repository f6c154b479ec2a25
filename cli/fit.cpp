// talweg fit: a formula fitted to one or more files.
#include <algorithm>

#include "core/fail.hpp"
#include "fit/predict/fitted.hpp"
#include "input.hpp"
#include "output.hpp"
#include "pictures.hpp"
#include "talweg/report.hpp"

namespace talweg::cli {
namespace {

Options fit_command_options() {
  return offer<FitOptions>() +
         Options{{"--curve", Takes::output, "FILE.csv",
                  "Write the data, the fit, the residuals and the bands"},
                 {"--out", Takes::output, "FILE.csv", "Write a row of estimates for each group"},
                 json_option} +
         picture_options(
             "What --plot draws: fit (the default), responses, states, image, plane, profiles or "
             "correlation") +
         Options{{"--group", Takes::one, "NAME", "Draw only this group"},
                 {"--overlay", Takes::nothing, "", "Draw all groups in one panel"},
                 {"--guess", Takes::nothing, "", "Draw the model at its starting values too"},
                 {"--guess-only", Takes::nothing, "",
                  "Draw it at its starting values, and do not fit"}} +
         reading_options();
}

// The model is the last word, unless that is a file and just one other is not.
std::string take_model(std::vector<std::string>& words) {
  if (words.size() < 2) fail("fit needs a file and a model: talweg fit data.csv 'a*exp(-k*x) + c'");
  const auto others = words.size() - std::ranges::count_if(words, names_a_file);
  if (others == 0 && words.size() > 2) fail("fit needs a model after its files");
  const auto stray = std::ranges::find_if_not(words, names_a_file);
  if (others > 1 && stray != words.begin()) {
    fail(
        "'{}' is not a file or a start such as a=1; if it is part of the model, put the model in "
        "quotes",
        *stray);
  }
  const auto place = others == 1 ? stray : words.end() - 1;
  std::string model = std::move(*place);
  words.erase(place);
  return model;
}

int run_fit(const Arguments& arguments) {
  const Pictures pictures(arguments);
  std::vector<std::string> files = arguments.words();
  const Model model(take_model(files));
  const FitOptions options = fit_options(arguments);
  std::vector<Table> tables;
  tables.reserve(files.size());
  for (const std::string& file : files) tables.push_back(read(file, read_options(arguments)));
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
  const int status = print_result(arguments, result);
  return pictures.wanted() ? pictures.draw_after(status, album(model, sets, options, result))
                           : status;
}

const Registration fit_command({"fit", "FILE... MODEL [name=start...]", "Fit a formula to data",
                                "talweg fit decay.csv 'a*exp(-k*x) + c' k=2", fit_command_options,
                                run_fit});

}  // namespace
}  // namespace talweg::cli
