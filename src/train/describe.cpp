// What a training run found, in the user's units and words.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/order.hpp"
#include "core/text.hpp"
#include "train/finish.hpp"

namespace talweg::training {
namespace {

void add_parameters(const Objective& objective, const Outcome& outcome, TrainResult& result) {
  Vector values = objective.survey.scaling.to_user(outcome.point);
  for (double& value : values) value += 0.0;  // No negative zeros.
  TrainedModel& model = result.model;
  model.intercept = values.back();
  model.coefficients.assign(values.begin(), values.end() - 1);
  result.parameters.reserve(values.size());
  for (std::size_t j = 0; j < model.features.size(); ++j)
    result.parameters.push_back({model.features[j], values[j]});
  std::string name = "intercept";
  while (std::ranges::count(model.features, name) > 0) name = fmt::format("({})", name);
  if (objective.options.intercept) result.parameters.push_back({name, values.back()});
}

// The covariance is this times the inverse of the mean loss's Hessian. Weights count as relative
// for the squared and Huber's losses, whose scatter is estimated, and as repeats of a row for the
// others.
double covariance_factor(const Objective& objective, const Evaluation& at) {
  if (objective.has_link()) return 1 / objective.survey.weight;
  if (objective.store.rows() <= objective.free.size()) return unknown;
  const auto freedom = static_cast<double>(objective.store.rows() - objective.free.size());
  if (objective.is(TrainLoss::squares)) return 2 * at.means.loss / freedom;
  const In last_column = In(at.curvature).last(objective.size());
  const double inliers =
      at.detail == Detail::qr ? linalg::dot(last_column, last_column) : last_column.back();
  // Under a small scale, only the rows that the fit passes through lie within it. They tell nothing
  // of the scatter.
  const auto rows = static_cast<double>(objective.store.rows());
  if (!objective.store.weighted() && inliers * rows < rows - freedom + 0.5) return unknown;
  return at.means.slope_squares / inliers / freedom;
}

void add_errors(const Objective& objective, const Outcome& outcome, TrainResult& result) {
  const Factor factor(outcome.at, objective.l2, objective.free);
  if (factor.least_independence() == 0) return;
  const linalg::Matrix whitening = factor.whitening();
  linalg::Matrix columns(objective.size(), whitening.rows);
  for (std::size_t k = 0; k < whitening.rows; ++k) {
    const Vector direction = objective.survey.scaling.to_user(whitening[k]);
    for (std::size_t j = 0; j < direction.size(); ++j) columns(j, k) = direction[j];
  }
  const double unit = std::sqrt(covariance_factor(objective, outcome.at));
  for (const std::size_t j : objective.free)
    result.parameters[j].error = unit * linalg::norm(columns[j]);
}

std::vector<std::string> names_of(const TrainResult& result, const Indices& variables) {
  std::vector<std::string> names;
  for (const std::size_t j : variables) {
    if (j < result.parameters.size()) names.push_back(result.parameters[j].name);
  }
  return names;
}

// A constant other than zero can stand in for the intercept.
void warn_of_constants(const Objective& objective, bool penalised, TrainResult& result) {
  Indices constant;
  bool hides_intercept = false;
  for (std::size_t j = 0; j < objective.store.width(); ++j) {
    if (!objective.survey.constant[j]) continue;
    constant.push_back(j);
    hides_intercept = hides_intercept || (!penalised && objective.survey.scaling.centre[j] != 0);
  }
  if (constant.empty()) return;
  std::vector<std::string> names = names_of(result, constant);
  const bool one = names.size() == 1;
  std::string message = fmt::format(
      "{} {} constant, so the data {} {}{}.", list_in_words(names), one ? "is" : "are",
      hides_intercept ? "cannot tell" : "say nothing of",
      one ? "its coefficient" : "their coefficients", hides_intercept ? " from the intercept" : "");
  if (hides_intercept) {
    result.parameters.back().error = unknown;
    names.push_back(result.parameters.back().name);
  }
  result.warnings.push_back({penalised ? "constant" : "undetermined", names, std::move(message)});
}

void warn_of_dependences(const std::vector<Dependence>& dependences, bool exact, bool penalised,
                         TrainResult& result) {
  Indices involved;
  Indices redundant;
  for (const Dependence& found : dependences) {
    if (found.exact != exact) continue;
    redundant.push_back(found.feature);
    involved.push_back(found.feature);
    involved.insert(involved.end(), found.partners.begin(), found.partners.end());
  }
  if (involved.empty()) return;
  involved = distinct_values(std::move(involved));
  std::erase(involved, result.parameters.size());
  const bool undetermined = exact && !penalised;
  const std::vector<std::string> names = names_of(result, involved);
  std::string consequence = exact ? "only the penalty tells their coefficients apart"
                                  : "their coefficients rest on the data's last digits";
  if (undetermined) {
    consequence =
        fmt::format("other coefficients for them predict as well. Leave out {}, or add --l2",
                    list_in_words(names_of(result, redundant)));
    for (const std::size_t j : involved) result.parameters[j].error = unknown;
  }
  result.warnings.push_back({undetermined ? "undetermined" : "collinear", names,
                             fmt::format("{} are {}collinear, so {}.", list_in_words(names),
                                         exact ? "" : "nearly ", consequence)});
}

void warn_of_width(const Objective& objective, TrainResult& result) {
  if (objective.free.size() > objective.store.rows()) {
    result.warnings.push_back({"undetermined",
                               {},
                               "There are more coefficients than rows, so the features are "
                               "collinear and many models predict as well. Add --l2 or --l1."});
  } else {
    result.warnings.push_back(
        {"unchecked",
         {},
         fmt::format("With more than {} features, collinear ones are not looked for, and there are "
                     "no standard errors. With --l2 the answer is unique.",
                     most_narrow_features)});
  }
}

void describe_separation(const Objective& objective, const Outcome& outcome, TrainResult& result) {
  const In recession = In(outcome.recession).first(objective.store.width());
  constexpr double negligible = 1e-4;
  const double least = negligible * linalg::largest(recession);
  Indices growing;
  for (std::size_t j = 0; j < recession.size(); ++j) {
    if (std::abs(recession[j]) > least) growing.push_back(j);
  }
  const std::vector<std::string> names = names_of(result, growing);
  const std::string cause =
      outcome.complete_separation ? "The classes are separable: a plane divides them perfectly"
      : objective.is(TrainLoss::logistic)
          ? fmt::format("The classes are separable in part: {} can predict some rows perfectly",
                        list_in_words(names))
          : fmt::format("Some of the zero counts are separable from the rest by {}",
                        list_in_words(names));
  result.message = cause +
                   ", so the loss has no minimum and the coefficients grow without end. Add a "
                   "penalty, such as --l2 1e-3.";
  result.warnings.push_back(
      {"separable", names,
       "The data are separable, so the size of the coefficients means nothing."});
}

void warn_of_unused(const TrainOptions& options, TrainResult& result) {
  const Method method = options.method;
  const bool has_momentum =
      method == Method::momentum || method == Method::nesterov || method == Method::adam;
  if (options.momentum.value_or(0) > 0 && !has_momentum) {
    result.warnings.push_back(
        {"unused",
         {},
         fmt::format(
             "The momentum has no effect on {}; it is for the methods momentum, nesterov and adam.",
             to_string(method))});
  }
  if (options.patience && (options.holdout == 0 || method == Method::newton))
    result.warnings.push_back(
        {"unused", {}, "The patience has no effect without both minibatches and held-out rows."});
}

std::string verdict_on(const Outcome& outcome, const TrainOptions& options) {
  switch (outcome.status) {
    case Status::converged:
      return "Converged to the optimum.";
    case Status::iteration_limit:
      return "Stopped at the limit on iterations; raise --max-iter.";
    case Status::diverged:
      return fmt::format(
          "Diverged: a step of {} is too large for these features. Take a smaller one, or leave "
          "out --step to have it chosen. This is the best model that was seen.",
          options.step.value_or(0));
    case Status::not_finite:
      return "The loss overflows at the start; the response is too large.";
    case Status::interrupted:
      return "Interrupted; this is the best model so far.";
    default:
      return "Stalled: no step lowers the objective, yet this is not shown to be its minimum. The "
             "data may be nearly separable or collinear; try --l2.";
  }
}

}  // namespace

void describe(const Objective& objective, const Outcome& outcome,
              const std::vector<Dependence>& dependences, TrainResult& result) {
  const TrainOptions& options = objective.options;
  const bool penalised = objective.penalised();
  result.status = outcome.status;
  result.message = outcome.message.empty() ? verdict_on(outcome, options) : outcome.message;
  result.objective = outcome.at.value;
  result.mean_loss = outcome.at.means.loss;
  result.iterations = outcome.iterations;
  result.evaluations = objective.passes;
  result.batch_size = outcome.batch_size;
  if (objective.is(TrainLoss::huber)) result.loss_scale = objective.loss.scale;
  if (objective.is(TrainLoss::logistic) && std::isfinite(result.objective))
    result.accuracy = 1 - outcome.at.means.misclassified;
  add_parameters(objective, outcome, result);
  if (result.converged() && !penalised && outcome.at.detail >= Detail::gram)
    add_errors(objective, outcome, result);
  if (outcome.status == Status::unbounded) describe_separation(objective, outcome, result);
  warn_of_constants(objective, penalised, result);
  for (const bool exact : {true, false}) warn_of_dependences(dependences, exact, penalised, result);
  if (objective.wide() && !penalised) warn_of_width(objective, result);
  warn_of_unused(options, result);
}

}  // namespace talweg::training
