// Linear, robust, logistic and Poisson regression, on arrays or on files larger than memory.
//
//   talweg::train({.values = x, .columns = 3}, y, {.loss = talweg::TrainLoss::logistic});
//   talweg::train_file("clicks.csv", {.y = "clicked", .l2 = 1e-4});
//
// With the score s = intercept + w·x of each row, the objective is
//
//   the weighted mean of loss(s, y)  +  l1·‖w‖₁  +  ½·l2·‖w‖²
//
// in the user's units. The intercept is never penalised. No feature needs scaling.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/method.hpp"
#include "talweg/options.hpp"
#include "talweg/read.hpp"
#include "talweg/result.hpp"
#include "talweg/table.hpp"

namespace talweg {

enum class TrainLoss : int {
  squares,   ///< ½r², with r = s - y
  huber,     ///< ½r² up to |r| = scale, then scale·(|r| - ½scale)
  logistic,  ///< log(1 + exp(-s)) for the second class, and log(1 + exp(s)) for the first
  poisson,   ///< Half the deviance about the mean m = exp(s): m - y + y·log(y / m)
};

/// How the step of a minibatch method changes. With k the number of epochs done, as a fraction:
enum class RateSchedule {
  automatic,     ///< `constant` if a step is given, and otherwise `adaptive`.
  constant,      ///< h
  inverse,       ///< h / (1 + k)
  inverse_sqrt,  ///< h / sqrt(1 + k)
  cosine,        ///< h·(1 + cos(πk / epochs)) / 2
  adaptive,      ///< An epoch that raises the objective is undone, and the step is cut.
};

/// A matrix that lives elsewhere, with one row for each point: dense by rows, or in SciPy's CSR
/// form.
struct Features {
  std::span<const double> values;
  std::size_t columns = 0;
  /// For CSR: where each row starts in `values`, and then where the last ends.
  std::span<const std::int64_t> starts;
  /// For CSR: each value's column, from 0, rising along a row.
  std::span<const std::int32_t> indices;
};

/// One point of the learning curve: the start, and then each epoch or Newton step on all the rows.
struct TrainStep {
  std::size_t iteration = 0;
  double objective = unknown;
  /// The mean loss on the held-out rows, if there are any.
  double holdout_loss = unknown;
  /// The learning rate of the epoch that led here. NaN for Newton's method.
  double rate = unknown;
};

struct TrainProgress {
  /// The rows read so far, and about how many there are; 0 if nothing tells.
  std::size_t rows = 0;
  std::size_t expected_rows = 0;
  /// Nothing while the file is still being read.
  std::optional<TrainStep> step;
};

// clang-format off
#define TALWEG_TRAIN_OPTIONS(X)                                                                    \
  X(std::optional<TrainLoss>, loss, {}, "NAME", "`squares`, `huber`, `logistic` or `poisson`. By " \
    "default `logistic` if the response is text, and otherwise `squares`")                         \
  X(std::optional<double>, loss_scale, {}, "S", "Where Huber's loss turns linear. By default "     \
    "1.345 robust standard deviations of the residuals", .check = positive("the loss's scale"))    \
  X(std::string, y, {}, "COLUMN", "The column to predict, by name or by number from 1")            \
  X(std::vector<std::string>, x, {}, "C,...", "The features; by default, every other column")      \
  X(std::vector<std::string>, ignore, {}, "C,...", "Columns that are not features")                \
  X(std::string, weights_column, {}, "COLUMN",                                                     \
    "The column with a weight for each row", .flag = "weights", .internal = true)                  \
  X(std::span<const double>, weights, {}, "", "A weight for each row", .flag = none)               \
  X(std::vector<std::string>, names, {}, "", "A name for each column of an array", .flag = none)   \
  X(double, l1, 0, "A",                                                                            \
    "Add this multiple of the sum of the coefficients' sizes", .check = amount("l1"))              \
  X(double, l2, 0, "A",                                                                            \
    "Add this multiple of half the sum of their squares", .check = amount("l2"))                   \
  X(bool, intercept, true, "", "Can turn the intercept off", .flag = "no-intercept")               \
  X(Method, method, Method::automatic, "NAME", "`newton`, the default, is exact. `sgd`, "          \
    "`momentum`, `nesterov` and `adam` run minibatches, and `gd` takes all the rows as one")       \
  X(std::optional<double>, step, {}, "H", "The textbook's learning rate, on the features as they " \
    "are and from zero. By default a rate is chosen", .check = positive("the step"))               \
  X(std::optional<std::size_t>, batch_size, {}, "N",                                               \
    "The rows in a minibatch. By default 1/64 of them, and at most 240; more for a rule with "     \
    "momentum on wide sparse rows", .check = at_least_one("the batch size"))                       \
  X(std::optional<std::size_t>, epochs, {}, "N", "Passes over the rows; with a tolerance or "      \
    "held-out rows, at most this many. By default until converged, for at most 100 to 10,000 by "  \
    "the data's size", .check = at_least_one("the number of epochs"))                              \
  X(RateSchedule, schedule, RateSchedule::automatic, "NAME", "`constant`; `adaptive`; after k "    \
    "epochs, `inverse` H/(1 + k) or `inverse-sqrt` H/sqrt(1 + k); or `cosine`, down to 0")         \
  X(std::optional<bool>, average, {}, "yes|no",                                                    \
    "Report the mean of an epoch's iterates. By default, only if no step is given")                \
  X(bool, shuffle, true, "", "Can turn the shuffling of rows off", .flag = "no-shuffle")           \
  X(std::optional<double>, momentum, {}, "M", "The share of the velocity that is kept, and "       \
    "Adam's beta1; 0.9 by default", .check = fraction("the momentum"))                             \
  X(std::uint64_t, seed, 0, "N", "The seed of the shuffles and of the held-out rows")              \
  X(double, holdout, 0, "SHARE", "Keep this share of the rows out of training. Minibatches "       \
    "return the model that did best on them", .check = fraction("the held-out share"))             \
  X(std::optional<std::size_t>, patience, {}, "N", "Stop after this many epochs without a lower "  \
    "held-out loss; 5 by default", .check = at_least_one("the patience"))                          \
  X(std::optional<double>, tolerance, {}, "T", "Minibatches: the share by which the objective "    \
    "may exceed its minimum, 2e-4, as estimated from the full gradient and the curvature. "        \
    "Newton: the last step's size in standardised units", .check = amount("the tolerance"))        \
  X(std::optional<std::size_t>, max_iter, {}, "N",                                                 \
    "The most Newton steps or epochs", .check = at_least_one("the limit on iterations"))           \
  X(std::optional<std::size_t>, max_evaluations, {}, "N", "A [budget](minimizing.md#budgets) of "  \
    "passes over the rows, once they are read", .check = at_least_one("max-evaluations"))          \
  X(std::optional<double>, max_seconds, {}, "S", "The same for the time",                          \
    .check = not_negative("max-seconds"))                                                          \
  X(std::size_t, memory, std::size_t{48} << 20, "MB", "Megabytes (in C++, bytes) of a file's "     \
    "rows to keep in memory; 48 MB by default. The rest go to a temporary file")                   \
  X(int, threads, 0, "N", "Use at most this many, not every core; the result is the same",         \
    .check = not_negative("the number of threads"))                                                \
  X(std::function<bool(const TrainProgress&)>, callback, {}, "", "Is told of progress on the "     \
    "calling thread, and may return false to stop the run", .flag = none)                          \
  X(bool, remember, true, "", "Fill in the result's `memory`, which for many features can cost "   \
    "as much as the fit", .flag = none, .internal = true)
// clang-format on

struct TrainOptions {
  TALWEG_TRAIN_OPTIONS(TALWEG_OPTION_FIELD)
};

/// All that is needed to predict.
struct TrainedModel {
  TrainLoss loss = TrainLoss::squares;
  std::vector<double> coefficients;
  double intercept = 0;
  /// The features' names. Those of unnamed columns are x1, x2, ...
  std::vector<std::string> features;
  /// Where the file had no header: each feature's column in it, from 1, and how many it had.
  std::vector<std::size_t> columns;
  std::size_t file_columns = 0;
  /// For `logistic`, the two labels in rising order. Probabilities are those of the second.
  std::vector<std::string> classes;
  /// Whether those are text, even if they spell numbers.
  bool text_classes = false;
  /// Each feature's unit: empty for plain numbers, and nothing if it is not known. Arrays have
  /// none.
  std::vector<std::optional<std::string>> units;

  /// intercept + w·x for each row. NaN where a feature is missing.
  [[nodiscard]] std::vector<double> scores(const Features& x) const;
  /// The value, the probability of the second class, or the mean count.
  [[nodiscard]] std::vector<double> predict(const Features& x) const;
  /// The same for a table, whose columns are found by name and must be in the model's units.
  [[nodiscard]] std::vector<double> predict_table(const Data& data) const;
};

/// What `train_more` remembers of the rows so far: their loss, as a quadratic about the model.
struct TrainMemory {
  double weight = 0;
  double loss_scale = unknown;
  /// The features' fixed origins, and their mean squares about them.
  std::vector<double> origins;
  std::vector<double> mean_squares;
  /// The coefficients, and then the score at the origins; the gradient and curvature there.
  std::vector<double> point;
  std::vector<double> gradient;
  std::vector<double> curvature;
};

/// `parameters` holds the coefficients under their features' names, and then the intercept.
struct TrainResult : Result {
  TrainedModel model;
  std::string response;
  /// The rows that were trained on, and those held out.
  std::size_t points = 0;
  std::size_t holdout_points = 0;
  double l1 = 0;
  double l2 = 0;
  double loss_scale = unknown;
  /// `objective` without the penalties.
  double mean_loss = unknown;
  double holdout_loss = unknown;
  /// For `logistic`, the weighted share of the training rows that get their own class.
  double accuracy = unknown;
  /// 0 for Newton's method.
  std::size_t batch_size = 0;
  std::vector<TrainStep> history;
  /// For `train_more` to go on from.
  TrainMemory memory;
  /// The text that it was loaded from, if it was. Saving keeps all that this holds.
  std::shared_ptr<const std::string> loaded_json;
};

/// Each throws InputError for bad input. A run that fails is returned, with its status and its best
/// model. Rows with a missing value are left out, and counted in a warning.
[[nodiscard]] TrainResult train(const Features& x, std::span<const double> y,
                                const TrainOptions& options = {});
[[nodiscard]] TrainResult train(const Data& data, const TrainOptions& options);
/// Streams delimited text, an .npy array or a LIBSVM file; "-" is standard input.
[[nodiscard]] TrainResult train_file(const std::string& path, const TrainOptions& options,
                                     const ReadOptions& reading = {});

/// Learns from one more batch of rows, however few, and returns the model of all the rows so far.
/// For `logistic`, y is 0 or 1. Of the options it uses the loss, penalties, intercept and weights.
[[nodiscard]] TrainedModel train_more(TrainMemory& memory, const Features& x,
                                      std::span<const double> y, const TrainOptions& options = {});

/// Streams a file through a model, and writes CSV to `out` ("-" is standard output): `prediction`,
/// or for `logistic`, `probability` and `class`. There is a row for each row of the file.
void predict_file(const TrainedModel& model, const std::string& path, const std::string& out,
                  const ReadOptions& reading = {});
/// The same as JSON: `predictions`, and for `logistic` also `probabilities` and `classes`.
[[nodiscard]] std::string predictions_json(const TrainedModel& model, const std::string& path,
                                           const ReadOptions& reading = {});

[[nodiscard]] std::string to_text(const TrainResult& result);
[[nodiscard]] std::string to_json(const TrainResult& result);
/// The model in what `to_json` wrote. `source` stands for the text in messages. To save and load a
/// whole result, see talweg/report.hpp.
[[nodiscard]] TrainedModel trained_model_from_json(std::string_view json, std::string_view source);

/// The names that `--loss` and `--schedule` take, and back.
[[nodiscard]] std::string_view to_string(TrainLoss loss);
[[nodiscard]] TrainLoss train_loss_named(std::string_view name);
[[nodiscard]] RateSchedule schedule_named(std::string_view name);

}  // namespace talweg
