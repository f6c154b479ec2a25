// talweg fit: a formula fitted to one or more files.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "fit/predict/fitted.hpp"
#include "fit_options.hpp"
#include "input.hpp"
#include "io/read_grouped.hpp"
#include "output.hpp"
#include "pictures.hpp"
#include "talweg/report.hpp"

namespace talweg::cli {
namespace {

Options fit_command_options() {
  return data_options() + solving_options() + error_options() +
         Options{
             {"--subject-to", Takes::many, "'L <= R'",
              "A constraint on the parameters, with <=, >= or =="},
             {"--penalty", Takes::many, "FORMULA",
              "Add this function of the parameters to the objective"},
             {"--by", Takes::one, "COLUMN", "One fit for each value of this column"},
             {"--share", Takes::many, "a,b",
              "The parameters that all groups or files have in common"},
             {"--measured", Takes::many, "name=FILE[:X,Y]",
              "A measured curve, for interp(x, name) and convolve"},
             {"--method", Takes::one, "M",
              "lm follows the start and never searches; or sgd, momentum, nesterov, adam"},
             {"--step", Takes::one, "H", "The learning rate of those four"},
             {"--batch-size", Takes::one, "N", "The rows in each of their minibatches"},
             {"--epochs", Takes::one, "N", "Their passes over the rows"},
             {"--global", Takes::nothing, "", "Search for a lower minimum than the start leads to"},
             {"--gtol", Takes::one, "G", "Stop when the norm of the gradient is this small"},
             {"--xtol", Takes::one, "X", "Stop when the norm of the step is this small"},
             {"--ftol", Takes::one, "F", "Stop when the objective changes this little"},
             {"--seed", Takes::one, "N", "The seed of whatever is drawn at random"},
             {"--curve", Takes::output, "FILE.csv",
              "Write the data, the fit, the residuals and the bands"},
             json_option} +
         fit_picture_options() + reading_options();
}

bool names_a_file(const std::string& word) {
  std::error_code unreachable;
  return word == "-" || std::filesystem::exists(word, unreachable);
}

// FILE, or FILE:X,Y to choose its columns.
Measured read_measured(const Definition& given) {
  const std::size_t colon =
      names_a_file(given.formula) ? std::string::npos : given.formula.rfind(':');
  std::vector<std::string> choice(2);
  if (colon != std::string::npos) choice = split(given.formula.substr(colon + 1), ',');
  if (choice.size() != 2)
    fail("--measured takes name=FILE or name=FILE:X,Y, not '{}'", given.formula);
  const std::string path = given.formula.substr(0, colon);
  const Table table = read(path);
  const Data data = table;
  const Axes axes = default_axes(
      data, {chosen_column(data, choice[0], "x"), chosen_column(data, choice[1], "y")});
  if (!axes.y) fail("{}there is no column of numbers", place_of(data));
  const auto numbers = [&](ColumnIndex column) {
    if (column) require_numbers(data, *column);
    return column ? table.columns[*column].values : std::vector<double>();
  };
  return {given.name, numbers(axes.x), numbers(axes.y)};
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
  FitOptions options = fit_options(arguments);
  for (const Definition& curve : arguments.definitions("--measured"))
    options.measured.push_back(read_measured(curve));
  std::vector<Table> tables;
  tables.reserve(files.size());
  for (const std::string& file : files)
    tables.push_back(read_grouped(file, read_options(arguments), arguments.text("--by")));
  const std::vector<Data> sets(tables.begin(), tables.end());
  if (arguments.has("--guess-only")) return pictures.draw_guess(model, sets, options);
  const FitResult result =
      sets.size() == 1 ? fit(model, sets[0], options) : fit_together(model, sets, options);
  if (arguments.has("--curve"))
    write_table(arguments.text("--curve"), curve_table(model, sets, options, result));
  const int status = print_result(arguments, result);
  return pictures.wanted() ? pictures.draw_after(status, album(model, sets, options, result))
                           : status;
}

const Registration fit_command({"fit", "FILE... MODEL [name=start...]", "Fit a formula to data",
                                "talweg fit decay.csv 'a*exp(-k*x) + c' k=2", fit_command_options,
                                run_fit});

}  // namespace
}  // namespace talweg::cli
