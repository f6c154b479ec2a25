// Derivatives of opaque code, estimated by differences that never leave the bounds.
#pragma once

#include <functional>

#include "linalg/dense.hpp"
#include "solve/task/box.hpp"

namespace talweg::descent {

class Differences {
 public:
  /// Fills its second argument with the function's values at its first.
  using Code = std::function<void(In, Out)>;

  /// The sizes of `start` are taken as a hint of the variables' units.
  Differences(Box box, In start);

  /// Fills one row of derivatives for each of `values`, which are those of `code` at x. `noise` is
  /// the relative error in them: epsilon, or more if they are themselves differences.
  /// If `sharp`, a second step removes the leading error.
  void jacobian(const Code& code, In x, In values, Out jacobian, double noise = epsilon,
                bool sharp = false) const;

  /// The derivative of `code` along a direction, by one forward difference.
  void along(const Code& code, In x, In values, In direction, Out derivative,
             double noise = epsilon) const;

  /// The relative error of what `jacobian` gives for values of that precision.
  [[nodiscard]] static double error(double precision) { return 3 * std::pow(precision, 2.0 / 3); }

  [[nodiscard]] const Box& box() const { return box_; }
  /// The length that each variable keeps as it nears zero.
  [[nodiscard]] Out typical() { return typical_; }

 private:
  struct Work;
  [[nodiscard]] double length(In x, std::size_t i) const;
  bool differentiate(const Code& code, std::size_t i, double step, Work& work) const;

  Box box_;
  Vector typical_;
};

}  // namespace talweg::descent
