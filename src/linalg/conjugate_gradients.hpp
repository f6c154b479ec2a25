// Preconditioned conjugate gradients (Nocedal and Wright, algorithm 5.3), a step at a time. The
// caller forms the products and decides when to stop:
//
//   ConjugateGradients solver(b);
//   while (solver.left() > goal) {
//     times(solver.direction, solver.product);
//     if (!(solver.curvature() > 0)) break;
//     solver.advance();
//   }
#pragma once

#include <functional>
#include <utility>

#include "linalg/vectors.hpp"

namespace talweg::linalg {

class ConjugateGradients {
 public:
  /// Writes an approximation to inverse(A) times its first argument.
  using Preconditioner = std::function<void(In, Out)>;

  /// For A x = b, from x = 0.
  explicit ConjugateGradients(Vector b, Preconditioner precondition = {})
      : solution(b.size()),
        residual(std::move(b)),
        direction(residual.size()),
        product(residual.size()),
        precondition_(std::move(precondition)) {
    turn();
  }

  /// The residual's squared norm, in the preconditioner's metric.
  [[nodiscard]] double left() const { return left_; }
  /// Of A along `direction`, once `product` holds A times it.
  [[nodiscard]] double curvature() const { return dot(direction, product); }

  /// Moves to the minimum along `direction`, and chooses the next. Returns the multiple taken.
  double advance() {
    const double length = left_ / curvature();
    move_along(solution, length, direction, solution);
    move_along(residual, -length, product, residual);
    turn();
    return length;
  }

  Vector solution;
  /// b - A x
  Vector residual;
  Vector direction;
  Vector product;

 private:
  void turn() {
    if (precondition_) precondition_(residual, product);
    const In preconditioned = precondition_ ? product : residual;
    const double before = std::exchange(left_, dot(residual, preconditioned));
    move_along(preconditioned, before > 0 ? left_ / before : 0, direction, direction);
  }

  Preconditioner precondition_;
  double left_ = 0;
};

}  // namespace talweg::linalg
