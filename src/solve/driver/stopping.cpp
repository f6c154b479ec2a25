// Ending a run: by a textbook rule, or by asking for the verdict when the iterates seem to have
// settled.
#include <fmt/format.h>

#include <array>
#include <bit>

#include "solve/driver/driver.hpp"
#include "solve/driver/run.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

// A variable that has shrunk to zero keeps this share of its former size as its length.
constexpr double remembered_share = 1e-3;

// Far enough out, the rounding of x hides any slope from the verdict.
bool falls_outwards(const Task& task, const Point& point) {
  if (point.value >= 0 || norm(point.x) < 1e8) return false;
  Vector further(point.x.size());
  return std::ranges::all_of(std::array{1e-6, 1e-3, 1.0}, [&](double growth) {
    move_along(point.x, growth, point.x, further);
    task.box.clamp(further);
    return task.objective.value(further) < point.value * (1 + growth / 4) &&
           violation_at(task, further) == 0;
  });
}

}  // namespace

bool Run::ends_here(bool stuck) {
  if (settings_.textbook()) return ends_by_rule(stuck);
  if (hasty()) {
    if (ends_in_haste(stuck)) return true;
    if (hasty()) return false;
  }
  const bool hovering = settings_.step && stagnation_.since_fall() >= 128 &&
                        std::has_single_bit(stagnation_.since_fall());
  if (stuck || hovering || seems_settled()) return conclude(stuck);
  // Near a degenerate minimum at zero even Newton's steps crawl, and never seem settled.
  const bool lingering =
      helped() && iterations_ > 0 && iterations_ % 32 == 0 && reach_.size() <= dense_variables;
  if (!lingering) return false;
  Verdict verdict;
  return zero_is_minimum(false, verdict) && accept(std::move(verdict));
}

// Whether the run may end at a point that the method did not choose.
bool Run::helped() const {
  return !settings_.named || (!task_.structure.exact_gradient && !settings_.step);
}

const Point& Run::rival() const {
  return stepper_->rival() != nullptr ? *stepper_->rival() : previous_;
}

bool Run::seems_settled() const {
  if (!has_stepped_ || trigger_ < epsilon) return false;
  return flattening_ <= 1e-13 || moved_less_than(trigger_, remembered_share);
}

bool Run::moved_less_than(double share, double remembered) const {
  const Point& other = rival();
  for (std::size_t i = 0; i < reach_.size(); ++i) {
    const double length = std::max(std::abs(current_.x[i]), remembered * reach_[i]);
    if (std::abs(current_.x[i] - other.x[i]) > share * length) return false;
  }
  return true;
}

std::string Run::rule_met(bool stuck) const {
  if (current_.violation > feasibility_tolerance) return {};
  if (settings_.gtol && (has_stepped_ || !task_.constrained()) &&
      gradient_norm() <= *settings_.gtol) {
    return fmt::format("the norm of the gradient is within gtol = {:g}", *settings_.gtol);
  }
  if (!has_stepped_ && !stuck) return {};
  if (settings_.xtol) {
    Vector step(reach_.size());
    if (!stuck) subtract(current_.x, rival().x, step);
    if (norm(step) <= *settings_.xtol) {
      return fmt::format("the norm of the step is within xtol = {:g}", *settings_.xtol);
    }
  }
  if (settings_.ftol && (stuck || std::abs(current_.value - rival().value) <= *settings_.ftol)) {
    return fmt::format("the change in the objective is within ftol = {:g}", *settings_.ftol);
  }
  return {};
}

bool Run::ends_by_rule(bool stuck) {
  const std::string rule = rule_met(stuck);
  if (rule.empty() && !stuck) return false;
  if (hasty()) {
    // A quick gradient may meet gtol, or stop the steps, by its own error.
    take_care(stuck ? Care::close : Care::brief);
    if (uses_gradient_ && (stuck || rule_met(false).empty())) {
      task_.objective.care = Care::close;
      return false;
    }
  }
  Verdict verdict = verdict_on(current_, false);
  outcome_.hessian = std::move(verdict.hessian);
  outcome_.multipliers = verdict.multipliers;
  if (verdict.finding == Finding::flat || verdict.across_plateau) return settle(Status::flat);
  if (stuck && running_away()) return settle(Status::unbounded);
  if (!rule.empty()) return settle(Status::converged, "Stopped because " + rule + ".");
  if (task_.constrained() && verdict.finding == Finding::minimum && *settings_.gtol > 0) {
    return settle(Status::converged, "Stopped at a minimum, where gtol is met to rounding error.");
  }
  return settle(Status::stalled,
                fmt::format("No step lowers the objective, but the norm of the gradient, {:.3g}, "
                            "is above gtol. Raise gtol, or leave it out to use the default rule.",
                            gradient_norm()));
}

Verdict Run::verdict_on(const Point& point, bool exhausted, bool brief) {
  // The previous iterate is no longer needed, so its memory holds the lengths.
  Vector& lengths = previous_.x;
  lengths.resize(reach_.size());
  has_stepped_ = false;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    lengths[i] = magnitude(std::max(std::abs(point.x[i]), remembered_share * reach_[i]));
  }
  const Scrutiny scrutiny{lengths, first_value_, settings_.tolerance, exhausted, brief};
  if (uses_gradient_ || brief) return judge(task_, point, scrutiny);
  Point sloped = point;
  task_.evaluate(sloped);
  zero_if_not_finite(sloped.gradient);
  return judge(task_, sloped, scrutiny);
}

// No relative test can be met on the way to an answer of exactly zero. So variables that have all
// but vanished are set to zero, and that point is judged instead.
bool Run::zero_is_minimum(bool exhausted, Verdict& verdict) {
  const double share = std::max(settings_.tolerance, exhausted || helped() ? 1e-4 : 1e-12);
  Point zeroed;
  for (std::size_t i = 0; i < reach_.size(); ++i) {
    const double x = current_.x[i];
    if (x == 0 || std::abs(x) > share * reach_[i] || excess(0, task_.box[i]) != 0) continue;
    if (zeroed.x.empty()) zeroed.x = current_.x;
    zeroed.x[i] = 0;
  }
  if (zeroed.x.empty()) return false;
  // Without a gradient, values alone can vouch only for a single variable.
  if (!evaluate(zeroed) && (reach_.size() > 1 || !std::isfinite(zeroed.value))) return false;
  zero_if_not_finite(zeroed.gradient);
  if (!task_.constrained() && zeroed.value > current_.value + rounding_in(current_.value)) {
    return false;
  }
  Verdict other = verdict_on(zeroed, exhausted);
  if (other.finding != Finding::minimum) return false;
  verdict = std::move(other);
  if (helped()) current_ = std::move(zeroed);
  return true;
}

// Asks for the verdict and acts on it. Returns whether the run is over.
bool Run::conclude(bool stuck) {
  // Rough differences serve on the way, but would misplace the answer.
  if (!task_.structure.exact_gradient && task_.objective.care != Care::sharp) {
    take_care(Care::sharp);
    stuck = stuck && !uses_gradient_;
  }
  Verdict verdict = verdict_on(current_, stuck);
  if (verdict.finding != Finding::minimum && verdict.finding != Finding::flat &&
      verdict.finding != Finding::saddle) {
    zero_is_minimum(stuck, verdict);
  }
  if (verdict.finding == Finding::minimum) return accept(std::move(verdict));
  outcome_.multipliers = std::move(verdict.multipliers);
  if (stuck && running_away()) return settle(Status::unbounded);
  if (verdict.finding == Finding::flat || (verdict.across_plateau && settings_.named)) {
    return settle(falls_outwards(task_, current_) ? Status::unbounded : Status::flat);
  }
  const bool saddle = verdict.finding == Finding::saddle;
  if (!stuck && (!saddle || settings_.step)) {
    trigger_ /= 10;
    return false;
  }
  const bool may_follow = saddle ? !settings_.step : !settings_.named;
  if (may_follow && follow(std::move(verdict.lower))) {
    outcome_.left_saddle = outcome_.left_saddle || saddle;
    return false;
  }
  if (!settings_.step && current_.value < restart_value_ && ++restarts_ < 50) {
    restart_value_ = current_.value - rounding_in(current_.value);
    restart();
    return false;
  }
  return give_up(verdict.finding);
}

bool Run::accept(Verdict verdict) {
  outcome_.multipliers = std::move(verdict.multipliers);
  outcome_.hessian = std::move(verdict.hessian);
  // Within rounding of a pole, the ground rises on both sides too.
  if (steepening_.steady_decades() > 8 && running_away()) return settle(Status::unbounded);
  if (falls_outwards(task_, current_)) return settle(Status::unbounded);
  if (verdict.level && wandered()) return settle(Status::flat, never_reached);
  outcome_.undetermined = std::move(verdict.undetermined);
  return settle(Status::converged);
}

bool Run::follow(Vector lower) {
  if (lower.empty() || ++jumps_ > 50 || settings_.out_of_iterations(progress_)) return false;
  Point point{std::move(lower)};
  if (!evaluate(point) && point.value != -infinity) return false;
  current_ = std::move(point);
  restart();
  arrive();
  return true;
}

void Run::restart() {
  if (stepper_) stepper_->restart();
  stagnation_.forgive();
}

bool Run::give_up(Finding finding) {
  if (wandered()) return settle(Status::flat, never_reached);
  if (finding == Finding::saddle) {
    return settle(Status::stalled,
                  "The gradient vanishes here, but at a saddle or a maximum. Start a little to "
                  "one side, or use the default method, which steps off such points.");
  }
  if (finding == Finding::edge) {
    return settle(
        Status::stalled,
        "The objective keeps improving up to where it is undefined or overflows. State that "
        "edge as a bound or a constraint.");
  }
  if (finding == Finding::rough) {
    return settle(Status::stalled,
                  "The objective does not follow its gradient here: it has a kink or a jump, or "
                  "the gradient is wrong. Try the default method, or nelder-mead.");
  }
  return settle(Status::stalled);
}

// Fills in the outcome. Returns true, for the convenience of those who ask whether the run is
// over.
bool Run::settle(Status status, std::string message) {
  outcome_.status = status;
  outcome_.message = message.empty() ? advice(status) : std::move(message);
  const bool last_matters = status == Status::converged || status == Status::flat ||
                            (status == Status::iteration_limit && settings_.step);
  const bool use_best = !last_matters && !best_.x.empty() && better(best_, current_);
  outcome_.point = std::move(use_best ? best_ : current_);
  return true;
}

Outcome Run::finish(Status status, std::string message) {
  settle(status, std::move(message));
  return std::move(outcome_);
}

Outcome Run::finish_at_limit() {
  if (settings_.step && divergence_->likely()) return finish(Status::diverged);
  return finish(running_away() && !settings_.max_iterations ? Status::unbounded
                                                            : Status::iteration_limit);
}

}  // namespace talweg::descent
