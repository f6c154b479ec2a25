// The loop around the Levenberg-Marquardt transition, for every kind of linear model.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "solve/squares/iterate.hpp"

namespace talweg::squares {

inline constexpr double initial_damping = 1e-3;

/// What a trial did, and what the next one promises.
struct Trial {
  bool accepted = false;
  /// The 2-norm of the step, and the fall in the cost. NaN at the start.
  double length = unknown;
  double decrease = unknown;
  double next_decrease = unknown;
  double damping = 0;
  std::span<const double> next_step;
};

/// A caller's own reason to end a descent.
class StopRule {
 public:
  virtual ~StopRule() = default;
  [[nodiscard]] virtual bool is_met(const Iterate& at, const Trial& trial) = 0;

  std::size_t max_trials = std::numeric_limits<std::size_t>::max();
};

/// Moves an iterate downhill. It makes no claim about where it ends.
class Descent {
 public:
  Descent(Iterate& at, const Settings& settings, StopRule* rule = nullptr);

  /// Runs from the iterate, with the parameters in `held` (which may be empty) kept still. Returns
  /// an LmOutcome, which is `settled` if the rule was met. It turns from a Gram matrix to a QR
  /// factor when conditioning calls for it.
  int run(Fold kind = Fold::gram, double damping = initial_damping,
          std::span<const char> held = {});

  [[nodiscard]] std::size_t iterations() const { return iterations_; }
  [[nodiscard]] std::span<const double> next_trial() const { return state_.trial; }
  /// Whether the run has shrunk the settings' displacement to almost nothing. Gauss-Newton steps
  /// grow along a direction that curves downward, so there is then none.
  [[nodiscard]] bool shows_convexity() const;
  /// After `settled`: takes the step that was too small to be worth an evaluation.
  void take_last_step();

  // The limits of kernel/lm.hpp.
  [[nodiscard]] double lower(int i) const {
    return is_held(i) ? at_.point[i] : at_.problem.lower[i];
  }
  [[nodiscard]] double upper(int i) const {
    return is_held(i) ? at_.point[i] : at_.problem.upper[i];
  }
  [[nodiscard]] double damped(int i) const {
    return (settings_.projecting || settings_.undamped_linear) && at_.problem.linear[i] != 0 ? 0
                                                                                             : 1;
  }

 private:
  [[nodiscard]] bool is_held(int i) const { return !held_.empty() && held_[i] != 0; }
  int iterate(Fold kind, double damping);
  double evaluate_trial(Fold kind);
  void take_secant_steps(Fold kind, double cost);
  void solve_linear_part();
  [[nodiscard]] bool starts_too_small() const;

  Iterate& at_;
  const Settings& settings_;
  StopRule* rule_;
  std::span<const char> held_;
  std::vector<double> memory_;
  LmState<double, std::span<double>> state_ = {};
  std::size_t iterations_ = 0;
  bool at_start_ = true;
  double first_decrease_ = 0;
};

/// The status of a run that has ended so, before any verdict.
[[nodiscard]] Status status_after(int outcome);

}  // namespace talweg::squares
