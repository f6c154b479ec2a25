// talweg train: linear and logistic models, streamed from a file.
#include "talweg/train.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "input.hpp"
#include "output.hpp"
#include "pictures.hpp"
#include "progress_line.hpp"

namespace talweg::cli {
namespace {

Options train_command_options() {
  return Options{
             {"--y", Takes::one, "C", "The column to predict, by name or by number from 1"},
             {"--x", Takes::many, "C,...", "The features; by default, every other column"},
             {"--ignore", Takes::many, "C,...", "Columns that are not features"},
             {"--weights", Takes::one, "C", "A weight for each row"},
             {"--loss", Takes::one, "L", "squares, huber, logistic or poisson"},
             {"--loss-scale", Takes::one, "S", "Where Huber's loss turns linear"},
             {"--l1", Takes::one, "A", "Add A times the sum of the coefficients' sizes"},
             {"--l2", Takes::one, "A", "Add A/2 times the sum of their squares"},
             {"--no-intercept", Takes::nothing, "", "Hold the intercept at zero"},
             {"--method", Takes::one, "M",
              "newton (exact; the default), sgd, momentum, nesterov, adam or gd"},
             {"--step", Takes::one, "H", "The textbook's learning rate; by default it is chosen"},
             {"--batch-size", Takes::one, "N", "Rows in a minibatch"},
             {"--epochs", Takes::one, "N", "Passes over the rows; by default, until converged"},
             {"--schedule", Takes::one, "S", "constant, inverse, inverse-sqrt, cosine or adaptive"},
             {"--average", Takes::one, "yes|no", "Report the mean of an epoch's iterates"},
             {"--momentum", Takes::one, "M", "The share of the velocity that is kept: 0.9"},
             {"--no-shuffle", Takes::nothing, "", "Take the rows in the file's order"},
             {"--seed", Takes::one, "N", "The seed of the shuffles and the held-out rows"},
             {"--holdout", Takes::one, "SHARE",
              "Keep rows out of training, and stop early by them"},
             {"--patience", Takes::one, "N", "Epochs without a lower held-out loss: 5"},
             {"--tolerance", Takes::one, "T", "The unit-free accuracy"},
             {"--max-iter", Takes::one, "N", "The most Newton steps or epochs"},
             {"--memory", Takes::one, "MB", "Rows to keep in memory, before a temporary file: 48"},
             {"--threads", Takes::one, "N", "By default, one for each core"},
             {"--trace", Takes::output, "FILE.csv", "Write the learning curve"},
             {"--out", Takes::output, "FILE.json", "Save the model, for talweg predict"},
             json_option} +
         picture_options("What --plot draws: learning (the default) or coefficients") +
         reading_options();
}

TrainOptions train_options(const Arguments& arguments) {
  constexpr std::size_t most_megabytes = std::size_t{1} << 30;
  TrainOptions options{.loss_scale = arguments.number("--loss-scale"),
                       .y = arguments.text("--y"),
                       .x = arguments.listed("--x"),
                       .ignore = arguments.listed("--ignore"),
                       .weights_column = arguments.text("--weights"),
                       .l1 = arguments.number("--l1").value_or(0),
                       .l2 = arguments.number("--l2").value_or(0),
                       .intercept = !arguments.has("--no-intercept"),
                       .method = method_named(arguments.text("--method")),
                       .step = arguments.number("--step"),
                       .batch_size = arguments.count("--batch-size"),
                       .epochs = arguments.count("--epochs"),
                       .shuffle = !arguments.has("--no-shuffle"),
                       .momentum = arguments.number("--momentum"),
                       .seed = arguments.count("--seed").value_or(0),
                       .holdout = arguments.number("--holdout").value_or(0),
                       .patience = arguments.count("--patience"),
                       .tolerance = arguments.number("--tolerance"),
                       .max_iter = arguments.count("--max-iter"),
                       .threads = arguments.threads()};
  options.remember = false;
  if (const auto megabytes = arguments.count("--memory"))
    options.memory = std::min(*megabytes, most_megabytes) << 20;
  if (arguments.has("--loss")) options.loss = train_loss_named(arguments.text("--loss"));
  if (arguments.has("--schedule")) options.schedule = schedule_named(arguments.text("--schedule"));
  options.average = arguments.answer("--average");
  return options;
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
  TrainOptions options = train_options(arguments);
  ProgressLine line;
  options.callback = [&](const TrainProgress& progress) {
    if (line.is_due()) line.show(progress_text(progress));
    return true;
  };
  return train_file(arguments.words()[0], options, read_options(arguments));
}

Table learning_curve_table(const TrainResult& result) {
  Table table{.columns = {{"iteration"}, {"objective"}, {"holdout_loss"}, {"rate"}}};
  for (const auto& [iteration, objective, holdout_loss, rate] : result.history) {
    table.columns[0].values.push_back(static_cast<double>(iteration));
    table.columns[1].values.push_back(objective);
    table.columns[2].values.push_back(holdout_loss);
    table.columns[3].values.push_back(rate);
  }
  return table;
}

int run_train(const Arguments& arguments) {
  if (arguments.words().size() != 1 || !arguments.starts().empty())
    fail("train needs one file: talweg train data.csv --y COLUMN");
  const Pictures pictures(arguments);
  const TrainResult result = train_with_progress(arguments);
  if (arguments.has("--out") && !result.parameters.empty())
    write_file(arguments.text("--out"), to_json(result));
  if (arguments.has("--trace"))
    write_table(arguments.text("--trace"), learning_curve_table(result));
  const int status = print_result(arguments, result);
  return result.history.empty() ? status : pictures.draw_after(status, album(result));
}

const Registration train_command(
    {"train", "FILE", "Train a linear or logistic model, on a file of any size",
     "talweg train clicks.csv --y clicked --loss logistic --out model.json", train_command_options,
     run_train});

}  // namespace
}  // namespace talweg::cli
