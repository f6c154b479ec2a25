// The options that minimize, maximize, compare, grad and root share.
#include "objective_options.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "input.hpp"

namespace talweg::cli {

Options objective_options() {
  return {
      {"--data", Takes::one, "FILE", "The columns that sum and mean run over"},
      {"--x", Takes::one, "COLUMN", "The column that x stands for, by name or by number from 1"},
      {"--y", Takes::one, "COLUMN", "The column that y stands for"},
      {"--range", Takes::one, "LO:HI", "Use the rows with x in this range, ends included"},
      {"--where", Takes::one, "CONDITION", "Use the rows that meet it"},
      {"--fix", Takes::many, "a=VALUE", "Hold a variable"},
      {"--tie", Takes::many, "a=FORMULA", "Compute a variable from others"},
      {"--penalty", Takes::many, "FORMULA", "A soft constraint, which makes the objective worse"},
      {"--threads", Takes::one, "N", "Use at most this many; the result is the same"},
  };
}

Options descent_options() {
  return {
      {"--bound", Takes::many, "a=LO:HI", "Keep a variable in a range; either end may be empty"},
      {"--subject-to", Takes::many, "'L <= R'", "A hard constraint, with <=, >= or =="},
      {"--step", Takes::one, "H", "A fixed step (learning rate)"},
      {"--momentum", Takes::one, "M", "The share of the velocity that is kept; 0.9 by default"},
      {"--tolerance", Takes::one, "T", "The relative accuracy; 0 goes as far as rounding allows"},
      {"--gtol", Takes::one, "G", "Stop when the norm of the gradient is this small"},
      {"--xtol", Takes::one, "X", "Stop when the norm of the step is this small"},
      {"--ftol", Takes::one, "F", "Stop when the objective changes by this little"},
      {"--max-iter", Takes::one, "N", "Stop after this many iterations"},
      {"--batch-size", Takes::one, "N", "Rows in a minibatch of a sum or mean; 32 by default"},
      {"--epochs", Takes::one, "N", "Passes of minibatches over the data"},
      {"--grid", Takes::one, "N", "Points along each axis of a grid search"},
      {"--seed", Takes::one, "N", "The seed of whatever is drawn at random"},
  };
}

const std::string& formula_of(const Arguments& arguments, std::string_view command) {
  const std::vector<std::string>& words = arguments.words();
  if (words.empty())
    fail("{0} needs a formula, as in: talweg {0} '(x - 1)^2 + y^2' x=3 y=1", command);
  if (words.size() > 1) {
    fail("'{}' is not a start such as a=1; if it is part of the formula, put the formula in quotes",
         words[1]);
  }
  return words[0];
}

Table read_data(const Arguments& arguments) {
  return arguments.has("--data") ? read_input(arguments, arguments.text("--data")) : Table();
}

MinimizeOptions minimize_options(const Arguments& arguments, const Table& table) {
  const std::vector<std::string> constraints = arguments.all("--subject-to");
  MinimizeOptions options = {
      .start = arguments.starts(),
      .bounds = arguments.bounds("--bound"),
      .fix = arguments.values("--fix"),
      .ties = arguments.definitions("--tie"),
      .subject_to = {constraints.begin(), constraints.end()},
      .penalties = arguments.all("--penalty"),
      .derive = arguments.definitions("--derive"),
      .data = table,
      .x = arguments.text("--x"),
      .y = arguments.text("--y"),
      .range = arguments.interval("--range"),
      .where = arguments.text("--where"),
      .global = arguments.has("--global"),
      .step = arguments.number("--step"),
      .tolerance = arguments.number("--tolerance"),
      .gtol = arguments.number("--gtol"),
      .xtol = arguments.number("--xtol"),
      .ftol = arguments.number("--ftol"),
      .max_iterations = arguments.count("--max-iter"),
      .batch_size = arguments.count("--batch-size"),
      .epochs = arguments.count("--epochs"),
      .seed = arguments.count("--seed").value_or(0),
      .hessian = arguments.has("--hessian"),
      .threads = arguments.threads(),
  };
  options.momentum = arguments.number("--momentum").value_or(options.momentum);
  if (const auto count = arguments.count("--grid")) options.grid = {*count};
  if (arguments.has("--errors")) options.errors = true;
  return options;
}

TraceFile::TraceFile(const std::string& path, std::vector<std::string> variables,
                     const std::vector<std::string>& extra)
    : file_(path, OutputFile::OnInterrupt::carry_on),
      writer_(file_),
      with_gradient_(extra.size() > 1) {
  variables.insert(variables.begin(), "iteration");
  variables.insert(variables.end(), extra.begin(), extra.end());
  writer_.header(variables);
}

void TraceFile::add(const Iterate& iterate) {
  writer_.text(std::to_string(iterate.iteration));
  for (const double value : iterate.x) writer_.number(value);
  writer_.number(iterate.objective);
  if (with_gradient_) writer_.number(iterate.gradient_norm);
  writer_.end_row();
}

}  // namespace talweg::cli
