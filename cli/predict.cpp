// talweg predict: a saved fit or trained model, applied to a file.
#include <algorithm>

#include "core/fail.hpp"
#include "core/printable.hpp"
#include "fit/predict/fitted.hpp"
#include "input.hpp"
#include "io/spellings.hpp"
#include "output.hpp"
#include "report/saved.hpp"
#include "talweg/train.hpp"

namespace talweg::cli {
namespace {

Options predict_options() {
  return Options{
             {"--x", Takes::one, "COLUMN",
              "The column of the model's one predictor, if it has another name here"},
             {"--inverse", Takes::nothing, "",
              "The file holds responses: find the x of each, with its interval"},
             {"--y", Takes::one, "COLUMN",
              "With --inverse: their column, if it has another name here"},
             {"--range", Takes::one, "LO:HI", "With --inverse: look for x only here"},
             {"--group", Takes::one, "NAME", "Use the fit of this group for every row"},
             {"--level", Takes::one, "P",
              "The probability that the bands hold; by default the fit's"},
             {"--out", Takes::output, "FILE", "Write the predictions here, not to standard output"},
             json_option} +
         offer<ReadOptions>();
}

// Gives the chosen column the label that the predictor had in the fitted data.
void choose_predictor(const FitResult& result, const std::string& choice, Data& data) {
  const PreparedModel& prepared = *result.prepared;
  if (const std::size_t count = given_predictors(prepared).size(); count != 1)
    fail("--x needs a model with one predictor, but this has {}", count);
  const std::size_t chosen = *chosen_column(data, choice, "x");
  const std::string& label = prepared.column_labels[prepared.predictors[0].column];
  for (ColumnView& column : data.columns) {
    if (column.name == label) column.name = {};
  }
  data.columns[chosen].name = label;
}

void predict_inversely(const Arguments& arguments, const FitResult& result, const Data& data,
                       double level, const std::string& out) {
  InversePredictions found =
      result.inverse(data, {level, given<Range>(arguments, "--range"), arguments.text("--y")});
  for (const Warning& warning : found.warnings) complain(printable(warning.message));
  if (arguments.has("--json")) {
    write_file(out, report::inverse_json(found, level));
  } else {
    write_table(out, inverse_table(result, data, std::move(found)));
  }
}

// Each of these two returns a warning if the model had failed.
std::string predict_from_fit(const Arguments& arguments, const FitResult& saved,
                             const std::string& out) {
  const FitResult& result =
      arguments.has("--group") ? saved.group_named(arguments.text("--group")) : saved;
  ReadOptions reading = given<ReadOptions>(arguments);
  if (!result.by.empty() &&
      std::ranges::any_of(result.groups, io::needs_its_spelling, &FitResult::group))
    reading.text.push_back(result.by.substr(result.by.starts_with("column ") ? 7 : 0));
  const Table table = read(arguments.words()[1], reading);
  Data data = table;
  if (arguments.has("--x")) choose_predictor(result, arguments.text("--x"), data);
  const double level = given<std::optional<double>>(arguments, "--level").value_or(result.level);
  if (arguments.has("--inverse")) {
    predict_inversely(arguments, result, data, level, out);
  } else if (arguments.has("--json")) {
    write_file(out, report::bands_json(result.bands(data, level), level));
  } else {
    write_table(out, prediction_table(result, data, level));
  }
  return failure_behind(result, data);
}

std::string predict_from_trained(const Arguments& arguments, const TrainResult& result,
                                 const std::string& out) {
  arguments.refuse({"--x", "--group", "--level", "--inverse"},
                   "is for a fit, and this is a trained model");
  const std::string& path = arguments.words()[1];
  if (arguments.has("--json")) {
    write_file(out, predictions_json(result.model, path, given<ReadOptions>(arguments)));
  } else {
    predict_file(result.model, path, out, given<ReadOptions>(arguments));
  }
  if (result.converged()) return {};
  return fmt::format("the training did not converge ({}), so its predictions may be wrong",
                     to_string(result.status));
}

int run_predict(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.files(2, 2);
  if (words[0] == "-" && words[1] == "-") fail("only one of the two can be standard input");
  if (!arguments.has("--inverse")) arguments.refuse({"--y", "--range"}, "needs --inverse");
  if (arguments.has("--inverse") && arguments.has("--x"))
    fail("--inverse finds x; to choose the column of responses, use --y");
  const std::string saved = report::read_saved(words[0]);
  const std::string out = arguments.has("--out") ? arguments.text("--out") : "-";
  const std::string failure =
      report::saved_kind(saved, words[0]) == "train"
          ? predict_from_trained(arguments, report::saved_training(saved, words[0]), out)
          : predict_from_fit(arguments, report::saved_fit(saved, words[0]), out);
  if (failure.empty()) return exit_converged;
  complain(printable(words[0] + ": " + failure));
  return exit_not_converged;
}

const Registration predict_command({"predict", "RESULT.json FILE",
                                    "Apply a saved fit or trained model",
                                    "talweg predict fit.json new.csv", predict_options,
                                    run_predict});

}  // namespace
}  // namespace talweg::cli
