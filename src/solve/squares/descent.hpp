// Running Levenberg-Marquardt on one dense problem.
#pragma once

#include <span>
#include <vector>

#include "solve/squares/site.hpp"

namespace talweg::squares {

/// Moves a site downhill. It makes no claim about where it ends.
class Descent {
 public:
  Descent(Site& site, const Settings& settings);

  /// Runs from the site's point, with the parameters in `held` (which may be empty) kept still, and
  /// returns an LmOutcome. It turns from a Gram matrix to a QR factor when conditioning calls for
  /// it.
  int run(Fold kind, double damping, std::span<const char> held);

  [[nodiscard]] std::size_t iterations() const { return iterations_; }
  /// After `settled`: takes the step that was too small to be worth an evaluation.
  void take_last_step();

  // The limits of kernel/lm.hpp.
  [[nodiscard]] double lower(int i) const {
    return is_held(i) ? site_.point[i] : site_.problem.lower[i];
  }
  [[nodiscard]] double upper(int i) const {
    return is_held(i) ? site_.point[i] : site_.problem.upper[i];
  }
  [[nodiscard]] double damped(int i) const {
    return settings_.projecting && site_.problem.linear[i] != 0 ? 0 : 1;
  }

 private:
  [[nodiscard]] bool is_held(int i) const { return !held_.empty() && held_[i] != 0; }
  int iterate(Fold kind, double damping);
  double evaluate_trial(Fold kind);
  void glide(Fold kind, double cost);
  void solve_linear_part();
  [[nodiscard]] bool starts_too_small() const;

  Site& site_;
  const Settings& settings_;
  std::span<const char> held_;
  std::vector<double> memory_;
  LmState<double, std::span<double>> state_ = {};
  std::size_t iterations_ = 0;
  bool at_start_ = true;
};

}  // namespace talweg::squares
