// Newton's method for equations. A step is shortened until it passes Deuflhard's natural
// monotonicity test, which no rescaling of the equations can change.
#include "solve/roots/roots.hpp"

namespace talweg::descent {
namespace {

class NewtonRoot {
 public:
  NewtonRoot(const RootTask& task, In start, const RootSettings& settings, Progress& progress)
      : task_(task),
        settings_(settings),
        progress_(progress),
        x_(start.begin(), start.end()),
        reach_(x_.size()),
        lengths_(x_.size()),
        residuals_(task.equations.count()),
        jacobian_(residuals_.size(), x_.size()) {}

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
      const Vector step = correction(residuals_);
      // Small steps also lead away from a pole, but there they grow.
      const double settled = norm(step) <= moved ? moved : infinity;
      std::optional<RootOutcome> stop = stop_by_rule(x_, residuals_, settled, settings_, progress_);
      const bool arrived = relative_size(step, lengths_) <= epsilon || has_vanished();
      if (stop && (stop->converged() || !arrived)) return *stop;
      if (arrived || iteration == limit) break;
      Vector next = settings_.step ? moved_by(*settings_.step, step) : safeguarded(step);
      if (next.empty() || next == x_) break;
      subtract(next, x_, x_);
      moved = norm(x_);
      x_ = std::move(next);
      if (!linearize() || (largest(x_) > 1e150 && largest(residuals_) > 0)) return diverged();
      progress_.advance(x_, norm(residuals_), unknown);
      if (settings_.step && relative_size(step, lengths_) <= 1e-13) break;
    }
    const RootOutcome outcome = judge_root(task_, x_, reach_);
    return !outcome.converged() && settings_.step && outcome.size() > best_.size() ? diverged()
                                                                                   : outcome;
  }

 private:
  bool linearize() {
    task_.equations.jacobian(x_, residuals_, jacobian_.values);
    if (!all_finite(residuals_) || !all_finite(x_)) return false;
    if (norm(residuals_) < best_.size()) best_ = {.x = x_, .residuals = residuals_};
    zero_if_not_finite(jacobian_.values);
    // Columns and rows are brought to like sizes, so that rank is judged fairly.
    for (std::size_t i = 0; i < x_.size(); ++i) {
      reach_[i] = std::max(reach_[i], std::abs(x_[i]));
      lengths_[i] = std::abs(x_[i]);
    }
    rows_.assign(residuals_.size(), 1);
    columns_.resize(x_.size());
    std::ranges::transform(reach_, columns_.begin(), magnitude);
    for (std::size_t j = 0; j < residuals_.size(); ++j) {
      for (std::size_t i = 0; i < x_.size(); ++i) {
        jacobian_(j, i) *= task_.box.fixes(i) ? 0 : columns_[i];
      }
    }
    for (int sweep = 0; sweep < 2; ++sweep) equilibrate();
    inverse_ = row_space_of(jacobian_, 4 * epsilon).inverse;
    return true;
  }

  void equilibrate() {
    Vector most(x_.size());
    for (std::size_t j = 0; j < rows_.size(); ++j) {
      const double unit = largest(jacobian_[j]) > 1e-300 ? largest(jacobian_[j]) : 1;
      multiply(jacobian_[j], 1 / unit);
      rows_[j] /= unit;
      for (std::size_t i = 0; i < most.size(); ++i) {
        most[i] = std::max(most[i], std::abs(jacobian_(j, i)));
      }
    }
    for (std::size_t i = 0; i < most.size(); ++i) {
      if (most[i] < 1e-300 || most[i] > 1e-4) continue;
      columns_[i] /= most[i];
      for (std::size_t j = 0; j < rows_.size(); ++j) jacobian_(j, i) /= most[i];
    }
  }

  // -inverse(J) residuals, with the Jacobian of the current point.
  [[nodiscard]] Vector correction(Vector residuals) const {
    for (std::size_t j = 0; j < residuals.size(); ++j) residuals[j] *= -rows_[j];
    Vector step(x_.size());
    inverse_.add_rows(residuals, step);
    for (std::size_t i = 0; i < step.size(); ++i) step[i] *= columns_[i];
    return step;
  }

  [[nodiscard]] Vector moved_by(double factor, In step) const {
    Vector x(x_.size());
    move_along(x_, factor, step, x);
    task_.box.clamp(x);
    return x;
  }

  // Empty if no multiple of the step helps.
  [[nodiscard]] Vector safeguarded(In step) const {
    const double size = relative_size(step, columns_);
    Vector residuals(residuals_.size());
    double factor = 1;
    for (int cuts = 0; cuts < 200; ++cuts, factor *= cuts < 8 ? 0.5 : 0.1) {
      Vector x = moved_by(factor, step);
      if (x == x_ || (cuts > 0 && factor * size < 1e-10)) break;
      task_.equations.values(x, residuals);
      if (!all_finite(residuals)) continue;
      if (relative_size(correction(residuals), columns_) < (1 - 1e-4 * factor) * size) return x;
    }
    return {};
  }

  // A multiple root at zero is approached for ever, by a constant factor at each step.
  [[nodiscard]] bool has_vanished() const {
    if (relative_size(x_, reach_) > 1e-20) return false;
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
  Matrix jacobian_;  // With its rows multiplied by `rows_`, and its columns by `columns_`.
  Vector rows_;
  Vector columns_;
  Matrix inverse_;
  RootOutcome best_;
};

}  // namespace

RootOutcome newton_root(const RootTask& task, In start, const RootSettings& settings,
                        Progress& progress) {
  return NewtonRoot(task, start, settings, progress).run();
}

}  // namespace talweg::descent
