// The L1 penalty on many features, most of which it holds at zero.
#include "train/newton/screening.hpp"

#include "train/rows/passes.hpp"

namespace talweg::training {
namespace {

// How far the loss's slope exceeds what the penalty can hold at zero.
double pull(const Objective& objective, const Outcome& outcome, std::size_t j) {
  return std::abs(outcome.at.gradient[j]) - (1 + 1e-10) * objective.l1[j];
}

// Those in use, and as many again that pull hardest; in rising order.
Indices promising_features(const Objective& objective, const Outcome& outcome) {
  constexpr std::size_t fewest_new = 48;
  Indices used;
  Indices idle;
  for (const std::size_t j : objective.free) {
    if (j < objective.store.width()) (outcome.point[j] != 0 ? used : idle).push_back(j);
  }
  const std::span fresh(idle.data(), std::min(idle.size(), std::max(used.size(), fewest_new)));
  std::ranges::partial_sort(idle, idle.begin() + std::ssize(fresh), {}, [&](std::size_t j) {
    return std::pair(-pull(objective, outcome, j), j);
  });
  used.insert(used.end(), fresh.begin(), fresh.end());
  std::ranges::sort(used);
  return used;
}

template <class Number>
std::vector<Number> entries_at(const std::vector<Number>& all, const Indices& places) {
  std::vector<Number> some(places.size());
  std::ranges::transform(places, some.begin(), [&](std::size_t j) { return all[j]; });
  return some;
}

// Moves the point to the optimum over these features.
Status solve_for(const Indices& features, const Objective& whole, const NewtonSettings& settings,
                 Vector& point) {
  const Store rows = whole.store.with_columns(features);
  Survey found = whole.survey;
  found.scaling = {entries_at(found.scaling.centre, features),
                   entries_at(found.scaling.scale, features)};
  found.constant = entries_at(found.constant, features);
  found.reach = entries_at(found.reach, features);
  Objective part(rows, found, whole.loss, whole.options);
  Indices variables = features;
  variables.push_back(whole.store.width());
  const Outcome solved =
      newton(part, part.all, entries_at(point, variables), {.tolerance = settings.tolerance});
  for (std::size_t k = 0; k < variables.size(); ++k) point[variables[k]] = solved.point[k];
  return solved.status;
}

// Returns false if it is better to go on with all the features.
bool screen(Objective& objective, const NewtonSettings& settings, Outcome& outcome) {
  constexpr std::size_t most_rounds = 30;
  const std::size_t most_features = std::min(objective.store.width() / 2, most_narrow_features / 2);
  outcome.at = objective.evaluate(objective.all, outcome.point, Detail::gradient);
  for (; outcome.iterations < std::min(most_rounds, settings.most_iterations);) {
    const Indices features = promising_features(objective, outcome);
    if (features.empty() || features.size() > most_features) return false;
    // Sparse features seldom stand in for one another, so most of those that pull will be used.
    const auto pulls = [&](std::size_t j) { return pull(objective, outcome, j) > 0; };
    if (objective.store.sparse() &&
        std::cmp_greater(std::ranges::count_if(objective.free, pulls), most_features))
      return false;
    Vector point = outcome.point;
    if (settings.monitor != nullptr) settings.monitor->record(point, outcome.at.value);
    const Status status = solve_for(features, objective, settings, point);
    outcome.at = objective.evaluate(objective.all, point, Detail::gradient);
    outcome.point = std::move(point);
    ++outcome.iterations;
    if (status != Status::converged) return false;
    const auto is_held_back = [&](std::size_t j) {
      return j < objective.store.width() && pull(objective, outcome, j) > 0 &&
             !std::ranges::binary_search(features, j);
    };
    if (std::ranges::any_of(objective.free, is_held_back)) continue;
    if (settings.monitor != nullptr) settings.monitor->record(outcome.point, outcome.at.value);
    return true;
  }
  return false;
}

}  // namespace

Outcome solve_by_screening(Objective& objective, NewtonSettings settings) {
  Outcome outcome{.status = Status::converged, .point = objective.null_point()};
  try {
    if (screen(objective, settings, outcome)) return outcome;
  } catch (const Interrupted&) {
    outcome.status = Status::interrupted;
    return outcome;
  }
  settings.most_iterations -= outcome.iterations;
  Outcome rest = newton(objective, objective.all, std::move(outcome.point), settings);
  rest.iterations += outcome.iterations;
  return rest;
}

}  // namespace talweg::training
