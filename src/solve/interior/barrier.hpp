// An iterate of the primal-dual interior-point method, and its Newton step. Equation numbers are
// those of Wächter and Biegler (2006). Each constraint has a slack s, which bears its limits:
//
//   minimize f(x) - mu * sum(log(gap)) subject to c(x) - s = 0
//
// where a gap is the distance from x or s to a bound.
#pragma once

#include "solve/task/kkt.hpp"

namespace talweg::descent {

class Barrier {
 public:
  /// What a point is judged by.
  struct Merit {
    /// The sum of |c - s|.
    double violation = unknown;
    double objective = unknown;
  };
  /// Its `primal` holds x and then s.
  struct Step {
    Vector primal;
    Vector multipliers;
  };

  /// Begins at x, moved inside its bounds by the share `push`.
  Barrier(Kkt& kkt, In x, double mu, double push);

  /// Turns to the objective `weight` / 2 * |c - s|², with no constraints.
  void seek_feasibility(double weight);
  /// Takes the point of another; and chooses multipliers for it afresh.
  void move_to(const Barrier& other);
  void reset_multipliers();
  /// Brings the Kkt to the iterate. Returns whether the functions are finite there.
  bool linearize();

  /// How far the iterate is from solving the barrier problem (5).
  [[nodiscard]] double error() const;
  void set_mu(double mu);
  [[nodiscard]] double mu() const { return mu_; }
  [[nodiscard]] In x() const { return In(point_).first(variables_); }
  [[nodiscard]] In multipliers() const { return multipliers_; }
  [[nodiscard]] In residuals() const { return residuals_; }
  /// The largest residual, less the rounding error of its terms.
  [[nodiscard]] double infeasibility() const { return infeasibility_; }
  [[nodiscard]] double stationarity() const { return stationarity_; }
  [[nodiscard]] Merit merit() const { return merit_of(point_, kkt_->value, residuals_); }
  /// For each row, the limit that it seems to be closing in on, or NaN.
  [[nodiscard]] Vector active_limits() const;

  /// Factors the KKT matrix with at least `damping` added to the Hessian, and more if its inertia
  /// is wrong. Then finds the Newton step.
  bool find_step(double damping, Step& step);
  /// With the same factor, the step that would remove other residuals.
  bool solve(In residuals, Step& step);
  /// Of the merit's objective.
  [[nodiscard]] double slope_along(const Step& step) const;
  /// The share of the step that keeps clear of the bounds (15).
  [[nodiscard]] double longest(const Step& step) const;
  /// Evaluates a share of the step, and sets `trial_residuals`.
  Merit try_step(const Step& step, double share);
  /// Moves to that trial, unless its derivatives are not finite.
  bool accept(const Step& step, double share);

  Vector trial_residuals;

 private:
  struct Bound {
    std::size_t row;
    /// 1 for a lower bound, and -1 for an upper one.
    double sign;
    double limit;
    /// The distance by which `limit` has been moved outwards, over `relaxation()`.
    double reach;
    bool alone;
    double multiplier = 1;
    /// The gap over the multiplier, when mu last fell.
    double former_ratio = 1;

    [[nodiscard]] double gap(In point) const { return sign * (point[row] - limit); }
  };

  void add_bounds(std::size_t row, double push);
  void estimate_multipliers();
  [[nodiscard]] Merit merit_of(In point, double objective, In residuals) const;
  /// Constraints that leave no interior between them would send their multipliers to infinity. So
  /// their limits are widened by this share.
  [[nodiscard]] double relaxation() const { return std::min(1e-8, 1e-2 * mu_); }
  [[nodiscard]] double kept_share() const { return std::max(0.99, 1 - mu_); }
  Kkt::Factor factor(double shift, double stabilization);

  Kkt* kkt_;
  std::size_t variables_;
  double mu_;
  double weight_ = 0;  // Of the violation, while seeking feasibility.
  Vector point_;
  Vector multipliers_;
  std::vector<Bound> bounds_;
  bool has_moved_ = false;  // Since mu last fell.

  Vector residuals_;
  /// Of the Lagrangian, without the bounds' terms.
  Vector gradient_;
  double infeasibility_ = 0;
  double stationarity_ = 0;
  double relative_stationarity_ = 0;
  /// The slope and the primal-dual curvature of the logarithms.
  Vector barrier_slopes_;
  Vector barrier_curvatures_;
  Vector diagonal_;
  double shift_ = 0;
  double stabilization_ = 0;
  double last_shift_ = 0;   // The last that was not zero.
  int singular_steps_ = 0;  // In a row.
  Vector trial_;
};

}  // namespace talweg::descent
