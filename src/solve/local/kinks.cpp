// Minimizing across kinks. Each is replaced by a parabola within a band, and the band narrows
// tenfold at each stage. A minimum that lies on a kink moves in proportion to the width, so two
// stages foretell both the next one and the answer at width 0.
#include "solve/driver/driver.hpp"
#include "solve/local/local.hpp"
#include "solve/optimality/last_look.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

constexpr double narrowing = 0.1;

class KinkPath {
 public:
  KinkPath(const Task& task, Smoothing& smoothing, Settings settings, Progress& progress)
      : task_(task), smoothing_(smoothing), settings_(settings), progress_(progress) {
    // A failure calls for the next stage, not for another method.
    settings_.retries = false;
  }

  Outcome follow(In start) {
    Vector guess(start.begin(), start.end());
    task_.box.clamp(guess);
    smoothing_.measure(guess);
    // The start may be the answer; the rounded value then gives the scale of the objective.
    const double unrounded = task_.objective.value(guess);
    smoothing_.set_width(0.1);
    settings_.first_value = std::fmax(unrounded, task_.objective.value(guess));
    int failures = 0;
    Outcome outcome;
    for (width_ = 0.1; width_ > 1e-30; width_ *= narrowing) {
      smoothing_.set_width(width_);
      outcome = minimize_locally(task_, guess, settings_, progress_);
      const bool touched = touches(outcome.point.x);
      if (outcome.status == Status::unbounded && falls_only_when_rounded(outcome.point)) {
        outcome = {Status::stalled, advice(Status::stalled), outcome.method, {guess}};
        break;
      }
      if (keeps_to_path(outcome)) {
        outcome.status = Status::converged;
        outcome.message = advice(outcome.status);
      }
      if (outcome.converged()) {
        if (!touched && stands_unrounded(outcome)) return finish(std::move(outcome), false);
        if (advance(std::exchange(outcome, {}), guess)) return finish(std::move(last_));
        failures = 0;
        continue;
      }
      if (is_final(outcome, settings_, progress_) || !touched || ++failures == 4) break;
      // Rounding error ends the path sooner or later; by then the answer is usually at hand.
      if (last_.converged() && drift_ <= 1e-7 && closed_up_) return finish(std::move(last_));
      guess = outcome.point.x;
      before_.clear();
      moved_ = 0;
      if (outcome.status == Status::infeasible) width_ *= 0.01;
    }
    const bool at_hand = last_.converged() && (drift_ <= 1e-7 || closed_up_) &&
                         !progress_.stopped() && outcome.status != Status::unbounded;
    if (at_hand) return finish(std::move(last_));
    limit_.clear();
    if (outcome.point.x.empty()) {
      // The rounded minima lead to a jump, and not to a minimum of the true function.
      outcome = {Status::stalled, advice(Status::stalled), last_.method, std::move(last_.point)};
    }
    return finish(std::move(outcome));
  }

 private:
  // The objective and the constraints, one after the other.
  [[nodiscard]] Vector readings(In x) const {
    Vector values(1 + task_.limits.size(), task_.objective.value(x));
    if (task_.constrained()) task_.constraints->values(x, Out(values).subspan(1));
    return values;
  }

  [[nodiscard]] bool nearly_feasible(In x) const {
    Linearization constraints;
    constraints.update(task_, x);
    Vector lengths(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) lengths[i] = std::max(std::abs(x[i]), 1.0);
    return constraints.violation(task_.limits, lengths) <= 1e-7;
  }

  // Whether any kink's band is felt at x.
  bool touches(In x) {
    const Vector rounded = readings(x);
    smoothing_.set_width(0);
    return readings(x) != rounded;
  }

  // A rounded abs is never zero, so x*abs(y) falls without end even where y is held at 0.
  [[nodiscard]] bool falls_only_when_rounded(const Point& point) const {
    const double fall = settings_.first_value - point.value;
    return fall > 0 && task_.objective.value(point.x) - point.value > 0.9 * fall;
  }

  // Where one side of a kink has no slope, the minimum lies so near the edge of a narrow band that
  // the verdict sees a kink there. It stands if it goes on from the verified minima before it.
  [[nodiscard]] bool keeps_to_path(const Outcome& outcome) const {
    const Point& point = outcome.point;
    if (outcome.status != Status::stalled || before_.empty()) return false;
    Vector move(before_.size());
    subtract(point.x, before_, move);
    const double moved = norm(move);
    const bool steady = moved_ > 0 ? moved <= 0.3 * moved_ : moved > 0;
    const double gap = std::abs(task_.objective.value(point.x) - point.value);
    const bool at_edge = moved >= 0.03 * moved_ && gap <= 1e-9 * std::abs(point.value);
    if (!steady || (width_ > 5e-4 && !at_edge) || point.violation > feasibility_tolerance)
      return false;
    const double was = task_.objective.value(before_);
    return task_.constrained() || task_.objective.value(point.x) <= was + rounding_in(was);
  }

  // A minimum at the very edge of a band is held by it, though its value does not show that.
  bool stands_unrounded(const Outcome& outcome) {
    Progress quiet;
    Settings settings = settings_;
    settings.max_iterations = 0;
    settings.method = task_.constrained() ? Method::newton : outcome.method;
    return confirm(task_, outcome.point.x, settings, quiet).converged();
  }

  // Notes a stage's minimum, and sets the guess for the next. Returns whether the limit has
  // settled.
  bool advance(Outcome outcome, Vector& guess) {
    const Vector& x = outcome.point.x;
    if (width_ > 5e-4) loose_ = !outcome.undetermined.empty();
    const double gap = std::abs(task_.objective.value(x) - outcome.point.value);
    closed_up_ = gap <= 1e-10 * (std::abs(outcome.point.value) + std::abs(settings_.first_value)) &&
                 width_ < 1e-6;
    guess = x;
    drift_ = infinity;
    if (!before_.empty()) {
      Vector move(x.size());
      subtract(x, before_, move);
      moved_ = norm(move);
      Vector limit(x.size());
      move_along(x, narrowing / (1 - narrowing), move, limit);
      task_.box.clamp(limit);
      move_along(x, narrowing, move, guess);
      task_.box.clamp(guess);
      drift_ = drift_from(limit, move, outcome);
      limit_ = std::move(limit);
      smoothing_.set_width(width_ * narrowing);
      if (!task_.constrained() && !(task_.objective.value(guess) <= task_.objective.value(x))) {
        guess = x;
      }
    }
    before_ = x;
    last_ = std::move(outcome);
    return drift_ <= std::max(1e-4 * settings_.tolerance, 1e-15);
  }

  // How much the foretold answer has changed since the last stage. Where the minimum is not unique,
  // only its value can settle.
  double drift_from(In limit, In move, const Outcome& outcome) {
    const double value = task_.objective.value(limit);
    const double change = std::abs(value - std::exchange(limit_value_, value));
    if (limit_.empty()) return infinity;
    const double rounded = outcome.point.value;
    const double foretold = rounded + (rounded - last_.point.value) * narrowing / (1 - narrowing);
    const double here = task_.objective.value(outcome.point.x);
    if (!task_.constrained() && value > here + rounding_in(here)) return infinity;
    double drift = 0;
    for (std::size_t i = 0; i < limit.size(); ++i) {
      const double size = std::abs(limit[i]) + std::abs(move[i]);
      if (limit[i] != limit_[i]) drift = std::max(drift, std::abs(limit[i] - limit_[i]) / size);
    }
    const double of_value = change == 0 ? 0 : change / (std::abs(value) + std::abs(here - value));
    if (!outcome.undetermined.empty() || width_ < 1e-11) drift = std::min(drift, of_value);
    // A minimum can rest for some stages inside a wide band, but then its value is not foretold.
    if (value == foretold) return drift;
    return std::max(drift,
                    0.01 * std::abs(value - foretold) / (std::abs(value) + std::abs(rounded)));
  }

  Outcome finish(Outcome outcome, bool on_kink = true) {
    smoothing_.set_width(0);
    const auto measure = [&](Point& point) {
      task_.evaluate(point);
      point.violation = violation_at(task_, point.x);
    };
    measure(outcome.point);
    if (limit_.empty()) return outcome;
    Point limit{limit_};
    for (std::size_t i = 0; i < limit_.size(); ++i) {
      // What is left of an answer of zero is rounding error in the extrapolation.
      if (std::abs(limit_[i]) < 1e-6 * std::abs(outcome.point.x[i])) limit.x[i] = 0;
    }
    task_.box.clamp(limit.x);
    measure(limit);
    const bool worse = task_.constrained()
                           ? !(limit.violation <= feasibility_tolerance) || std::isnan(limit.value)
                           : !(limit.value <= outcome.point.value + rounding_in(limit.value));
    const bool clearly_lower = !task_.constrained() &&
                               limit.value < outcome.point.value - rounding_in(outcome.point.value);
    if (!on_kink && (worse || !clearly_lower)) return outcome;
    if (!worse) outcome.point = std::move(limit);
    // Across a jump, the rounded constraints are met where the true ones are not.
    if (outcome.converged() && !nearly_feasible(outcome.point.x)) {
      outcome.status = Status::stalled;
      outcome.message = advice(outcome.status);
      return outcome;
    }
    if (!loose_) outcome.undetermined.clear();
    outcome.message += " It lies on a kink.";
    if (outcome.point.value == -infinity) {
      outcome.status = Status::unbounded;
      outcome.message = advice(outcome.status);
    }
    return outcome;
  }

  const Task& task_;
  Smoothing& smoothing_;
  Settings settings_;
  Progress& progress_;
  double width_ = 0;
  Outcome last_;   // Of the last stage that converged.
  Vector before_;  // Its minimum, if it was the stage just gone.
  Vector limit_;   // The foretold minimum at width 0.
  double limit_value_ = unknown;
  double moved_ = 0;  // Between the last two stages.
  double drift_ = infinity;
  bool closed_up_ = false;  // The last minimum was one of the true objective, all but exactly.
  bool loose_ = false;  // Judged at a fair width: the narrowest bands seem so by rounding alone.
};

// A method that was asked for runs on the true function for as long as it can. Switches are rounded
// off only as a last resort.
Outcome by_stages(const Task& task, Smoothing& smoothing, In start, const Settings& settings,
                  Progress& progress) {
  smoothing.set_width(0);
  Outcome best;
  best.point.x.assign(start.begin(), start.end());
  task.box.clamp(best.point.x);
  const double floor = task.structure.floor;
  const double height = task.objective.value(best.point.x) - floor;
  const auto over = [&](Outcome outcome) {
    // At the least value that the formula can take, nothing more needs showing.
    const bool unfinished = outcome.status == Status::stalled ||
                            (outcome.status == Status::iteration_limit && !settings.max_iterations);
    if (unfinished && height < infinity && outcome.point.value - floor <= 1e-15 * height &&
        outcome.point.violation <= feasibility_tolerance) {
      outcome.status = Status::converged;
      outcome.message = advice(outcome.status);
    }
    if (outcome.converged() || outcome.status == Status::unbounded ||
        !better(best.point, outcome.point))
      best = std::move(outcome);
    const bool stuck = best.status == Status::stalled ||
                       (best.status == Status::iteration_limit && !settings.named);
    return !stuck || settings.step || settings.textbook() || is_final(best, settings, progress);
  };
  const auto follow = [&](bool switches) {
    progress.begin(best.point.x, task.objective.value(best.point.x), unknown);
    smoothing.rounds_switches = switches;
    return KinkPath(task, smoothing, settings, progress).follow(best.point.x);
  };
  const bool true_first = settings.named || settings.textbook() || !smoothing.has_kinks();
  if (true_first && over(minimize_locally(task, start, settings, progress))) return best;
  if (smoothing.has_kinks() && over(follow(false))) return best;
  if (smoothing.has_switches()) over(follow(true));
  return best;
}

// Along a ridge that runs to infinity, the path ends wherever rounding error stops it. From further
// out it then ends further out and lower, where a true minimum would draw it back.
bool lies_on_endless_ridge(const Task& task, Smoothing& smoothing, const Point& point, In start,
                           const Settings& settings, const Progress& progress) {
  const double size = norm(point.x);
  const bool far = size > 1e6 * std::max(norm(start), 1.0);
  if (!far && !progress.milestones.wandered_to(size, point.value)) return false;
  Vector further = point.x;
  multiply(further, 4);
  Progress quiet;
  const Outcome other = by_stages(task, smoothing, further, settings, quiet);
  // So far out that the start is lost in rounding, only a return to the same point vouches for it.
  if (size > 1e14 * std::max(norm(start), 1.0) && point.value < 0)
    return !other.converged() || std::abs(norm(other.point.x) - size) > 1e-6 * size;
  return norm(other.point.x) > 2 * size && other.point.violation <= feasibility_tolerance &&
         other.point.value < point.value - rounding_in(point.value);
}

Outcome failed(Outcome outcome, Status status, std::string message) {
  return {status, std::move(message), outcome.method, std::move(outcome.point)};
}

}  // namespace

Outcome minimize_kinked(const Task& task, Smoothing& smoothing, In start, const Settings& settings,
                        Progress& progress) {
  Outcome outcome = by_stages(task, smoothing, start, settings, progress);
  if (settings.textbook()) return outcome;
  const double first_value = outcome.first_value;
  for (int round = 0; outcome.converged(); ++round) {
    const Vector lower = lower_nearby(task, outcome.point, start, first_value);
    if (lower.empty()) break;
    if (round == 4 || settings.step)
      return failed(std::move(outcome), Status::stalled, advice(Status::stalled));
    outcome = by_stages(task, smoothing, lower, settings, progress);
  }
  if (outcome.converged() && !settings.step &&
      lies_on_endless_ridge(task, smoothing, outcome.point, start, settings, progress)) {
    const bool plunged = outcome.point.value < -1e6 * magnitude(first_value);
    return plunged ? failed(std::move(outcome), Status::unbounded, advice(Status::unbounded))
                   : failed(std::move(outcome), Status::flat, never_reached);
  }
  return outcome;
}

}  // namespace talweg::descent
