// talweg train: linear and logistic models, streamed from a file.
#include "talweg/train.hpp"

#include <cmath>

#include "core/text.hpp"
#include "input.hpp"
#include "pictures.hpp"

namespace talweg::cli {
namespace {

Options train_command_options() {
  return offer<TrainOptions>() +
         Options{{"--trace", Takes::output, "FILE.csv", "Write the learning curve"},
                 {"--out", Takes::output, "FILE.json", "Save the model, for talweg predict"}} +
         result_options("learning (the default) or coefficients");
}

std::string progress_text(const TrainProgress& progress) {
  if (const auto& step = progress.step) {
    const std::string text =
        fmt::format("{} {}: objective {:.7g}", std::isnan(step->rate) ? "Step" : "Epoch",
                    step->iteration, step->objective);
    return std::isnan(step->holdout_loss)
               ? text
               : fmt::format("{}, held-out loss {:.7g}", text, step->holdout_loss);
  }
  const std::string text = "Read " + count_of(progress.rows, "row");
  return progress.expected_rows <= progress.rows
             ? text
             : fmt::format("{} ({}%)", text, 100 * progress.rows / progress.expected_rows);
}

TrainResult train_with_progress(const Arguments& arguments) {
  auto options = given<TrainOptions>(arguments);
  if (arguments.has("--memory")) options.memory = megabytes_as_bytes(options.memory);
  options.remember = false;
  ProgressLine line;
  options.callback = [&](const TrainProgress& progress) {
    line.update([&] { return progress_text(progress); });
    return true;
  };
  return train_file(arguments.files(1, 1)[0], options, given<ReadOptions>(arguments));
}

void write_learning_curve(const std::string& path, const TrainResult& result) {
  CsvFile file(path, std::vector<std::string>{"iteration", "objective", "holdout_loss", "rate"});
  for (const auto& [iteration, objective, holdout_loss, rate] : result.history)
    file.row(std::vector{static_cast<double>(iteration), objective, holdout_loss, rate});
  file.commit();
}

int run_train(const Arguments& arguments) {
  const Pictures pictures(arguments);
  const TrainResult result = train_with_progress(arguments);
  const bool ran_its_epochs = result.status == Status::iteration_limit &&
                              arguments.has("--epochs") && !arguments.has("--max-iter");
  if (!result.parameters.empty() &&
      should_write(arguments, "--out", !result.converged() && !ran_its_epochs))
    write_file(arguments.text("--out"), to_json(result));
  if (arguments.has("--trace")) write_learning_curve(arguments.text("--trace"), result);
  return result.history.empty() ? print_result(arguments, result) : pictures.conclude(result);
}

const Registration train_command(
    {"train", "FILE", "Train a linear or logistic model, on a file of any size",
     "talweg train clicks.csv --y clicked --loss logistic --out model.json", train_command_options,
     run_train});

}  // namespace
}  // namespace talweg::cli
