// Derivatives of opaque code that gives only its value, in as few calls as can be. They are less
// exact than those of differences.hpp, so the verdict trusts them only where the values agree.
#pragma once

#include <functional>

#include "linalg/dense.hpp"
#include "solve/task/box.hpp"

namespace talweg::descent {

/// Samples around a centre, one step to each side of each variable, or two to one side at a bound.
class Stencil {
 public:
  using Code = std::function<double(In)>;

  /// `typical` are the sizes of variables that are near zero, which it corrects as it learns them.
  /// `precision` is the relative error of the code's arithmetic. Both must outlive this.
  Stencil(Code code, const Box& box, Out typical, const double& precision);

  /// One call for each variable, and half the digits.
  void forward(In x, double value, Out gradient);

  /// Makes x the centre, in two calls for each variable.
  void surround(In x, double value);
  [[nodiscard]] bool centred_on(In x) const { return std::ranges::equal(x, centre_); }
  /// Whether x is so near the centre that the curvature there serves for it.
  [[nodiscard]] bool covers(In x) const;

  /// At a point that is covered: no call at the centre, and elsewhere one for each variable.
  void gradient(In x, double value, Out gradient);
  /// At the centre: one call for each pair of variables, the first time.
  [[nodiscard]] const Matrix& hessian();
  /// The slopes over the first step of each variable, at a point beside the centre.
  void chords(In x, Out slopes);

 private:
  struct Sample {
    double offset = 0;
    double change = unknown;
  };
  struct Arm {
    Sample near;
    double slope = 0;
    double curvature = 0;
    double length = 0;
  };

  Sample sample(std::size_t i, double offset, double value);
  Sample reach(std::size_t i, double share, double clear, double value);
  [[nodiscard]] double length(std::size_t i) const;

  Code code_;
  const Box& box_;
  const double& precision_;
  Out typical_;
  Vector x_;  // The point that samples are taken around.
  Vector centre_;
  double value_ = unknown;
  std::vector<Arm> arms_;
  Matrix hessian_;
};

}  // namespace talweg::descent
