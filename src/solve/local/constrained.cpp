// Finding a minimum under constraints. Many variables go to the interior-point method, if their
// derivatives allow it, and few to SQP. Where that fails, the method of multipliers finds it a
// better start; where that finds no feasible point, other starts look for one.
#include "core/random.hpp"
#include "solve/driver/driver.hpp"
#include "solve/local/local.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

class ConstrainedSearch {
 public:
  ConstrainedSearch(const Task& task, In start, const Settings& settings, Progress& progress)
      : task_(task),
        start_(start.begin(), start.end()),
        settings_(settings),
        progress_(progress),
        dense_(start.size() <= most_dense_variables) {
    task.box.clamp(start_);
  }

  Outcome run() {
    if (suits_interior_point() && ends_by_interior_point()) return std::move(best_);
    const bool sqp_first = dense_ && (!settings_.named || settings_.method == Method::newton);
    if (sqp_first && keep(sqp(start_))) return std::move(best_);
    if (by_multipliers(start_)) return std::move(best_);
    if (feasible(best_.point) && !hides_contradiction()) {
      end_if_far_out();
      return std::move(best_);
    }
    Point nearest = nearest_to_feasible();
    if (!feasible(nearest)) {
      best_ = {.method = best_.method, .point = std::move(nearest)};
      best_.end(progress_.stopped() ? Status::interrupted : Status::infeasible);
    } else if (dense_) {
      keep(sqp(nearest.x));
    } else {
      by_multipliers(nearest.x);
    }
    return std::move(best_);
  }

 private:
  static bool feasible(const Point& point) { return point.violation <= rough_feasibility; }

  [[nodiscard]] bool suits_interior_point() const {
    if (!settings_.named) return start_.size() > dense_variables;
    return settings_.method == Method::interior_point ||
           (settings_.method == Method::newton && !dense_);
  }

  bool ends_by_interior_point() {
    std::optional<Outcome> outcome = by_interior_point(task_, start_, settings_, progress_);
    if (!outcome) return false;
    if (keep(std::move(*outcome))) return true;
    if (dense_ && !settings_.named) return false;
    if (feasible(best_.point)) {
      end_if_far_out();
    } else if (best_.status == Status::stalled) {
      best_.end(Status::infeasible);
    }
    return true;
  }

  Outcome sqp(In start) {
    Settings settings = settings_;
    settings.method = Method::newton;
    settings.named = false;
    Outcome outcome = descend(task_, start, settings, progress_);
    // A run judges a variable by the sizes that it has had, which from a far start are too coarse.
    for (int round = 0; round < 40 && outcome.converged() && !settings.textbook(); ++round) {
      if (meets_closely(outcome)) break;
      const Vector from = outcome.point.x;
      outcome = descend(task_, from, settings, progress_);
      if (outcome.point.x == from) break;
    }
    return outcome;
  }

  // Whether each constraint is met, and each that has a multiplier is met exactly, when measured by
  // the variables' present sizes.
  [[nodiscard]] bool meets_closely(const Outcome& outcome) const {
    constexpr double least_share = 1e-7;  // Of its start, for a variable that has come to zero.
    const Vector& x = outcome.point.x;
    Linearization at;
    at.update(task_, x);
    Vector lengths(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      lengths[i] = std::abs(x[i]) + least_share * std::min(magnitude(start_[i]), 1.0);
    }
    const Vector sizes = at.sizes(lengths);
    for (std::size_t j = 0; j < at.values.size(); ++j) {
      const auto [lower, upper] = task_.limits[j];
      const double multiplier = j < outcome.multipliers.size() ? outcome.multipliers[j] : 0;
      const Interval held = multiplier > 0   ? Interval{upper, upper}
                            : multiplier < 0 ? Interval{lower, lower}
                                             : task_.limits[j];
      const double allowed = default_tolerance * sizes[j] + 4 * epsilon * std::abs(at.values[j]);
      if (std::abs(excess(at.values[j], held)) > allowed) return false;
    }
    return true;
  }

  // Returns whether the search is over.
  bool keep(Outcome outcome) {
    const bool over = is_final(outcome, settings_, progress_) ||
                      (outcome.status == Status::flat && feasible(outcome.point));
    const bool comparable = feasible(outcome.point) && feasible(best_.point);
    const bool improved =
        comparable ? outcome.point.value < best_.point.value : better(outcome.point, best_.point);
    if (over || best_.point.x.empty() || improved) best_ = std::move(outcome);
    return over;
  }

  [[nodiscard]] bool is_far_out() const {
    constexpr double far = 1e5;
    return norm(best_.point.x) >= far * std::max(norm(start_), 1.0);
  }

  // A breach is measured against the constraint's terms, so any breach is small beside terms that
  // have grown and cancel.
  bool hides_contradiction() {
    constexpr double rounding = 1e3 * epsilon;
    return is_far_out() && best_.point.violation > rounding && !feasible(nearest_to_feasible());
  }

  // Along a curved constraint the steps stay short, and no single run sees that there is no end.
  void end_if_far_out() {
    const Point& point = best_.point;
    if (!is_far_out()) return;
    const double first = task_.objective.value(start_);
    const bool plunged = point.value < -1e3 * std::abs(first) && task_.structure.floor == -infinity;
    best_.end(plunged ? Status::unbounded : Status::flat, plunged ? "" : never_reached);
  }

  bool by_multipliers(In start) {
    // Where SQP can follow, it gives the last digits.
    const double accuracy = dense_ ? rough_feasibility : feasibility_tolerance / 100;
    Outcome rough = augmented_lagrangian(task_, start, settings_, accuracy, progress_);
    if (!dense_ || rough.status == Status::unbounded || rough.status == Status::not_finite ||
        settings_.must_stop(progress_))
      return keep(std::move(rough));
    Outcome polished = sqp(rough.point.x);
    if (settings_.named) polished.method = settings_.method;
    return keep(std::move(polished));
  }

  Point nearest_to_feasible() {
    constexpr double rounding = 1e-26;  // In a sum of squared relative violations.
    Point nearest;
    double least = infinity;
    const std::uint64_t tries = dense_ ? 24 : 2;
    for (std::uint64_t attempt = 0; attempt < tries && !progress_.stopped(); ++attempt) {
      const Vector from =
          attempt == 0 ? start_ : scattered(task_.box, start_, settings_.seed, attempt);
      Outcome found = least_violation(task_, from, start_);
      found.point.violation = violation_at(task_, found.point.x);
      const bool met = feasible(found.point) || found.point.value <= rounding;
      if (!nearest.x.empty() && !met && !(found.point.value < 0.999 * least)) continue;
      least = found.point.value;
      nearest = std::move(found.point);
      if (!met) continue;
      nearest.violation = 0;
      break;
    }
    if (nearest.x.empty()) return best_.point;
    task_.evaluate(nearest);
    return nearest;
  }

  const Task& task_;
  Vector start_;
  const Settings& settings_;
  Progress& progress_;
  bool dense_;
  Outcome best_;
};

}  // namespace

Vector scattered(const Box& box, In start, std::uint64_t seed, std::uint64_t attempt) {
  Random random(seed, attempt);
  Vector x(start.begin(), start.end());
  const double spread = std::pow(10.0, static_cast<double>(attempt % 3));
  for (std::size_t i = 0; i < x.size(); ++i) {
    const auto [lower, upper] = box[i];
    x[i] = std::isfinite(upper - lower) ? random.uniform(lower, upper)
                                        : x[i] + spread * magnitude(x[i]) * random.normal();
  }
  box.clamp(x);
  return x;
}

Outcome minimize_constrained(const Task& task, In start, const Settings& settings,
                             Progress& progress) {
  return ConstrainedSearch(task, start, settings, progress).run();
}

}  // namespace talweg::descent
