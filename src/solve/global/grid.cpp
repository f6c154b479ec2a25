// Brute force: the objective at every point of a grid.
#include <fmt/format.h>

#include "core/interrupt.hpp"
#include "solve/global/population.hpp"

namespace talweg::descent {

GlobalOutcome search_grid(const GlobalTask& global, const Indices& counts, Progress& progress) {
  Surface surface;
  std::size_t total = 1;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const auto [lower, upper] = global.task.box[i];
    Vector& axis = surface.axes.emplace_back(counts[i]);
    for (std::size_t k = 0; k < axis.size(); ++k) {
      const double share = axis.size() == 1 ? 0.5 : static_cast<double>(k) / (axis.size() - 1);
      axis[k] = std::lerp(lower, upper, share);
    }
    total *= counts[i];
  }
  surface.values.assign(total, unknown);

  constexpr std::size_t batch = 8192;
  Sampler sampler(global);
  Point best;
  Indices place(counts.size());
  for (std::size_t first = 0; first < total && (first == 0 || !interrupted()); first += batch) {
    Matrix points(std::min(batch, total - first), counts.size());
    for (std::size_t k = 0; k < points.rows; ++k) {
      for (std::size_t i = 0; i < place.size(); ++i) points(k, i) = surface.axes[i][place[i]];
      for (std::size_t i = place.size(); i-- > 0;) {
        if (++place[i] < counts[i]) break;
        place[i] = 0;
      }
    }
    const Population population = sampler.evaluate(std::move(points));
    for (std::size_t k = 0; k < population.size(); ++k) {
      if (population.values[k] < infinity) surface.values[first + k] = population.values[k];
    }
    Point candidate = population.point(population.best());
    if (!(best.value < infinity) || (candidate.value < infinity && better(candidate, best))) {
      best = std::move(candidate);
    }
  }
  progress.begin(best.x, best.value, unknown);
  Outcome outcome =
      conclude_search(global, std::move(best), Status::converged,
                      fmt::format("The best of {} grid points, not refined.", total), progress);
  return {std::move(outcome), {}, std::move(surface)};
}

}  // namespace talweg::descent
