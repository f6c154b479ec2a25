// Smaller problems that are solved on the way: on a sample of the rows, or a working set of
// features.
#include <algorithm>
#include <cmath>
#include <utility>

#include "core/order.hpp"
#include "problem/noise/deviation.hpp"
#include "problem/noise/noise_model.hpp"
#include "train/newton/factor.hpp"
#include "train/newton/newton.hpp"

namespace talweg::training {
namespace {

constexpr std::size_t most_rough_iterations = 20;

// The answer for a sample of the pages, itself started in the same way; or else the null point.
Outcome warm_start(Objective& objective, const Pages& pages) {
  constexpr std::size_t thinning = 12;
  constexpr std::size_t fewest_pages = 8;
  constexpr std::size_t fewest_rows_per_feature = 100;
  constexpr double tolerance = 3e-2;
  const Pages sample = thinned(pages, thinning);
  const bool worthwhile =
      !objective.wide() && !objective.is(TrainLoss::squares) && sample.size() >= fewest_pages &&
      objective.store.rows_in(sample) >= fewest_rows_per_feature * objective.size();
  if (worthwhile && represents_all(objective, sample)) {
    Outcome rough{.point = warm_start(objective, sample).point};
    newton(objective, sample, {tolerance, most_rough_iterations}, rough);
    if (rough.status == Status::converged) return rough;
  }
  return {.point = objective.null_point()};
}

// Returns whether the outcome also has its evaluation, with the sample's Gram matrix.
bool start_from_sample(Objective& objective, Outcome& outcome) {
  constexpr double usual_excess = 1.1;
  Outcome rough = warm_start(objective, objective.all);
  if (rough.status != Status::converged) return false;
  // Huber's curvature comes from the rows within its scale, and is smooth only if they are many.
  constexpr double least_inlier_share = 0.5;
  const bool lends_hessian =
      rough.at.detail == Detail::gram &&
      (objective.has_link() || rough.at.curvature.back() > least_inlier_share);
  Evaluation whole;
  if (lends_hessian || objective.has_link())
    whole = objective.evaluate(objective.all, rough.point, Detail::gradient);
  // An extreme row outside the sample can make its answer absurd, since the mean is an exponential.
  if (objective.is(TrainLoss::poisson) && !(whole.value < usual_excess * rough.at.value) &&
      !(whole.value < objective.null_value()))
    return false;
  outcome.point = std::move(rough.point);
  if (!lends_hessian) return false;
  outcome.at = {Detail::gram, whole.value, whole.means, std::move(whole.gradient),
                std::move(rough.at.curvature)};
  return true;
}

// Moves the point to the optimum over some features, on a copy of their columns.
Status solve_for(Indices features, const Objective& whole, const NewtonSettings& settings,
                 Vector& point) {
  const Store rows = whole.store.with_columns(features);
  Survey found = whole.survey;
  found.scaling = {picked(found.scaling.centre.data(), features),
                   picked(found.scaling.scale.data(), features)};
  found.constant = picked(found.constant.data(), features);
  Objective part(rows, found, whole.loss, whole.options);
  features.push_back(whole.store.width());
  Outcome solved{.point = picked(point.data(), features)};
  newton(part, part.all, {.tolerance = settings.tolerance}, solved);
  for (std::size_t k = 0; k < features.size(); ++k) point[features[k]] = solved.point[k];
  return solved.status;
}

// Under an L1 penalty, solves for the features in use and as many again that most violate their
// optimality condition, until no other does. Each round is an iteration. Returns false if it is
// better to go on with all the features.
bool solve_by_working_sets(Objective& objective, const NewtonSettings& settings, Outcome& outcome) {
  constexpr std::size_t most_rounds = 30;
  constexpr std::size_t fewest_added = 48;
  constexpr double rounding = 1e-10;
  const std::size_t width = objective.store.width();
  const std::size_t most_features = std::min(width, most_narrow_features) / 2;
  const auto violation = [&](std::size_t j) {
    return j < width ? std::abs(outcome.at.gradient[j]) - (1 + rounding) * objective.l1[j] : 0;
  };
  const auto violates = [&](std::size_t j) { return violation(j) > 0; };
  outcome.at = objective.evaluate(objective.all, outcome.point, Detail::gradient);
  while (outcome.iterations < std::min(most_rounds, settings.most_iterations)) {
    Indices working;
    Indices idle;
    for (const std::size_t j : objective.free) {
      if (j < width) (outcome.point[j] != 0 ? working : idle).push_back(j);
    }
    const auto added = idle.begin() + std::min(idle.size(), std::max(working.size(), fewest_added));
    std::ranges::partial_sort(idle, added, {},
                              [&](std::size_t j) { return std::pair(-violation(j), j); });
    working.insert(working.end(), idle.begin(), added);
    std::ranges::sort(working);
    if (working.empty() || working.size() > most_features) return false;
    // Sparse features seldom stand in for one another, so most of the violators will be used.
    if (objective.store.sparse() &&
        std::cmp_greater(std::ranges::count_if(objective.free, violates), most_features))
      return false;
    Vector point = outcome.point;
    if (settings.monitor != nullptr) settings.monitor->record(point, outcome.at.value);
    outcome.status = solve_for(working, objective, settings, point);
    outcome.at = objective.evaluate(objective.all, point, Detail::gradient);
    outcome.point = std::move(point);
    ++outcome.iterations;
    if (outcome.status != Status::converged) return false;
    if (std::any_of(added, idle.end(), violates)) continue;
    if (settings.monitor != nullptr) settings.monitor->record(outcome.point, outcome.at.value);
    return true;
  }
  return false;
}

}  // namespace

void solve_exactly(Objective& objective, NewtonSettings settings, Outcome& outcome) {
  outcome.point = objective.null_point();
  if (!objective.has_l1 || objective.store.width() <= most_cheap_features) {
    settings.sampled_hessian = start_from_sample(objective, outcome);
  } else if (solve_by_working_sets(objective, settings, outcome)) {
    return;
  }
  newton(objective, objective.all, settings, outcome);
}

void estimate_huber_scale(Objective& objective) {
  const double deviations = efficient_tuning(Loss::huber);
  constexpr int most_rounds = 30;
  constexpr double scale_tolerance = 1e-3;
  constexpr double fit_tolerance = 0.1;
  const Pages pages = objective.wide() ? objective.sample(2) : objective.sample();
  Outcome fit{.point = objective.null_point()};
  // With a small scale, a fit passes through as many rows as it has variables.
  const std::size_t fitted =
      objective.penalised() ? 0
                            : std::min(objective.free.size(), objective.store.rows_in(pages) - 1);
  double& scale = objective.loss.scale = 0;
  double least = 0;
  for (int round = 0; round < most_rounds; ++round) {
    const Vector residuals = objective.residuals(pages, fit.point);
    // If most rows can be fitted exactly, the median falls towards zero.
    if (round == 0) least = std::max(1e-12 * linalg::largest(residuals), 1e-150);
    const double previous =
        std::exchange(scale, std::max(deviations * median_deviation(residuals, fitted), least));
    if (std::abs(scale - previous) <= scale_tolerance * scale) return;
    fit.iterations = 0;
    newton(objective, pages, {fit_tolerance, most_rough_iterations}, fit);
  }
}

double solvable_huber_scale(Objective& objective) {
  constexpr double share_of_scatter = 1e-7;
  constexpr double share_of_response = 1e-13;
  const double given = objective.loss.scale;
  if (given >= share_of_scatter * std::max(-objective.survey.y_lowest, objective.survey.y_highest))
    return given;
  estimate_huber_scale(objective);
  const double scatter = std::exchange(objective.loss.scale, given);
  const Vector responses = objective.residuals(objective.sample(2), Vector(objective.size()));
  return std::max(
      {given, share_of_scatter * scatter, share_of_response * median_deviation(responses, 0)});
}

}  // namespace talweg::training
