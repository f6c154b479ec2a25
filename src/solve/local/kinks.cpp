// Minimizing across kinks by smoothing. Each is replaced by a parabola within a band, and the band
// narrows tenfold at each stage. A minimum that lies on a kink moves in proportion to the width, so
// two stages predict both the next one and the answer at width 0 (Richardson extrapolation).
#include "solve/driver/driver.hpp"
#include "solve/local/local.hpp"
#include "solve/optimality/verdict.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

constexpr double narrowing = 0.1;
// Above this width, rounding error plays no part in a stage's verdict.
constexpr double fair_width = 5e-4;
// Below this one, only the value of the limit can still be seen to settle.
constexpr double noisy_width = 1e-11;
// Relative to its first size: a change that is only rounding, and a growth or fall that is vast.
constexpr double rounding_share = 1e-15;
constexpr double vast_growth = 1e6;
// Sampling gradients solves a small quadratic program for each sample.
constexpr std::size_t most_sampled_variables = 8;

class Continuation {
 public:
  Continuation(const Task& task, Smoothing& smoothing, const Settings& settings, Progress& progress)
      : task_(task), smoothing_(smoothing), settings_(settings), progress_(progress) {
    // A failure calls for the next stage, not for another method.
    settings_.retries = false;
  }

  Outcome follow(Vector guess) {
    constexpr double narrowest = 1e-30;
    constexpr int most_failures = 4;
    smoothing_.measure(guess);
    // The start may be the answer; the smoothed value then gives the scale of the objective.
    const double exact = value(guess);
    smoothing_.set_width(width_);
    settings_.first_value = std::fmax(exact, value(guess));
    Outcome outcome;
    for (int failures = 0; width_ > narrowest; width_ *= narrowing) {
      smoothing_.set_width(width_);
      outcome = minimize_locally(task_, guess, settings_, progress_);
      const Vector smoothed = all_values(outcome.point.x);
      smoothing_.set_width(0);
      const bool in_band = all_values(outcome.point.x) != smoothed;
      if (outcome.status == Status::unbounded && falls_only_when_smoothed(outcome.point)) {
        outcome = {.method = outcome.method, .point = {guess}};
        outcome.end(Status::stalled);
        break;
      }
      if (keeps_to_path(outcome)) outcome.end(Status::converged);
      if (outcome.converged()) {
        if (!in_band && holds_unsmoothed(outcome)) return finish(std::move(outcome), false);
        if (advance(std::exchange(outcome, {}), guess)) return finish(std::move(last_), true);
        failures = 0;
        continue;
      }
      if (is_final(outcome, settings_, progress_) || !in_band || ++failures == most_failures) break;
      guess = outcome.point.x;
      before_.clear();
      moved_ = 0;
      if (outcome.status == Status::infeasible) width_ *= narrowing * narrowing;
    }
    // Rounding error ends the path sooner or later; by then the answer is usually at hand.
    if (near_limit_ && !progress_.stopped() && outcome.status != Status::unbounded)
      return finish(std::move(last_), true);
    if (outcome.point.x.empty()) {
      // The smoothed minima lead to a jump, and not to a minimum of the true function.
      outcome = {.method = last_.method, .point = std::move(last_.point)};
      outcome.end(Status::stalled);
    }
    return finish(std::move(outcome), false);
  }

 private:
  [[nodiscard]] double value(In x) const { return task_.objective.value(x); }

  // The objective and the constraints, one after the other.
  [[nodiscard]] Vector all_values(In x) const {
    Vector values(1 + task_.limits.size(), value(x));
    if (task_.constrained()) task_.constraints->values(x, Out(values).subspan(1));
    return values;
  }

  // A smoothed abs is never zero, so x*abs(y) falls without end even where y is held at 0.
  [[nodiscard]] bool falls_only_when_smoothed(const Point& point) const {
    constexpr double nearly_all = 0.9;
    const double decrease = settings_.first_value - point.value;
    return decrease > 0 && value(point.x) - point.value > nearly_all * decrease;
  }

  // Where one side of a kink has no slope, the minimum lies so near the edge of a narrow band that
  // the verdict sees a kink there. It stands if it goes on from the verified minima before it.
  [[nodiscard]] bool keeps_to_path(const Outcome& outcome) const {
    const Point& point = outcome.point;
    if (outcome.status != Status::stalled || before_.empty()) return false;
    Vector move(before_.size());
    subtract(point.x, before_, move);
    const double moved = norm(move);
    // Each move should be `narrowing` times the last, to within this factor.
    constexpr double leeway = 3;
    constexpr double unsmoothed_share = 1e-9;
    const bool steady = moved_ > 0 ? moved <= leeway * narrowing * moved_ : moved > 0;
    const double here = value(point.x);
    const bool at_edge = leeway * moved >= narrowing * moved_ &&
                         std::abs(here - point.value) <= unsmoothed_share * std::abs(point.value);
    if (!steady || (width_ > fair_width && !at_edge) || point.violation > feasibility_tolerance)
      return false;
    const double was = value(before_);
    return task_.constrained() || here <= was + rounding_in(was);
  }

  // A minimum at the very edge of a band is held by it, though its value does not show that.
  bool holds_unsmoothed(const Outcome& outcome) {
    Progress quiet;
    Settings settings = settings_;
    settings.max_iterations = 0;
    settings.method = task_.constrained() ? Method::newton : outcome.method;
    return confirm(task_, outcome.point.x, settings, quiet).converged();
  }

  // Notes a stage's minimum, and sets the guess for the next. Returns whether the limit has
  // settled.
  bool advance(Outcome outcome, Vector& guess) {
    const Point& point = outcome.point;
    if (width_ > fair_width) unique_ = outcome.undetermined.empty();
    const double exact = value(point.x);
    guess = point.x;
    double change = infinity;
    if (!before_.empty()) {
      Vector move(guess.size());
      subtract(point.x, before_, move);
      moved_ = norm(move);
      move_along(point.x, narrowing, move, guess);
      task_.box.clamp(guess);
      change = extrapolate(outcome, exact, move);
    }
    const double scale = std::abs(point.value) + std::abs(settings_.first_value);
    constexpr double settled_change = 1e-7;
    constexpr double narrow_width = 1e-6;
    constexpr double unsmoothed_share = 1e-10;
    near_limit_ =
        change <= settled_change ||
        (width_ < narrow_width && std::abs(exact - point.value) <= unsmoothed_share * scale);
    before_ = point.x;
    last_ = std::move(outcome);
    constexpr double share_of_tolerance = 1e-4;
    return change <= std::max(share_of_tolerance * settings_.tolerance, rounding_share);
  }

  // Sets `limit_`, and returns its relative change since the last stage. `exact` is the true
  // objective at this stage's minimum. Where that is not unique, only the value can settle.
  double extrapolate(const Outcome& outcome, double exact, In move) {
    constexpr double remaining = narrowing / (1 - narrowing);
    const Point before = std::exchange(limit_, {outcome.point.x});
    move_along(limit_.x, remaining, move, limit_.x);
    task_.box.clamp(limit_.x);
    const double found = limit_.value = value(limit_.x);
    if (before.x.empty()) return infinity;
    double change = 0;
    for (std::size_t i = 0; i < move.size(); ++i) {
      const double size = std::abs(limit_.x[i]) + std::abs(move[i]);
      if (size > 0) change = std::max(change, std::abs(limit_.x[i] - before.x[i]) / size);
    }
    if (!outcome.undetermined.empty() || width_ < noisy_width) {
      const double size = std::abs(found) + std::abs(exact - found) + tiny;
      change = std::min(change, std::abs(found - before.value) / size);
    }
    // A minimum can rest for some stages inside a wide band, but then its value is not predicted.
    const double smoothed = outcome.point.value;
    const double predicted = smoothed + remaining * (smoothed - last_.point.value);
    const double size = std::abs(found) + std::abs(smoothed) + tiny;
    constexpr double weight_of_value = 0.01;
    return std::max(change, weight_of_value * std::abs(found - predicted) / size);
  }

  Outcome finish(Outcome outcome, bool on_kink) {
    outcome.point = task_.point_at(std::move(outcome.point.x));
    if (!on_kink || limit_.x.empty()) return outcome;
    for (std::size_t i = 0; i < limit_.x.size(); ++i) {
      // What is left of an answer of zero is rounding error in the extrapolation.
      if (vast_growth * std::abs(limit_.x[i]) < std::abs(outcome.point.x[i])) limit_.x[i] = 0;
    }
    task_.box.clamp(limit_.x);
    Point limit = task_.point_at(limit_.x);
    const bool serves = task_.constrained()
                            ? limit.violation <= feasibility_tolerance && !std::isnan(limit.value)
                            : limit.value <= outcome.point.value + rounding_in(limit.value);
    if (serves) outcome.point = std::move(limit);
    if (unique_) outcome.undetermined.clear();
    outcome.message += " It lies on a kink.";
    if (outcome.point.value == -infinity) outcome.end(Status::unbounded);

    // Across a jump, the smoothed constraints are met where the true ones are not.
    Linearization constraints;
    constraints.update(task_, outcome.point.x);
    Vector lengths = magnitudes(outcome.point.x);
    for (double& length : lengths) length = std::max(length, 1.0);
    if (constraints.violation(task_.limits, lengths) > rough_feasibility)
      outcome.end(Status::stalled);
    return outcome;
  }

  const Task& task_;
  Smoothing& smoothing_;
  Settings settings_;
  Progress& progress_;
  double width_ = narrowing;
  Outcome last_;             // Of the last stage that converged.
  Vector before_;            // Its minimum, if it was the stage just gone.
  Point limit_;              // The predicted minimum at width 0.
  double moved_ = 0;         // Between the last two stages.
  bool near_limit_ = false;  // Whether `last_` will do, should the later stages fail.
  bool unique_ = true;       // As judged at a fair width.
};

// A method that was asked for runs on the true function for as long as it can. Switches are
// smoothed only as a last resort.
Outcome by_stages(const Task& task, Smoothing& smoothing, In start, const Settings& settings,
                  Progress& progress) {
  smoothing.set_width(0);
  Outcome best{.point = {Vector(start.begin(), start.end())}};
  task.box.clamp(best.point.x);
  const double floor = task.structure.floor;
  const double height = task.objective.value(best.point.x) - floor;
  const auto over = [&](Outcome outcome) {
    // At the least value that the formula can take, nothing more needs showing.
    const bool unfinished = outcome.status == Status::stalled ||
                            (outcome.status == Status::iteration_limit && !settings.max_iterations);
    if (unfinished && height < infinity && outcome.point.value - floor <= rounding_share * height &&
        outcome.point.violation <= feasibility_tolerance) {
      outcome.end(Status::converged);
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
    return Continuation(task, smoothing, settings, progress).follow(best.point.x);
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
  const double growth = size / std::max(norm(start), 1.0);
  if (growth <= vast_growth && !progress.has_drifted_to(point)) return false;
  Vector further = point.x;
  multiply(further, 4);
  Progress quiet;
  const Outcome other = by_stages(task, smoothing, further, settings, quiet);
  // So far out that the start is lost in rounding, only a return to the same point vouches for it.
  constexpr double growth_past_rounding = 1e14;
  if (growth > growth_past_rounding && point.value < 0)
    return !other.converged() || vast_growth * std::abs(norm(other.point.x) - size) > size;
  return norm(other.point.x) > 2 * size && other.point.violation <= feasibility_tolerance &&
         other.point.value < point.value - rounding_in(point.value);
}

}  // namespace

Outcome minimize_kinked(const Task& task, Smoothing& smoothing, In start, const Settings& settings,
                        Progress& progress) {
  Outcome outcome = by_stages(task, smoothing, start, settings, progress);
  if (settings.textbook()) return outcome;
  constexpr int most_restarts = 4;
  // It gives the scale of rounding, which a stage that began far out would overstate.
  constexpr double most_from_smoothing = 1e3;
  const double first_value =
      std::fmin(outcome.first_value, most_from_smoothing * magnitude(task.objective.value(start)));
  for (int round = 0; outcome.converged(); ++round) {
    Vector lower = lower_nearby(task, outcome.point, start, first_value);
    // Under constraints the path of smoothed minima can end on a ridge that still falls.
    if (lower.empty() && task.constrained() && start.size() <= most_sampled_variables)
      lower = lower_along_ridge(task, outcome.point, start, first_value);
    if (lower.empty()) break;
    if (round == most_restarts || settings.step) {
      outcome.end(Status::stalled);
    } else {
      outcome = by_stages(task, smoothing, lower, settings, progress);
    }
  }
  if (outcome.converged() && !settings.step &&
      lies_on_endless_ridge(task, smoothing, outcome.point, start, settings, progress)) {
    const bool plunged = outcome.point.value < -vast_growth * magnitude(first_value);
    outcome.end(plunged ? Status::unbounded : Status::flat, plunged ? "" : never_reached);
  }
  return outcome;
}

}  // namespace talweg::descent
