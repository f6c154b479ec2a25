// The Hessian of a large problem, known only by its products with vectors.
#pragma once

#include "core/random.hpp"
#include "solve/task/task.hpp"

namespace talweg::descent {

/// The Hessian at one point, within the variables that no bound holds there.
class Curvature {
 public:
  static constexpr std::size_t most_products = 5000;

  /// `lengths` are the sizes of the variables.
  Curvature(const Task& task, const Point& at, In lengths);

  void times(In direction, Out product) const;

  /// Random numbers of about 1 in size, and zeros for held variables.
  void fill_randomly(Out direction);

  /// Whether the variables' curvatures lie so far apart that they need scaling.
  [[nodiscard]] bool uneven() const { return uneven_; }
  /// A positive estimate of the diagonal; all alike unless `uneven()`.
  [[nodiscard]] const Vector& diagonal() const { return diagonal_; }
  /// The variables, not held, that have neither slope nor curvature.
  [[nodiscard]] const Indices& idle() const { return idle_; }

  struct Limits {
    /// Stop when the residual has fallen by this factor, or after so many products.
    double reduction;
    std::size_t products;
    /// The step may not be longer than this, measured with the diagonal.
    double radius = infinity;
  };
  struct Solution {
    Vector step;
    /// Of the quadratic model.
    double decrease = 0;
    /// A direction without positive curvature, if one was met.
    Vector nonpositive;
    /// False if it ran out of products.
    bool finished = true;
  };
  /// Minimizes slope'p + p'Hp/2 by conjugate gradients (Steihaug, 1983). With a finite
  /// radius, a direction without positive curvature is followed to the edge.
  [[nodiscard]] Solution minimize(In slope, const Limits& limits) const;

  /// The length of a step, measured with the diagonal.
  [[nodiscard]] double length(In step) const { return std::sqrt(inner(step, step)); }

 private:
  Interval probe(In units, Out direction, Out product);
  [[nodiscard]] double inner(In a, In b) const;

  const Task& task_;
  const Point& at_;
  Random random_{1};
  Vector diagonal_;
  bool uneven_ = true;
  Indices idle_;
};

}  // namespace talweg::descent
