// Training from end to end: gather the rows, survey them, run a method, and describe what it found.
#include "talweg/train.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/budget.hpp"
#include "core/fail.hpp"
#include "core/order.hpp"
#include "problem/binding/rows.hpp"
#include "problem/noise/deviation.hpp"
#include "train/finish.hpp"
#include "train/minibatch/minibatch.hpp"
#include "train/newton/newton.hpp"
#include "train/settings.hpp"

namespace talweg {
namespace training {
namespace {

void check_rows(const Dataset& data, const TrainOptions& options) {
  if (data.rows.rows() == 0) {
    fail("{}there are no rows to train on{}", data.place,
         data.skipped > 0       ? ": " + why_skipped(data)
         : data.rows.weighted() ? ": every weight is zero"
                                : "");
  }
  if (data.held_out && data.held_out->rows() == 0)
    fail("{}a share of {} holds out none of the {} rows", data.place, options.holdout,
         data.rows.rows());
  std::unordered_set<std::string_view> names;
  for (const std::string& name : data.model.features) {
    if (!data.rows.sparse() && !names.insert(name).second)
      fail("{}two features are named '{}'", data.place, name);
  }
}

// The loss would take any label that is not the second class for the first.
void check_held_out_labels(const Dataset& data, const Survey& trained,
                           const TrainOptions& options) {
  Survey both = survey(*data.held_out, false, options.threads);
  both.labels.insert(both.labels.end(), trained.labels.begin(), trained.labels.end());
  both.labels = distinct_values(std::move(both.labels));
  both.y_highest = trained.y_highest;
  Dataset names{
      .rows = Store(Page{}), .place = data.place, .response = data.response, .levels = data.levels};
  static_cast<void>(loss_for(names, both, options));
}

// Outliers beyond this leave no digits of the objective for the other rows.
void check_outliers(const Dataset& data, Objective& objective) {
  constexpr double most_deviations = 1e11;
  Vector residuals = objective.residuals(objective.sample(2), Vector(objective.size()));
  const double middle = -median(residuals);
  for (double& residual : residuals) residual += middle;
  const double deviation = median_deviation(residuals, 0);
  for (const double end : {objective.survey.y_lowest, objective.survey.y_highest}) {
    if (deviation == 0 || std::abs(end - middle) <= most_deviations * deviation) continue;
    fail(
        "{}{} holds {:.6g}, so far from its other values that rounding would hide them. If that "
        "marks a missing value, name it with --missing or make it NaN",
        data.place, data.response, end);
  }
}

Outcome run_method(Objective& objective, Monitor& monitor, std::vector<Dependence>& dependences) {
  const TrainOptions& options = objective.options;
  Outcome outcome{.point = objective.null_point()};
  NewtonSettings settings{.tolerance = options.tolerance, .monitor = &monitor};
  settings.most_iterations = options.max_iter.value_or(settings.most_iterations);
  try {
    dependences = find_dependences(objective);
    if (objective.is(TrainLoss::huber) && !options.loss_scale) estimate_huber_scale(objective);
    options.method == Method::newton ? solve_exactly(objective, settings, outcome)
                                     : train_by_minibatches(objective, monitor, outcome);
  } catch (const Interrupted&) {
    outcome.status = Status::interrupted;
  }
  return outcome;
}

TrainResult train_surveyed(Dataset& data, const Survey& found, const TrainOptions& options) {
  Objective objective(data.rows, found, loss_for(data, found, options), options);
  if (objective.is(TrainLoss::huber)) check_outliers(data, objective);
  Monitor monitor{objective};
  std::optional<Objective> held_out;
  if (data.held_out) {
    check_held_out_labels(data, found, options);
    monitor.held_out = &held_out.emplace(*data.held_out, found, objective.loss, options);
  }
  std::vector<Dependence> dependences;
  const Outcome outcome = run_method(objective, monitor, dependences);

  TrainResult result;
  result.method = to_string(options.method);
  result.model = std::move(data.model);
  result.response = data.response;
  result.points = data.rows.rows();
  result.holdout_points = data.held_out ? data.held_out->rows() : 0;
  result.l1 = options.l1;
  result.l2 = options.l2;
  describe(objective, outcome, dependences, result);
  for (const TrainStep& step : monitor.history) {
    if (step.objective == outcome.at.value || options.method == Method::newton)
      result.holdout_loss = step.holdout_loss;
  }
  result.history = std::move(monitor.history);
  try {
    if (options.remember) result.memory = memory_of(objective, outcome);
  } catch (const Interrupted&) {
    result.memory = {};  // The model itself is complete.
  }
  if (data.encoding) result.warnings.push_back(*data.encoding);
  Rows counted;
  counted.skipped = data.skipped;
  if (const std::optional<Warning> warning = skipped_rows_warning(counted))
    result.warnings.push_back(*warning);
  return result;
}

// Far below the scatter, Huber's scale only multiplies the loss. So one that is too small to solve
// for is raised, with the penalties, and the losses are scaled back.
TrainResult train_at_solvable_scale(Dataset& data, const Survey& found,
                                    const TrainOptions& options) {
  if (!options.loss_scale || options.step) return train_surveyed(data, found, options);
  const double given = *options.loss_scale;
  Objective objective(data.rows, found, loss_for(data, found, options), options);
  const double scale = solvable_huber_scale(objective);
  if (scale == given) return train_surveyed(data, found, options);
  TrainOptions raised = options;
  raised.loss_scale = scale;
  raised.l1 = options.l1 / given * scale;
  raised.l2 = options.l2 / given * scale;
  TrainResult result = train_surveyed(data, found, raised);
  result.loss_scale = given;
  result.l1 = options.l1;
  result.l2 = options.l2;
  const auto scale_back = [&](auto&... losses) { ((losses = losses / scale * given), ...); };
  scale_back(result.objective, result.mean_loss, result.holdout_loss);
  for (TrainStep& step : result.history) scale_back(step.objective, step.holdout_loss);
  for (Estimate& parameter : result.parameters) parameter.error = unknown;
  return result;
}

// `gather(copy)` gives the rows. It is asked for a copy if, as they lie, some must be left out.
template <class Gather>
TrainResult train_on(TrainOptions options, Gather gather) {
  check_options(options);
  if (options.method == Method::automatic)
    options.method = asks_for_minibatches(options) ? Method::sgd : Method::newton;
  try {
    for (bool copy = false;; copy = true) {
      Dataset data = gather(copy);
      check_rows(data, options);
      const Survey found = survey(data.rows, options.intercept, options.threads);
      if (found.usable)
        return within_budget(options,
                             [&] { return train_at_solvable_scale(data, found, options); });
      if (copy || !data.rows.borrowed())
        fail("{}the numbers are too large to be summed", data.place);
    }
  } catch (const Interrupted&) {
    TrainResult result;
    result.status = Status::interrupted;
    result.message = "Interrupted while the rows were being read, so there is no model.";
    result.method = to_string(options.method);
    result.model.loss = options.loss.value_or(TrainLoss::squares);
    return result;
  }
}

void refuse_array_options(const TrainOptions& options) {
  if (!options.weights.empty() || !options.names.empty())
    fail("weights and names are for arrays; for a table, name the column of weights");
}

}  // namespace
}  // namespace training

TrainResult train(const Features& x, std::span<const double> y, const TrainOptions& options) {
  if (!options.y.empty() || !options.x.empty() || !options.ignore.empty() ||
      !options.weights_column.empty()) {
    fail("columns can be chosen from a table or a file, but not from arrays");
  }
  const training::Page rows = training::page_of(x, y, options.weights);
  return training::train_on(options,
                            [&](bool copy) { return training::gather(rows, options, copy); });
}

TrainResult train(const Data& data, const TrainOptions& options) {
  training::refuse_array_options(options);
  return training::train_on(options, [&](bool) { return training::gather(data, options); });
}

TrainResult train_file(const std::string& path, const TrainOptions& options,
                       const ReadOptions& reading) {
  training::refuse_array_options(options);
  return training::train_on(options,
                            [&](bool) { return training::gather(path, options, reading); });
}

}  // namespace talweg
