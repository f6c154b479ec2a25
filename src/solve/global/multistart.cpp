// Many starts, each refined: the search behind --global.
#include <fmt/format.h>

#include "core/order.hpp"
#include "solve/global/population.hpp"

namespace talweg::descent {
namespace {

// Minima are the same if they lie within this share of the bounds, and their values agree as
// closely as the second.
constexpr double same_place = 1e-4;
constexpr double same_value = 1e-9;

class Multistart {
 public:
  Multistart(const GlobalTask& global, Progress& progress)
      : global_(global), box_(global.task.box), progress_(progress), sampler_(global) {}

  GlobalOutcome run() {
    const std::size_t size = global_.start.size();
    Random random(global_.settings.seed, 2);
    const std::size_t count = std::clamp<std::size_t>(1024 * size, 2048, 8192);
    const Population sample = sampler_.draw(global_.start, count, random);
    Point first = sample.point(sample.best());
    progress_.begin(first.x, first.value, unknown);
    if (!std::isfinite(first.value)) {
      return {conclude_search(global_, std::move(first), Status::not_finite, {}, progress_)};
    }
    for (const std::size_t k : basin_leaders(sample)) refine(sample.points[k]);
    refine(sample.points[0]);
    refine_evolved();
    refine_by_hops();
    return finish();
  }

 private:
  [[nodiscard]] bool over() const {
    return !best_.point.x.empty() &&
           (global_.settings.must_stop(progress_) || best_.status == Status::unbounded);
  }

  // For each candidate in `order`, the squared distance to the nearest one before it.
  [[nodiscard]] Vector isolation_of(const Population& sample, const Indices& order) const {
    Matrix coordinates(sample.points.columns, order.size());
    for (std::size_t i = 0; i < coordinates.rows; ++i) {
      const double width = magnitude(box_[i].upper - box_[i].lower);
      for (std::size_t k = 0; k < order.size(); ++k) {
        coordinates(i, k) = (sample.points(order[k], i) - box_[i].lower) / width;
      }
    }
    Vector squares(order.size());
    vector_kernels().isolation(coordinates.values.data(), order.size(), coordinates.rows,
                               squares.data());
    Vector isolation(sample.size());
    for (std::size_t k = 0; k < order.size(); ++k) isolation[order[k]] = squares[k];
    return isolation;
  }

  // A candidate that is far from every better one probably leads a basin of its own (Preuss, 2010).
  // The best of all comes first.
  [[nodiscard]] Indices basin_leaders(const Population& sample) const {
    Indices order = first_places(sample.size());
    std::ranges::stable_sort(order, {}, [&](std::size_t k) { return sample.rank(k); });
    order.resize(std::min<std::size_t>(order.size(), 2048));
    std::erase_if(order, [&](std::size_t k) { return sample.values[k] == infinity; });
    const Vector isolation = isolation_of(sample, order);
    std::ranges::stable_sort(order, {}, [&](std::size_t k) { return -isolation[k]; });
    order.resize(std::min({order.size(), 24 + 8 * sample.points.columns, std::size_t{80}}));
    return order;
  }

  void refine(In start) {
    if (over()) return;
    Progress quiet;
    Outcome outcome = global_.polish(start, quiet);
    ++starts_;
    if (outcome.converged()) note_minimum(outcome);
    if (best_.point.x.empty() || beats(outcome, best_)) best_ = std::move(outcome);
    progress_.advance(best_.point.x, best_.point.value, unknown);
  }

  // A verified minimum gives way only to a point that is clearly lower.
  static bool beats(const Outcome& a, const Outcome& b) {
    if (a.status == Status::not_finite) return false;
    const double margin = same_value / 10 * std::abs(b.point.value);
    const bool feasible = std::max(a.point.violation, b.point.violation) <= rough_feasibility;
    if (feasible && std::abs(a.point.value - b.point.value) <= margin) {
      return a.converged() && !b.converged();
    }
    return better(a.point, b.point);
  }

  void note_minimum(const Outcome& outcome) {
    const Point& point = outcome.point;
    for (LocalMinimum& known : minima_) {
      const bool level = std::abs(known.objective - point.value) <=
                         same_value * std::abs(point.value) + 1e-24 * highest_;
      bool same = true;
      for (std::size_t i = 0; i < point.x.size(); ++i) {
        const double width = box_[i].upper - box_[i].lower;
        const double near =
            std::min(same_place * width, 1e-3 * std::abs(point.x[i]) + 1e-9 * width);
        const bool loose = level && std::ranges::binary_search(outcome.undetermined, i);
        same = same &&
               (loose || std::abs(known.x[i] - point.x[i]) <= (level ? same_place * width : near));
      }
      if (!same) continue;
      ++known.hits;
      return;
    }
    highest_ = std::max(highest_, std::abs(point.value));
    minima_.push_back({point.x, point.value});
  }

  void refine_evolved() {
    if (over()) return;
    const Settings settings{.tolerance = same_place,
                            .budget = 200 + 60 * global_.start.size(),
                            .seed = global_.settings.seed};
    Progress quiet;
    refine(evolve({global_.task, global_.start, settings, {}, settings, global_.options}, quiet)
               .outcome.point.x);
  }

  // A sample shows little of a box in many dimensions.
  void refine_by_hops() {
    constexpr std::size_t few_variables = 20;
    if (over() || global_.start.size() <= few_variables) return;
    GlobalTask from_best = global_;
    from_best.start = best_.point.x;
    Progress quiet;
    refine(hop_basins(from_best, quiet).outcome.point.x);
  }

  GlobalOutcome finish() {
    std::ranges::stable_sort(minima_, {}, &LocalMinimum::objective);
    if (global_.settings.must_stop(progress_)) {
      best_.end(progress_.stopped() ? Status::interrupted : Status::iteration_limit);
    } else if (best_.converged()) {
      best_.message = minima_.size() == 1
                          ? fmt::format("The only optimum found from {} starts.", starts_)
                          : fmt::format("The best of {} distinct optima found from {} starts.",
                                        minima_.size(), starts_);
    }
    return {std::move(best_), std::move(minima_)};
  }

  const GlobalTask& global_;
  const Box& box_;
  Progress& progress_;
  Sampler sampler_;
  Outcome best_;
  std::vector<LocalMinimum> minima_;
  double highest_ = 0;
  std::size_t starts_ = 0;
};

}  // namespace

GlobalOutcome search_globally(const GlobalTask& global, Progress& progress) {
  return Multistart(global, progress).run();
}

}  // namespace talweg::descent
