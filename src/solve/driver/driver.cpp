// The one loop that runs every local method. A stepper makes the iterates; the driver shows them,
// and ends the run by a textbook rule, or by asking for the verdict when they seem to have settled.
#include "solve/driver/driver.hpp"

#include <fmt/format.h>

#include <array>

#include "solve/driver/watch.hpp"
#include "solve/methods/stepper.hpp"
#include "solve/optimality/noisy.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

// A variable that has shrunk to zero keeps this share of its former size as its length.
constexpr double remembered_share = 1e-3;
// How often a run may be moved to a lower point that the verdict saw, and how often restarted.
constexpr int most_restarts = 50;

std::size_t iteration_limit(const Task& task, const Settings& settings, std::size_t size) {
  constexpr std::size_t for_sqp = 300;
  constexpr std::size_t for_newton = 2000;
  constexpr std::size_t for_others = 100'000;
  if (settings.budget) return *settings.budget;
  if (task.constrained()) return for_sqp + 2 * size;
  if (settings.max_iterations) return *settings.max_iterations;
  const bool second_order = traits_of(settings.method).rule == Rule::trust_region;
  return second_order && size <= most_dense_variables && !settings.step ? for_newton : for_others;
}

// Far enough out, the rounding of x hides any slope from the verdict.
bool decreases_outwards(const Task& task, const Point& point) {
  constexpr double far = 1e8;
  if (point.value >= 0 || norm(point.x) < far) return false;
  Vector further(point.x.size());
  return std::ranges::all_of(std::array{1e-6, 1e-3, 1.0}, [&](double growth) {
    move_along(point.x, growth, point.x, further);
    task.box.clamp(further);
    return task.objective.value(further) < point.value * (1 + growth / 4) &&
           violation_at(task, further) == 0;
  });
}

const char* why_stalled(Finding finding) {
  switch (finding) {
    case Finding::saddle:
      return "The gradient vanishes here, but at a saddle or a maximum. Start a little to one "
             "side, or use the default method, which steps off such points.";
    case Finding::edge:
      return "The objective keeps improving up to where it is undefined or overflows. State that "
             "edge as a bound or a constraint.";
    case Finding::nonsmooth:
      return "The objective does not follow its gradient here: it has a kink or a jump, or the "
             "gradient is wrong. Try the default method, or nelder-mead.";
    default:
      return "";
  }
}

// The methods named `ends...` return whether the run is over, and have then set the status.
class Run {
 public:
  Run(const Task& task, In start, const Settings& settings, Progress& progress)
      : task_(task),
        settings_(settings),
        traits_(traits_of(settings.method)),
        progress_(progress),
        trigger_(settings.tolerance),
        largest_(start.size()),
        current_{Vector(start.begin(), start.end())},
        outcome_{.method = settings.method} {}

  Outcome run(bool verdict_first) {
    if (!begin()) {
      ends(Status::not_finite);
    } else if (!verdict_first || settings_.textbook() || !ends_by_verdict(false)) {
      iterate();
    }
    const bool last_matters = outcome_.converged() || outcome_.status == Status::flat ||
                              (outcome_.status == Status::iteration_limit && settings_.step);
    const bool use_best = !last_matters && !best_.x.empty() && better(best_, current_);
    outcome_.point = std::move(use_best ? best_ : current_);
    return std::move(outcome_);
  }

 private:
  void iterate() {
    stepper_ = make_stepper(task_, settings_, largest_.size());
    previous_.x.resize(current_.x.size());
    previous_.gradient.resize(current_.gradient.size());
    const std::size_t limit = iteration_limit(task_, settings_, largest_.size());
    for (bool stuck = false; !ends_here(stuck) && !ends_at_limit(limit);) {
      stuck = !step();
      if (ends_without_minimum()) return;
    }
  }

  bool evaluate(Point& point) const {
    point.violation = violation_at(task_, point.x);
    if (traits_.uses_gradient()) return task_.evaluate(point) && point.violation < infinity;
    point.gradient.clear();
    point.value = task_.objective.value(point.x);
    return std::isfinite(point.value);
  }

  bool begin() {
    task_.box.clamp(current_.x);
    if (!evaluate(current_) && !(std::isfinite(current_.value) && perturb_start())) return false;
    outcome_.first_value =
        std::isnan(settings_.first_value) ? current_.value : settings_.first_value;
    watch_ = std::make_unique<Watch>(task_, current_, outcome_.first_value);
    note_sizes();
    if (settings_.step || task_.constrained()) best_ = current_;
    if (current_.violation <= rough_feasibility)
      progress_.note_size(norm(current_.x), current_.value);
    progress_.begin(current_.x, current_.value, progress_.watched() ? gradient_norm() : unknown);
    return true;
  }

  // The value is finite but the slope is not, as for sqrt(x) at 0: tries just beside the start.
  bool perturb_start() {
    for (const double share : {1e-8, -1e-8, 1e-3, -1e-3}) {
      Point beside = current_;
      for (std::size_t i = 0; i < beside.x.size(); ++i)
        beside.x[i] += share * magnitude(beside.x[i]) * (1 + 1 / static_cast<double>(i + 2));
      task_.box.clamp(beside.x);
      if (!evaluate(beside)) continue;
      current_ = std::move(beside);
      return true;
    }
    return false;
  }

  [[nodiscard]] double gradient_norm() const {
    const std::optional<double> own = stepper_ ? stepper_->stationarity() : std::nullopt;
    return own ? *own : task_.gradient_norm(current_);
  }

  void note_sizes() {
    for (std::size_t i = 0; i < largest_.size(); ++i)
      largest_[i] = std::max(largest_[i], std::abs(current_.x[i]));
  }

  // Returns false if the method is stuck.
  bool step() {
    if (!stepper_->advance(current_, previous_)) return false;
    std::swap(current_, previous_);
    has_stepped_ = true;
    record_iterate();
    if (!settings_.step)
      return !stepper_->descends() || !watch_->stagnates(traits_.rule, largest_.size());
    unmoved_ = current_.x == previous_.x ? unmoved_ + 1 : 0;
    return unmoved_ < 3 || settings_.textbook();
  }

  void record_iterate() {
    const std::size_t k = ++iterations_;
    if (largest_.size() <= most_dense_variables || k == 1 || k == 4 || k == 16 || k == 64)
      note_sizes();
    if (!best_.x.empty() && better(current_, best_)) best_ = current_;
    watch_->note(current_, progress_);
    if (!std::isfinite(current_.value)) return;
    progress_.advance(current_.x, current_.value, progress_.watched() ? gradient_norm() : unknown);
  }

  void restart() {
    if (stepper_) stepper_->restart();
    watch_->restart();
  }

  bool ends(Status status, std::string message = {}) {
    outcome_.end(status, std::move(message));
    return true;
  }

  bool ends_at_limit(std::size_t limit) {
    if (iterations_ < limit && !settings_.out_of_iterations(progress_)) return false;
    if (settings_.step && watch_->rises_for(3)) return ends(Status::diverged);
    const bool unbounded = watch_->seems_unbounded() && !settings_.max_iterations;
    return ends(unbounded ? Status::unbounded : Status::iteration_limit);
  }

  bool ends_without_minimum() {
    if (settings_.step && watch_->diverges()) return ends(Status::diverged);
    const bool overflows = current_.value < -1 / tiny && current_.violation <= rough_feasibility;
    return (overflows || watch_->is_unbounded()) && ends(Status::unbounded);
  }

  bool ends_here(bool stuck) {
    if (progress_.stopped()) return ends(Status::interrupted);
    if (settings_.textbook()) return ends_by_rule(stuck);
    stuck = stuck || gives_up();
    if (!is_noisy() && on_forward_differences() && ends_from_forward_differences(stuck))
      return true;
    if (stuck && finds_noise_late()) stuck = false;
    if (is_noisy()) return ends_in_noise(stuck);
    if (on_forward_differences()) return false;
    constexpr double vanished = 1e-13;
    const bool settled =
        has_stepped_ && trigger_ >= epsilon &&
        (watch_->contraction <= vanished || moved_less_than(trigger_, remembered_share));
    if (stuck || settled) return ends_by_verdict(stuck);
    // Near a degenerate minimum at zero even Newton's steps shrink slowly, and never seem settled.
    return may_be_moved() && iterations_ > 0 && iterations_ % 32 == 0 &&
           largest_.size() <= dense_variables && ends_at_zero(false);
  }

  [[nodiscard]] bool gives_up() const {
    return settings_.impatient && task_.has_stopped_gaining(largest_.size());
  }

  // Whether the run may end at a point that the method did not choose.
  [[nodiscard]] bool may_be_moved() const {
    return !settings_.named || (!task_.structure.exact_gradient && !settings_.step);
  }

  [[nodiscard]] const Point& reference() const {
    return stepper_->reference() != nullptr ? *stepper_->reference() : previous_;
  }

  [[nodiscard]] bool moved_less_than(double share, double remembered) const {
    const Point& other = reference();
    for (std::size_t i = 0; i < largest_.size(); ++i) {
      const double length = std::max(std::abs(current_.x[i]), remembered * largest_[i]);
      if (std::abs(current_.x[i] - other.x[i]) > share * length) return false;
    }
    return true;
  }

  // The textbook rule that is met, in words; empty if none is.
  [[nodiscard]] std::string rule_met(bool stuck) const {
    if (current_.violation > feasibility_tolerance) return {};
    if (settings_.gtol && (has_stepped_ || !task_.constrained()) &&
        gradient_norm() <= *settings_.gtol) {
      return fmt::format("the norm of the gradient is within gtol = {:g}", *settings_.gtol);
    }
    if (!has_stepped_ && !stuck) return {};
    if (settings_.xtol) {
      Vector step(largest_.size());
      if (!stuck) subtract(current_.x, reference().x, step);
      if (norm(step) <= *settings_.xtol)
        return fmt::format("the norm of the step is within xtol = {:g}", *settings_.xtol);
    }
    if (settings_.ftol &&
        (stuck || std::abs(current_.value - reference().value) <= *settings_.ftol))
      return fmt::format("the change in the objective is within ftol = {:g}", *settings_.ftol);
    return {};
  }

  bool ends_by_rule(bool stuck) {
    const std::string rule = rule_met(stuck);
    if (rule.empty() && !stuck) return false;
    if (!settings_.verified) return ends(Status::converged);
    if (on_forward_differences()) {
      // Such a gradient may meet gtol, or stop the steps, by its own error.
      set_care(stuck ? Care::close : Care::brief);
      if (traits_.uses_gradient() && (stuck || rule_met(false).empty())) {
        task_.objective.care = Care::close;
        return false;
      }
    }
    Verdict verdict = verdict_on(current_, Effort::usual);
    outcome_.hessian = std::move(verdict.hessian);
    outcome_.multipliers = std::move(verdict.multipliers);
    if (verdict.finding == Finding::flat || verdict.across_plateau) return ends(Status::flat);
    if (stuck && watch_->seems_unbounded()) return ends(Status::unbounded);
    if (!rule.empty()) return ends(Status::converged, "Stopped because " + rule + ".");
    if (task_.constrained() && verdict.finding == Finding::minimum && settings_.gtol > 0)
      return ends(Status::converged, "Stopped at a minimum, where gtol is met to rounding error.");
    return ends(Status::stalled,
                fmt::format("No step lowers the objective, but the norm of the gradient, {:.3g}, "
                            "is above gtol. Raise gtol, or leave it out to use the default rule.",
                            gradient_norm()));
  }

  Verdict verdict_on(const Point& point, Effort effort) {
    // The previous iterate is no longer needed, so its memory holds the lengths.
    Vector& lengths = previous_.x;
    lengths.resize(largest_.size());
    has_stepped_ = false;
    for (std::size_t i = 0; i < lengths.size(); ++i)
      lengths[i] = magnitude(std::max(std::abs(point.x[i]), remembered_share * largest_[i]));
    const VerdictSettings settings{lengths, outcome_.first_value, settings_.tolerance, effort};
    if (!point.gradient.empty()) return judge(task_, point, settings);
    Point sloped = point;
    task_.evaluate(sloped);
    zero_if_not_finite(sloped.gradient);
    return judge(task_, sloped, settings);
  }

  bool ends_by_verdict(bool stuck) {
    // Rough differences serve on the way, but would misplace the answer.
    if (!task_.structure.exact_gradient && task_.objective.care != Care::sharp) {
      set_care(Care::sharp);
      stuck = stuck && !traits_.uses_gradient();
    }
    Verdict verdict = verdict_on(current_, stuck ? Effort::thorough : Effort::usual);
    if (verdict.finding == Finding::minimum) return ends_at_minimum(std::move(verdict));
    const bool flat = verdict.finding == Finding::flat;
    const bool saddle = verdict.finding == Finding::saddle;
    if (!flat && !saddle && ends_at_zero(stuck)) return true;
    outcome_.multipliers = std::move(verdict.multipliers);
    if (stuck && watch_->seems_unbounded()) return ends(Status::unbounded);
    if (flat || (verdict.across_plateau && settings_.named))
      return ends(decreases_outwards(task_, current_) ? Status::unbounded : Status::flat);
    if (!stuck && (!saddle || settings_.step)) {
      trigger_ /= 10;
      return false;
    }
    if ((saddle ? !settings_.step : !settings_.named && !gives_up()) &&
        move_to(std::move(verdict.lower))) {
      outcome_.left_saddle = outcome_.left_saddle || saddle;
      return false;
    }
    if (!settings_.step && !gives_up() && current_.value < restart_value_ &&
        ++restarts_ < most_restarts) {
      restart_value_ = current_.value - rounding_in(current_.value);
      restart();
      return false;
    }
    if (progress_.has_drifted_to(current_)) return ends(Status::flat, never_reached);
    return ends(Status::stalled, why_stalled(verdict.finding));
  }

  bool move_to(Vector lower) {
    if (lower.empty() || ++moves_ > most_restarts || settings_.out_of_iterations(progress_))
      return false;
    Point point{std::move(lower)};
    if (!evaluate(point) && point.value != -infinity) return false;
    current_ = std::move(point);
    restart();
    record_iterate();
    return true;
  }

  bool ends_at_minimum(Verdict verdict) {
    outcome_.multipliers = std::move(verdict.multipliers);
    outcome_.hessian = std::move(verdict.hessian);
    // Within rounding of a pole, the objective rises on both sides too.
    if (watch_->nears_pole() || decreases_outwards(task_, current_)) return ends(Status::unbounded);
    if (verdict.level && progress_.has_drifted_to(current_))
      return ends(Status::flat, never_reached);
    outcome_.undetermined = std::move(verdict.undetermined);
    return ends(Status::converged);
  }

  // No relative test can be met on the way to an answer of exactly zero. So variables that have all
  // but vanished are set to zero, and that point is judged instead.
  bool ends_at_zero(bool stuck) {
    constexpr double slight = 1e-4;  // As shares of the largest size that a variable has had.
    constexpr double negligible = 1e-12;
    const double share =
        std::max(settings_.tolerance, stuck || may_be_moved() ? slight : negligible);
    Point zeroed{current_.x};
    for (std::size_t i = 0; i < largest_.size(); ++i) {
      if (std::abs(zeroed.x[i]) <= share * largest_[i] && excess(0, task_.box[i]) == 0)
        zeroed.x[i] = 0;
    }
    if (zeroed.x == current_.x) return false;
    // Without a gradient, values alone can vouch only for a single variable.
    if (!evaluate(zeroed) && (largest_.size() > 1 || !std::isfinite(zeroed.value))) return false;
    zero_if_not_finite(zeroed.gradient);
    if (!task_.constrained() && zeroed.value > current_.value + rounding_in(current_.value))
      return false;
    Verdict verdict = verdict_on(zeroed, stuck ? Effort::thorough : Effort::usual);
    if (verdict.finding != Finding::minimum) return false;
    if (may_be_moved()) current_ = std::move(zeroed);
    return ends_at_minimum(std::move(verdict));
  }

  [[nodiscard]] bool is_noisy() const { return task_.objective.noise > 0; }

  // The verdict allows for rounding error, and must not take noise for that.
  bool finds_noise_late() {
    const Structure& structure = task_.structure;
    if (is_noisy() || structure.exact_gradient || structure.piecewise || task_.constrained())
      return false;
    if (!finds_low_precision(task_, current_.x, magnitudes(current_.x))) return false;
    restart();
    return true;
  }

  // Only a method that sees through the noise goes on, and it is judged once it has stopped
  // gaining.
  bool ends_in_noise(bool stuck) {
    if (traits_.rule != Rule::interpolation || task_.constrained()) {
      outcome_.too_noisy = true;
      return ends(Status::stalled,
                  fmt::format("The objective has noise of about {:.1g}, which differences cannot "
                              "see through.",
                              task_.objective.noise));
    }
    if (!stuck || stepper_->axes() == nullptr) return false;
    Verdict verdict = judge_in_noise(task_, current_, *stepper_->axes());
    if (move_to(std::move(verdict.lower))) return false;
    if (verdict.finding == Finding::flat) return ends(Status::flat);
    if (verdict.finding != Finding::minimum)
      return ends(Status::stalled, why_stalled(verdict.finding));
    outcome_.undetermined = std::move(verdict.undetermined);
    return ends(Status::converged, as_good_as_noise_allows(task_.objective.noise));
  }

  [[nodiscard]] bool on_forward_differences() const { return task_.objective.care == Care::quick; }

  void set_care(Care care) {
    task_.objective.care = care;
    if (!traits_.uses_gradient()) return;
    task_.evaluate(current_);
    watch_->restart();
  }

  // Where a gradient costs a call for each variable, the method runs on forward differences until
  // it is near. The Hessian that the verdict needs in any case then gives the last digits. `stuck`
  // is cleared if better differences may help.
  bool ends_from_forward_differences(bool& stuck) {
    constexpr int most_attempts = 3;
    // Above this, products with the Hessian cost fewer calls than its entries.
    constexpr std::size_t most_variables = 150;
    const double nearness = (task_.constrained() ? 3e-3 : 1e-3) * std::pow(0.03, attempts_);
    const bool near = has_stepped_ && traits_.rule != Rule::interpolation &&
                      current_.violation <= 10 * rough_feasibility &&
                      moved_less_than(nearness / watch_->contraction, 1.0 / 16);
    if (!stuck && !near) return false;
    if (largest_.size() <= most_variables && ends_by_newton_steps()) return true;
    has_stepped_ = false;
    task_.objective.care = Care::quick;
    if (finds_low_precision(task_, current_.x, magnitudes(current_.x))) {
      if (!is_noisy()) set_care(Care::quick);
      restart();
      stuck = false;
    } else if (stuck || ++attempts_ == most_attempts) {
      set_care(Care::close);
      stuck = stuck && !traits_.uses_gradient();
    }
    return false;
  }

  bool ends_by_newton_steps() {
    const int most_steps = settings_.out_of_iterations(progress_) ? 0 : 6;
    task_.objective.care = Care::brief;
    Point point = current_;
    double before = infinity;
    for (int steps = 0; task_.evaluate(point); ++steps) {
      Verdict verdict = verdict_on(point, Effort::brief);
      const bool found = verdict.finding == Finding::minimum;
      // Near a degenerate minimum Newton's steps shrink slowly, and each needs a new Hessian.
      constexpr double quick = 0.05;
      const bool quadratic = verdict.decrease < quick * std::exchange(before, verdict.decrease);
      if (!found && quadratic && steps < most_steps && !verdict.lower.empty()) {
        point.x = std::move(verdict.lower);
        continue;
      }
      // A simplex, and SQP, cannot go on from a point that they did not choose.
      if (found || (traits_.uses_gradient() && !task_.constrained())) {
        point.violation = verdict.violation;
        current_ = std::move(point);
        if (steps > 0) record_iterate();
      }
      return found && ends_at_minimum(std::move(verdict));
    }
    return false;
  }

  const Task& task_;
  const Settings& settings_;
  const MethodTraits& traits_;
  Progress& progress_;
  double trigger_;  // The relative step at which to ask for the verdict.
  Vector largest_;  // The largest size that each variable has had.
  std::unique_ptr<Stepper> stepper_;
  std::unique_ptr<Watch> watch_;
  Point current_;
  Point previous_;
  Point best_;                // Kept only for methods that can go uphill.
  bool has_stepped_ = false;  // Since the last verdict.
  std::size_t iterations_ = 0;
  int attempts_ = 0;  // To end by Newton steps.
  int unmoved_ = 0;
  int moves_ = 0;
  int restarts_ = 0;
  double restart_value_ = infinity;
  Outcome outcome_;
};

}  // namespace

Outcome descend(const Task& task, In start, const Settings& settings, Progress& progress) {
  assert(settings.method != Method::automatic);
  return Run(task, start, settings, progress).run(false);
}

Outcome confirm(const Task& task, In answer, const Settings& settings, Progress& progress) {
  return Run(task, answer, settings, progress).run(true);
}

}  // namespace talweg::descent
