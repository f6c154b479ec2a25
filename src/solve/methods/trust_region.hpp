// The step rule that trusts a quadratic model within a radius, and moves the radius by how well the
// model foretold each step.
#pragma once

#include "solve/methods/stepper.hpp"

namespace talweg::descent {

class TrustRegion : public Stepper {
 public:
  explicit TrustRegion(const Task& task) : task_(task) {}

  bool advance(const Point& from, Point& to) final;
  void restart() override;

 protected:
  struct Proposal {
    /// The fall in the objective that the model foretells.
    double decrease = 0;
    /// The scaled length of the step.
    double length = 0;
  };

  /// Builds the model at a point and sets `scale_`. Returns the radius to begin with.
  virtual double model(const Point& at) = 0;
  /// Fills x with a point inside the radius and the bounds.
  virtual Proposal propose(const Point& at, double radius, Out x) = 0;

  /// The proposal `to` fell short. May move it on to a point that is as low as `target`.
  virtual bool recover(Point& /*to*/, double /*radius*/, double /*target*/) { return false; }

  /// The norm of the gradient in scaled variables, less the parts held by a bound.
  [[nodiscard]] double scaled_slope(const Point& point) const;

  const Task& task_;
  /// A step is measured as |scale * step|, in units of the root of the objective.
  Vector scale_;

 private:
  [[nodiscard]] bool levels_off(const Point& from, const Point& to, double decrease) const;

  double radius_ = 0;
  double first_value_ = unknown;
};

}  // namespace talweg::descent
