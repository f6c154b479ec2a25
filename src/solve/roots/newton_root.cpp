// Newton's method for equations. A step is shortened until it passes Deuflhard's natural
// monotonicity test, which no rescaling of the equations can change.
#include "solve/roots/newton_system.hpp"

namespace talweg::descent {
namespace {

// Fixed steps close in on a root only linearly, so they end a little before rounding does.
constexpr double least_fixed_step = 1e-13;
// An unknown beyond this has run away, and its square would soon overflow.
constexpr double runaway_size = 1e150;

class NewtonRoot {
 public:
  NewtonRoot(const RootTask& task, In start, const RootSettings& settings, Progress& progress)
      : task_(task),
        settings_(settings),
        progress_(progress),
        x_(start.begin(), start.end()),
        residuals_(task.equations.count()),
        system_(task.box, {.least_pivot = 1e-8, .rank_cutoff = 4 * epsilon, .small_column = 1e-4}) {
    for (Vector* each : {&reach_, &lengths_, &columns_, &step_, &next_, &next_step_})
      each->resize(x_.size());
  }

  RootOutcome run() {
    task_.box.clamp(x_);
    if (!linearize()) {
      return {Status::not_finite,
              "The equations are not finite at the start. Start where they are.",
              RootMethod::newton, x_, residuals_};
    }
    progress_.begin(x_, norm(residuals_), unknown);
    const std::size_t limit = settings_.max_iterations.value_or(settings_.step ? 100'000 : 1000);
    double moved = infinity;
    for (std::size_t iteration = 0;; ++iteration) {
      system_.solve(residuals_, step_);
      const In step = step_;
      // Small steps also lead away from a pole, but there they grow.
      const double settled = norm(step) <= moved ? moved : infinity;
      std::optional<RootOutcome> stop = stop_by_rule(x_, residuals_, settled, settings_, progress_);
      const bool arrived =
          relative_size(step, lengths_) <= epsilon || has_vanished() || is_rounding_error();
      if (stop && (stop->converged() || !arrived)) return *stop;
      if (arrived || iteration == limit) break;
      if (!(settings_.step ? try_step(*settings_.step) : find_safe_step())) break;
      subtract(next_, x_, x_);
      moved = norm(x_);
      std::swap(x_, next_);
      if (!linearize() || (largest(x_) > runaway_size && largest(residuals_) > 0))
        return diverged();
      progress_.advance(x_, norm(residuals_), unknown);
      if (settings_.step && relative_size(step, lengths_) <= least_fixed_step) break;
    }
    RootOutcome outcome = judge_root(task_, x_, reach_);
    if (!outcome.converged() && settings_.step && outcome.size() > best_.size()) return diverged();
    return outcome;
  }

 private:
  bool linearize() {
    const bool afresh = !keeps_jacobian();
    afresh ? task_.equations.jacobian(x_, residuals_, jacobian_) : residuals_.swap(next_residuals_);
    if (!all_finite(residuals_) || !all_finite(x_)) return false;
    if (norm(residuals_) < best_.size()) {
      best_.x = x_;
      best_.residuals = residuals_;
    }
    for (std::size_t i = 0; i < x_.size(); ++i) {
      lengths_[i] = std::abs(x_[i]);
      reach_[i] = std::max(reach_[i], lengths_[i]);
      if (afresh) columns_[i] = magnitude(reach_[i]);
    }
    if (afresh) system_.factor(jacobian_, columns_);
    return true;
  }

  // One that takes many calls or a large factor serves for as long as its steps shrink quickly
  // (the chord method). A limit on iterations is meant for Newton's own.
  [[nodiscard]] bool keeps_jacobian() const {
    constexpr double quick = 0.02;
    const bool costly = !task_.structure.exact_gradient || x_.size() > dense_variables;
    return costly && contraction_ < quick && !settings_.max_iterations;
  }

  // Among many unknowns, some step always moves by more than its last digit.
  [[nodiscard]] bool is_rounding_error() const {
    const auto within = [](double residual, double error) { return std::abs(residual) <= error; };
    return x_.size() > dense_variables &&
           std::ranges::equal(residuals_, rounding_errors(jacobian_, x_), within);
  }

  // Sets `next_`, and returns whether it is another point.
  bool try_step(double factor) {
    move_along(x_, factor, step_, next_);
    task_.box.clamp(next_);
    return next_ != x_;
  }

  // Sets `next_`, and returns false if no multiple of the step helps.
  bool find_safe_step() {
    constexpr int halvings = 8;  // Tenths follow, for steps that are out by many powers of ten.
    constexpr int most_cuts = 200;
    constexpr double shortest = 1e-10;
    const double size = relative_size(step_, columns_);
    next_residuals_.resize(residuals_.size());
    double factor = 1;
    for (int cuts = 0; cuts < most_cuts; ++cuts, factor *= cuts < halvings ? 0.5 : 0.1) {
      if (!try_step(factor) || (cuts > 0 && factor * size < shortest)) break;
      task_.equations.values(next_, next_residuals_);
      if (!all_finite(next_residuals_)) continue;
      system_.solve(next_residuals_, next_step_);
      contraction_ = relative_size(next_step_, columns_) / size;
      if (contraction_ < 1 - sufficient_decrease * factor) return true;
    }
    return false;
  }

  // A multiple root at zero is approached for ever, by a constant factor at each step.
  [[nodiscard]] bool has_vanished() const {
    if (relative_size(x_, reach_) > 1e-4 * epsilon) return false;
    Vector residuals(residuals_.size());
    Vector origin(x_.size());
    task_.box.clamp(origin);
    task_.equations.values(origin, residuals);
    return norm(residuals) == 0;
  }

  [[nodiscard]] RootOutcome diverged() const {
    RootOutcome outcome = best_;
    outcome.status = settings_.step ? Status::diverged : Status::no_root;
    outcome.message = settings_.step ? "Newton's steps lead away from any root. Start nearer, or "
                                       "give no step, so that they are safeguarded."
                                     : "The equations near zero only as the unknowns grow without "
                                       "end. Try another start, or give bounds.";
    return outcome;
  }

  const RootTask& task_;
  const RootSettings& settings_;
  Progress& progress_;
  Vector x_;
  Vector reach_;
  Vector lengths_;
  Vector residuals_;
  Jacobian jacobian_;
  Vector columns_;  // The lengths in which steps are measured.
  NewtonSystem system_;
  Vector step_;
  Vector next_;
  Vector next_residuals_;
  Vector next_step_;
  double contraction_ = 1;  // The length of `next_step_`, as a share of the step before it.
  RootOutcome best_;
};

}  // namespace

RootOutcome newton_root(const RootTask& task, In start, const RootSettings& settings,
                        Progress& progress) {
  return NewtonRoot(task, start, settings, progress).run();
}

}  // namespace talweg::descent
