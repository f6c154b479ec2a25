// Drawing and evaluating the candidates of a global search.
#include "solve/global/population.hpp"

#include "core/order.hpp"

namespace talweg::descent {

std::size_t Population::best() const {
  std::size_t best = 0;
  auto lowest = rank(0);
  for (std::size_t k = 1; k < size(); ++k) {
    if (lowest.first == 0 && values[k] >= lowest.second) continue;
    if (rank(k) < lowest) lowest = rank(best = k);
  }
  return best;
}

Point Population::point(std::size_t k) const {
  return {Vector(points[k].begin(), points[k].end()), values[k], {}, violations[k]};
}

Population Sampler::draw(In start, std::size_t count, Random& random) {
  Matrix points(count, start.size());
  Indices strata = first_places(count);
  for (std::size_t i = 0; i < start.size(); ++i) {
    const auto [lower, upper] = task_.box[i];
    const bool decades = lower > 0 && upper > 100 * lower;
    for (std::size_t k = 0; k < count; ++k) {
      std::swap(strata[k], strata[k + random.below(count - k)]);
      const double share = (static_cast<double>(strata[k]) + random.uniform()) / count;
      points(k, i) = decades && random() % 2 == 0 ? lower * std::pow(upper / lower, share)
                                                  : std::lerp(lower, upper, share);
    }
  }
  copy(start, points[0]);
  for (std::size_t k = 0; k < count; ++k) task_.box.clamp(points[k]);
  return evaluate(std::move(points));
}

Population Sampler::evaluate(Matrix points) {
  const std::size_t count = points.rows;
  Population population{std::move(points), Vector(count), Vector(count)};
  if (rules_.evaluate) {
    rules_.evaluate(population.points.values, population.values);
  } else {
    task_.objective.values(population.points, population.values);
  }
  for (double& value : population.values) value = std::isnan(value) ? infinity : value;
  if (!task_.constrained()) return population;

  Matrix breaches(count, task_.limits.size());
  Vector sums(breaches.columns);
  for (std::size_t k = 0; k < count; ++k) {
    task_.constraints->values(population.points[k], breaches[k]);
    for (std::size_t j = 0; j < breaches.columns; ++j) {
      const double breach = std::abs(excess(breaches(k, j), task_.limits[j]));
      breaches(k, j) = std::isnan(breach) ? infinity : breach;
      if (std::isfinite(breach)) sums[j] += breach;
    }
  }
  if (units_.empty()) {
    for (const double sum : sums) units_.push_back(static_cast<double>(count) / magnitude(sum));
  }
  breaches.times(units_, population.violations);
  return population;
}

Outcome conclude_search(const GlobalTask& global, Point best, Status status, std::string message,
                        Progress& progress) {
  Outcome outcome{.point = std::move(best)};
  if (outcome.point.value == -infinity) {
    outcome.end(Status::unbounded);
  } else if (!std::isfinite(outcome.point.value)) {
    outcome.end(Status::not_finite,
                "The objective is not finite at any point tried. Check the bounds.");
  } else if (progress.stopped()) {
    outcome.end(Status::interrupted);
  } else if (global.polish && !global.settings.out_of_iterations(progress)) {
    outcome = global.polish(outcome.point.x, progress);
  } else if (outcome.point.violation > feasibility_tolerance) {
    outcome.end(Status::infeasible);
  } else {
    outcome.end(status, std::move(message));
  }
  outcome.method = global.settings.method;
  return outcome;
}

}  // namespace talweg::descent
