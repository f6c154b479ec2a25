// The one loop that runs every local method. A stepper makes the iterates; the driver shows them,
// applies the stopping rules, and asks for the verdict when they seem to have settled.
#include "solve/minimize/driver.hpp"

#include <fmt/core.h>

#include <bit>

#include "solve/minimize/linearization.hpp"
#include "solve/minimize/stepper.hpp"
#include "solve/minimize/verdict.hpp"
#include "solve/minimize/watch.hpp"

namespace talweg::descent {
namespace {

// A variable that has shrunk to zero keeps this share of its former size as its length.
constexpr double remembered_share = 1e-3;

std::size_t iteration_limit(const Task& task, const Settings& settings, std::size_t size) {
  if (settings.budget) return *settings.budget;
  if (task.constrained()) return 300 + 2 * size;
  if (settings.max_iterations) return *settings.max_iterations;
  const bool second_order = settings.method == Method::newton || settings.method == Method::lm;
  const bool dense_newton = second_order && size <= most_dense_variables;
  return dense_newton && !settings.step ? 2000 : 100'000;
}

class Run {
 public:
  Run(const Task& task, In start, const Settings& settings, Progress& progress)
      : task_(task),
        settings_(settings),
        progress_(progress),
        uses_gradient_(settings.method != Method::nelder_mead),
        limit_(iteration_limit(task, settings, start.size())),
        trigger_(settings.tolerance),
        reach_(start.size()) {
    current_.x.assign(start.begin(), start.end());
    outcome_.method = settings.method;
  }

  Outcome run(bool verdict_first) {
    if (!begin()) return finish(Status::not_finite);
    if (verdict_first && !settings_.textbook() && conclude(false)) return std::move(outcome_);
    stepper_ = make_stepper(task_, settings_, current_.x.size());
    previous_.x.resize(current_.x.size());
    previous_.gradient.resize(current_.gradient.size());
    bool stuck = false;
    while (true) {
      if (progress_.stopped()) return finish(Status::interrupted);
      if (ends_here(stuck)) return std::move(outcome_);
      if (iterations_ >= limit_ || settings_.out_of_iterations(progress_)) return finish_at_limit();
      stuck = !step();
      if (const std::optional<Status> status = hopeless())
        return finish(*status, *status == Status::flat ? never_reached : "");
    }
  }

 private:
  bool evaluate(Point& point) const {
    point.violation = violation_at(task_, point.x);
    if (uses_gradient_) return task_.evaluate(point) && point.violation < infinity;
    point.gradient.clear();
    point.value = task_.objective.value(point.x);
    return std::isfinite(point.value);
  }

  bool begin() {
    task_.box.clamp(current_.x);
    if (!evaluate(current_) && !(std::isfinite(current_.value) && sidestep())) return false;
    first_value_ = std::isnan(settings_.first_value) ? current_.value : settings_.first_value;
    outcome_.first_value = first_value_;
    divergence_.emplace(current_.value);
    lowest_value_ = current_.value;
    slope_ = task_.gradient_norm(current_);
    note_reach();
    if (settings_.step || task_.constrained()) best_ = current_;
    if (current_.violation <= 1e-6) progress_.milestones.note(norm(current_.x), current_.value);
    progress_.begin(current_.x, current_.value, progress_.watched() ? gradient_norm() : unknown);
    return true;
  }

  // The value is finite but the slope is not, as for sqrt(x) at 0: tries just beside the start.
  bool sidestep() {
    for (const double share : {1e-8, -1e-8, 1e-3, -1e-3}) {
      Point beside = current_;
      for (std::size_t i = 0; i < beside.x.size(); ++i) {
        beside.x[i] += share * magnitude(beside.x[i]) * (1 + 1 / static_cast<double>(i + 2));
      }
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

  void note_reach() {
    for (std::size_t i = 0; i < reach_.size(); ++i) {
      reach_[i] = std::max(reach_[i], std::abs(current_.x[i]));
    }
  }

  bool step() {
    if (!stepper_->advance(current_, previous_)) return false;
    std::swap(current_, previous_);
    has_stepped_ = true;
    arrive();
    if (settings_.step) {
      divergence_->note(current_.value);
      unmoved_ = current_.x == previous_.x ? unmoved_ + 1 : 0;
      return unmoved_ < 3 || settings_.textbook();
    }
    return !stepper_->descends() || !stagnant();
  }

  void arrive() {
    ++iterations_;
    const bool small = reach_.size() <= most_dense_variables;
    if (small || (iterations_ < 256 && std::countr_zero(iterations_) % 2 == 0 &&
                  std::has_single_bit(iterations_))) {
      note_reach();
    }
    if (!best_.x.empty() && better(current_, best_)) best_ = current_;
    if (current_.violation <= 1e-6 && (small || iterations_ % 4 == 0)) {
      const double size = norm(current_.x);
      outward_.note(size, current_.value);
      progress_.milestones.note(size, current_.value);
    }
    if (uses_gradient_ && small && !task_.constrained()) {
      const double before = std::exchange(slope_, task_.gradient_norm(current_));
      landed_ = slope_ <= 1e-13 * before && slope_ < before;
      steepening_.note(slope_, current_.value);
    }
    note_progress();
    if (std::isfinite(current_.value)) {
      progress_.advance(current_.x, current_.value,
                        progress_.watched() ? gradient_norm() : unknown);
    }
  }

  // Once the objective stops changing, a shrinking gradient is still progress.
  void note_progress() {
    if (current_.value < lowest_value_) {
      lowest_value_ = current_.value;
      least_slope_ = infinity;
      since_fall_ = since_progress_ = 0;
      return;
    }
    ++since_fall_;
    const double slope = task_.gradient_norm(current_);
    since_progress_ = slope < 0.9 * least_slope_ ? 0 : since_progress_ + 1;
    if (since_progress_ == 0) least_slope_ = slope;
  }

  [[nodiscard]] bool stagnant() const {
    if (!uses_gradient_) return since_fall_ > 100 + 20 * reach_.size();
    const bool quick = settings_.method == Method::newton || settings_.method == Method::lm;
    return since_progress_ > (quick ? 5U : 50U) || since_fall_ > (quick ? 100U : 1000U);
  }

  [[nodiscard]] std::optional<Status> hopeless() const {
    if (settings_.step && divergence_->certain() && current_.value != -infinity) {
      return Status::diverged;
    }
    const bool bottomless = current_.value < -1e290 && current_.violation <= 1e-6;
    const bool lasting = outward_.steady_decades() > 40 && outward_.size() > 1e40;
    if (bottomless || (lasting && running_away())) {
      return Status::unbounded;
    }
    if (outward_.tapering_decades() > 40) return Status::flat;
    return std::nullopt;
  }

  [[nodiscard]] bool running_away() const {
    const bool outward = outward_.steady_decades() > 8 && outward_.size() > 1e8;
    return task_.structure.floor == -infinity && (outward || steepening_.steady_decades() > 8);
  }

  [[nodiscard]] bool wandered() const {
    return progress_.milestones.wandered_to(norm(current_.x), current_.value);
  }

  bool ends_here(bool stuck) {
    if (settings_.textbook()) return ends_by_rule(stuck);
    const bool hovering = settings_.step && since_fall_ >= 128 && std::has_single_bit(since_fall_);
    if (stuck || hovering || seems_settled()) return conclude(stuck);
    // Near a degenerate minimum at zero even Newton's steps crawl, and never seem settled.
    const bool lingering = !settings_.named && iterations_ > 0 && iterations_ % 32 == 0 &&
                           reach_.size() <= dense_variables;
    Verdict verdict;
    if (!lingering || !zero_is_minimum(false, verdict)) return false;
    outcome_.multipliers = std::move(verdict.multipliers);
    return accept(std::move(verdict.undetermined));
  }

  [[nodiscard]] const Point& rival() const {
    return stepper_->rival() != nullptr ? *stepper_->rival() : previous_;
  }

  [[nodiscard]] bool seems_settled() const {
    if (!has_stepped_ || trigger_ < epsilon) return false;
    if (landed_) return true;
    const Point& other = rival();
    for (std::size_t i = 0; i < reach_.size(); ++i) {
      const double length = std::max(std::abs(current_.x[i]), remembered_share * reach_[i]);
      if (std::abs(current_.x[i] - other.x[i]) > trigger_ * length) return false;
    }
    return true;
  }

  [[nodiscard]] std::string rule_met(bool stuck) const {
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

  bool ends_by_rule(bool stuck) {
    const std::string rule = rule_met(stuck);
    if (rule.empty() && !stuck) return false;
    const Verdict verdict = verdict_on(current_, false);
    outcome_.multipliers = verdict.multipliers;
    if (verdict.finding == Finding::flat || verdict.across_plateau) return settle(Status::flat);
    if (stuck && running_away()) return settle(Status::unbounded);
    if (!rule.empty()) return settle(Status::converged, "Stopped because " + rule + ".");
    if (task_.constrained() && verdict.finding == Finding::minimum && *settings_.gtol > 0) {
      return settle(Status::converged,
                    "Stopped at a minimum, where gtol is met to rounding error.");
    }
    return settle(Status::stalled,
                  fmt::format("No step lowers the objective, but the norm of the gradient, {:.3g}, "
                              "is above gtol. Raise gtol, or leave it out to use the default rule.",
                              gradient_norm()));
  }

  Verdict verdict_on(const Point& point, bool exhausted) {
    // The previous iterate is no longer needed, so its memory holds the lengths.
    Vector& lengths = previous_.x;
    lengths.resize(reach_.size());
    has_stepped_ = false;
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      lengths[i] = magnitude(std::max(std::abs(point.x[i]), remembered_share * reach_[i]));
    }
    const Scrutiny scrutiny{lengths, first_value_, settings_.tolerance, exhausted};
    if (uses_gradient_) return judge(task_, point, scrutiny);
    Point sloped = point;
    task_.evaluate(sloped);
    zero_if_not_finite(sloped.gradient);
    return judge(task_, sloped, scrutiny);
  }

  // No relative test can be met on the way to an answer of exactly zero. So variables that have all
  // but vanished are set to zero, and that point is judged instead.
  bool zero_is_minimum(bool exhausted, Verdict& verdict) {
    const double share =
        std::max(settings_.tolerance, exhausted || !settings_.named ? 1e-4 : 1e-12);
    Point zeroed;
    for (std::size_t i = 0; i < reach_.size(); ++i) {
      const double x = current_.x[i];
      if (x == 0 || std::abs(x) > share * reach_[i] || excess(0, task_.box[i]) != 0) continue;
      if (zeroed.x.empty()) zeroed.x = current_.x;
      zeroed.x[i] = 0;
    }
    if (zeroed.x.empty()) return false;
    evaluate(zeroed);
    zero_if_not_finite(zeroed.gradient);
    if (!std::isfinite(zeroed.value)) return false;
    if (!task_.constrained() && zeroed.value > current_.value + rounding_in(current_.value)) {
      return false;
    }
    Verdict other = verdict_on(zeroed, exhausted);
    if (other.finding != Finding::minimum) return false;
    verdict = std::move(other);
    if (!settings_.named) current_ = std::move(zeroed);
    return true;
  }

  // Asks for the verdict and acts on it. Returns whether the run is over.
  bool conclude(bool stuck) {
    // Rough differences serve on the way, but would misplace the answer.
    if (!task_.structure.exact_gradient && !std::exchange(task_.objective.sharp, true) &&
        uses_gradient_) {
      task_.evaluate(current_);
      stuck = false;
      since_fall_ = since_progress_ = 0;
    }
    Verdict verdict = verdict_on(current_, stuck);
    if (verdict.finding != Finding::minimum && verdict.finding != Finding::flat &&
        verdict.finding != Finding::saddle) {
      zero_is_minimum(stuck, verdict);
    }
    outcome_.multipliers = std::move(verdict.multipliers);
    if (verdict.finding == Finding::minimum) return accept(std::move(verdict.undetermined));
    if (stuck && running_away()) return settle(Status::unbounded);
    if (verdict.finding == Finding::flat || (verdict.across_plateau && settings_.named)) {
      return settle(Status::flat);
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

  bool accept(Indices undetermined) {
    if (!undetermined.empty() && steepening_.steady_decades() > 8 && running_away())
      return settle(Status::unbounded);
    if (!undetermined.empty() && wandered()) return settle(Status::flat, never_reached);
    outcome_.undetermined = std::move(undetermined);
    return settle(Status::converged);
  }

  bool follow(Vector lower) {
    if (lower.empty() || ++jumps_ > 50 || settings_.out_of_iterations(progress_)) return false;
    Point point{std::move(lower)};
    if (!evaluate(point) && point.value != -infinity) return false;
    current_ = std::move(point);
    restart();
    arrive();
    return true;
  }

  void restart() {
    if (stepper_) stepper_->restart();
    since_fall_ = since_progress_ = 0;
  }

  bool give_up(Finding finding) {
    outcome_.rough = finding == Finding::rough;
    if (wandered()) return settle(Status::flat, never_reached);
    if (finding == Finding::saddle) {
      return settle(Status::stalled,
                    "The gradient vanishes here, but at a saddle or a maximum. Start a little to "
                    "one side, or use the default method, which steps off such points.");
    }
    if (finding == Finding::edge) {
      return settle(Status::stalled,
                    "The objective keeps improving up to where it is no longer defined. State that "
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
  bool settle(Status status, std::string message = {}) {
    outcome_.status = status;
    outcome_.message = message.empty() ? advice(status) : std::move(message);
    const bool last_matters = status == Status::converged || status == Status::flat ||
                              (status == Status::iteration_limit && settings_.step);
    const bool use_best = !last_matters && !best_.x.empty() && better(best_, current_);
    outcome_.point = std::move(use_best ? best_ : current_);
    return true;
  }

  Outcome finish(Status status, std::string message = {}) {
    settle(status, std::move(message));
    return std::move(outcome_);
  }

  Outcome finish_at_limit() {
    if (settings_.step && divergence_->likely()) return finish(Status::diverged);
    return finish(running_away() && !settings_.max_iterations ? Status::unbounded
                                                              : Status::iteration_limit);
  }

  const Task& task_;
  const Settings& settings_;
  Progress& progress_;
  bool uses_gradient_;
  std::size_t limit_;
  double trigger_;  // The relative step at which to ask for the verdict.
  Vector reach_;    // The largest size that each variable has had.
  std::unique_ptr<Stepper> stepper_;
  Point current_;
  Point previous_;
  Point best_;  // Kept only for methods that can go uphill.
  bool has_stepped_ = false;
  std::size_t iterations_ = 0;
  double first_value_ = unknown;

  double slope_ = unknown;
  bool landed_ = false;  // The last step all but removed the gradient.
  double lowest_value_ = infinity;
  double least_slope_ = infinity;
  std::size_t since_fall_ = 0;
  std::size_t since_progress_ = 0;
  int unmoved_ = 0;
  int jumps_ = 0;
  int restarts_ = 0;
  double restart_value_ = infinity;
  Runaway outward_;
  Runaway steepening_;
  std::optional<Divergence> divergence_;
  Outcome outcome_;
};

}  // namespace

Outcome descend(const Task& task, In start, const Settings& settings, Progress& progress) {
  return Run(task, start, settings, progress).run(false);
}

Outcome confirm(const Task& task, In answer, const Settings& settings, Progress& progress) {
  return Run(task, answer, settings, progress).run(true);
}

}  // namespace talweg::descent
