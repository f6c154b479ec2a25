// Learning from one batch of rows at a time. The earlier rows are remembered as a quadratic, so
// each batch is one small exact problem; for the squared loss nothing is lost.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "train/finish.hpp"
#include "train/newton/newton.hpp"
#include "train/settings.hpp"

namespace talweg {
namespace training {
namespace {

void check_batch(const Survey& found, TrainLoss loss) {
  if (!found.usable) fail("a batch must hold only finite numbers, and no negative weight");
  if (loss == TrainLoss::poisson && found.y_lowest < 0)
    fail("the poisson loss needs counts, but y goes down to {}", found.y_lowest);
  for (const double label : found.labels) {
    if (loss == TrainLoss::logistic && label != 0 && label != 1)
      fail("each label must be 0 or 1, but one is {}", label);
  }
}

// Multiplies each variable's entries by its factor: once in a vector, and twice in the curvature.
void change_units(Vector& point, Vector& gradient, Vector& curvature, In scale, bool to_standard) {
  const auto factor = [&](std::size_t j) {
    return j == scale.size() ? 1 : to_standard ? 1 / scale[j] : scale[j];
  };
  const bool diagonal = scale.size() > most_narrow_features;
  for (std::size_t j = 0; j < point.size(); ++j) {
    point[j] /= factor(j);
    gradient[j] *= factor(j);
    for (std::size_t i = diagonal ? j : 0; i <= j; ++i)
      curvature[diagonal ? j : packed(i, j)] *= factor(i) * factor(j);
  }
}

// The first batch fixes the origins. The scales are those of all the rows so far.
void rescale(TrainMemory& memory, const Store& rows, Survey& found, const TrainOptions& options) {
  const std::size_t size = rows.width() + 1;
  const std::size_t curvatures = rows.width() > most_narrow_features ? size : triangle_size(size);
  if (memory.weight == 0) {
    memory = {.origins = rows.sparse() ? Vector(rows.width()) : found.scaling.centre,
              .mean_squares = Vector(rows.width()),
              .point = Vector(size),
              .gradient = Vector(size),
              .curvature = Vector(curvatures)};
  }
  const bool sound = memory.origins.size() == rows.width() &&
                     memory.mean_squares.size() == rows.width() && memory.point.size() == size &&
                     memory.gradient.size() == size && memory.curvature.size() == curvatures;
  if (!sound)
    fail("the earlier rows had {} features, but these have {}", memory.origins.size(),
         rows.width());
  const double share = found.weight / (memory.weight + found.weight);
  for (std::size_t j = 0; j < rows.width(); ++j) {
    const double spread = found.constant[j] ? 0 : found.scaling.scale[j];
    const double offset = options.intercept ? found.scaling.centre[j] - memory.origins[j] : 0;
    memory.mean_squares[j] += share * (spread * spread + offset * offset - memory.mean_squares[j]);
    found.constant[j] = static_cast<char>(memory.mean_squares[j] == 0);
    found.scaling.scale[j] = found.constant[j] ? 1 : std::sqrt(memory.mean_squares[j]);
  }
  found.scaling.centre = memory.origins;
}

// A batch of a few rows is separable, or leaves coefficients free. One imagined row that pulls each
// standardised variable back to where it was prevents that, and is not remembered.
EarlierRows with_proximal_term(const Objective& objective, EarlierRows past,
                               double earlier_weight) {
  const double batch_weight = objective.survey.weight;
  const double row_weight = batch_weight / static_cast<double>(objective.store.rows());
  // A logistic row's curvature is at most a quarter.
  const double strength = objective.is(TrainLoss::squares)    ? 1e-9
                          : objective.is(TrainLoss::logistic) ? 0.25
                                                              : 1e-2;
  const double imagined = strength * row_weight;
  const double kept = earlier_weight / (earlier_weight + imagined);
  linalg::multiply(past.gradient, kept);
  linalg::multiply(past.curvature, kept);
  for (std::size_t j = 0; j < objective.size(); ++j)
    past.curvature[objective.wide() ? j : packed(j, j)] += imagined / (earlier_weight + imagined);
  past.share = (earlier_weight + imagined) / (earlier_weight + imagined + batch_weight);
  return past;
}

// A sparse row can be centred only in the columns that it has.
bool stays_sparse(const Page& page, In origins) {
  if (!page.sparse() || origins.size() != page.width) return page.sparse();
  const auto centred = [&](std::size_t j) { return origins[j] != 0; };
  const std::size_t columns = origins.size() - std::ranges::count(origins, 0.0);
  return std::cmp_equal(
      std::count_if(page.indices + page.start(0), page.indices + page.start(page.rows), centred),
      columns * page.rows);
}

TrainedModel learn(TrainMemory& memory, const Page& page, const TrainOptions& options) {
  Store rows(page.width, stays_sparse(page, memory.origins), page.weights != nullptr);
  for (std::size_t row = 0; row < page.rows; ++row) {
    if (page.weight(row) != 0) rows.add(page, row);
  }
  rows.finish(page.width);
  if (rows.rows() == 0) fail("there are no rows to train on, or every weight is zero");
  Survey found = survey(rows, options.intercept, options.threads);
  const TrainLoss loss = options.loss.value_or(TrainLoss::squares);
  check_batch(found, loss);
  rescale(memory, rows, found, options);
  Objective objective(rows, found,
                      {.kind = loss, .scale = options.loss_scale.value_or(memory.loss_scale)},
                      options);
  if (loss == TrainLoss::huber && std::isnan(objective.loss.scale)) {
    const std::size_t fewest = 4 * objective.size();
    if (rows.rows() < fewest)
      fail("give the huber loss a scale, or a first batch of at least {} rows", fewest);
    estimate_huber_scale(objective);
    memory.loss_scale = objective.loss.scale;
  }
  if (memory.weight == 0 && loss != TrainLoss::logistic &&
      (loss != TrainLoss::poisson || found.y_mean > 0))
    memory.point = objective.null_point();

  EarlierRows past{memory.weight / (memory.weight + found.weight), memory.point, memory.gradient,
                   memory.curvature};
  change_units(past.point, past.gradient, past.curvature, found.scaling.scale, true);
  objective.earlier = with_proximal_term(objective, past, memory.weight);
  Outcome outcome{.point = past.point};
  newton(objective, objective.all, {}, outcome);
  objective.earlier = std::move(past);
  objective.has_l2 = false;  // The penalty is no part of what is remembered.
  objective.loss.outlier_share = 0;
  Evaluation at = objective.evaluate(objective.all, outcome.point, objective.usual_detail());

  TrainedModel model{.loss = loss, .coefficients = found.scaling.to_user(outcome.point)};
  model.intercept = model.coefficients.back();
  model.coefficients.pop_back();
  change_units(outcome.point, at.gradient, at.curvature, found.scaling.scale, false);
  memory.weight += found.weight;
  memory.point = std::move(outcome.point);
  memory.gradient = std::move(at.gradient);
  memory.curvature = std::move(at.curvature);
  return model;
}

}  // namespace

TrainMemory memory_of(Objective& objective, const Outcome& outcome) {
  if (outcome.status == Status::interrupted || outcome.at.gradient.empty()) return {};
  const Survey& found = objective.survey;
  const Detail detail = objective.usual_detail();
  objective.loss.outlier_share = 0;
  TrainMemory memory{found.weight,
                     objective.is(TrainLoss::huber) ? objective.loss.scale : unknown,
                     found.scaling.centre,
                     {},
                     outcome.point,
                     outcome.at.gradient,
                     outcome.at.detail == detail
                         ? outcome.at.curvature
                         : objective.evaluate(objective.sample(), outcome.point, detail).curvature};
  for (std::size_t j = 0; j < objective.store.width(); ++j) {
    memory.mean_squares.push_back(
        found.constant[j] ? 0 : found.scaling.scale[j] * found.scaling.scale[j]);
    memory.gradient[j] -= objective.l2[j] * outcome.point[j];
  }
  change_units(memory.point, memory.gradient, memory.curvature, found.scaling.scale, false);
  return memory;
}

}  // namespace training

TrainedModel train_more(TrainMemory& memory, const Features& x, std::span<const double> y,
                        const TrainOptions& options) {
  training::check_options(options);
  TrainMemory next = memory;
  try {
    TrainedModel model = training::learn(next, training::page_of(x, y, options.weights), options);
    memory = std::move(next);
    return model;
  } catch (const training::Interrupted&) {
    fail("interrupted before the batch was learned");
  }
}

}  // namespace talweg
