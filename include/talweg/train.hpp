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
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/method.hpp"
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

struct TrainOptions {
  /// By default `logistic` if the response is text, and otherwise `squares`.
  std::optional<TrainLoss> loss;
  /// Where Huber's loss turns linear. By default 1.345 robust standard deviations of the residuals.
  std::optional<double> loss_scale;

  /// For a table or a file: columns, by name or by number from 1. The features are those in `x`, or
  /// else every column that has no other use and is not in `ignore`.
  std::string y;
  std::vector<std::string> x;
  std::vector<std::string> ignore;
  std::string weights_column;
  /// For arrays: a weight for each row, and a name for each column. Either may be empty.
  std::span<const double> weights;
  std::vector<std::string> names;

  double l1 = 0;
  double l2 = 0;
  bool intercept = true;

  /// `automatic` and `newton` reach the exact optimum. `sgd`, `momentum`, `nesterov` and `adam` run
  /// minibatches, and `gd` takes all the rows as one batch.
  Method method = Method::automatic;
  /// The textbook's learning rate, on the features as they are and from zero. Without one, the
  /// features are standardised inside and the rate is chosen.
  std::optional<double> step;
  std::optional<std::size_t> batch_size;
  /// Run this many epochs; with a `tolerance` or a `holdout`, at most this many.
  std::optional<std::size_t> epochs;
  RateSchedule schedule = RateSchedule::automatic;
  /// Report the mean of an epoch's iterates. By default, only if no step is given.
  std::optional<bool> average;
  bool shuffle = true;
  /// The share of the velocity that is kept; by default 0.9.
  std::optional<double> momentum;
  std::uint64_t seed = 0;

  /// The share of the rows to keep out of training. Minibatch methods stop once the loss on them
  /// has not fallen for `patience` epochs (5), and return the model that did best there.
  double holdout = 0;
  std::optional<std::size_t> patience;

  /// For Newton's method, the size of the last step in standardised units. For minibatches, the
  /// share by which the objective may lie above the optimum.
  std::optional<double> tolerance;
  std::optional<std::size_t> max_iter;

  /// Bytes of a file's rows to keep in memory. Beyond that they go to a temporary file.
  std::size_t memory = std::size_t{48} << 20;
  /// 0 is one for each core. The answer does not depend on it.
  int threads = 0;
  /// Called from the calling thread. Returning false stops the run as `interrupted`.
  std::function<bool(const TrainProgress&)> callback;
  /// Whether to fill in the result's `memory`, which for many features can cost as much as the fit.
  bool remember = true;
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

  /// intercept + w·x for each row. NaN where a feature is missing.
  [[nodiscard]] std::vector<double> scores(const Features& x) const;
  /// The value, the probability of the second class, or the mean count.
  [[nodiscard]] std::vector<double> predict(const Features& x) const;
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
/// The model in what `to_json` wrote. `source` stands for the text in messages.
[[nodiscard]] TrainedModel trained_model_from_json(std::string_view json, std::string_view source);

/// The names that `--loss` and `--schedule` take, and back.
[[nodiscard]] std::string_view to_string(TrainLoss loss);
[[nodiscard]] TrainLoss train_loss_named(std::string_view name);
[[nodiscard]] RateSchedule schedule_named(std::string_view name);

}  // namespace talweg
