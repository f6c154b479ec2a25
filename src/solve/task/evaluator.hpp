// All that a solver sees of a function: its values and derivatives at points of its choosing.
#pragma once

#include <cstddef>

#include "linalg/dense.hpp"
#include "linalg/jacobian.hpp"
#include "solve/task/meter.hpp"

namespace talweg::descent {

using namespace linalg;

struct Counts {
  std::size_t values = 0;  ///< With or without the gradient.
  std::size_t gradients = 0;
  std::size_t hessians = 0;
  /// For code that gives only values: how many there have been since the last appreciable gain.
  std::size_t idle = 0;
};

/// How many calls go into derivatives that come from differences.
enum class Care {
  quick,  ///< Forward differences, which serve on the way.
  brief,  ///< Central ones, whose curvature is then reused at points close by.
  close,  ///< Central ones, and a Hessian from their differences.
  sharp,  ///< The same, with a gradient of fourth order.
};

/// Where the function is not defined, it returns NaN.
class Evaluator {
 public:
  virtual ~Evaluator() = default;

  virtual double value(In x) = 0;
  /// Returns the value too.
  virtual double gradient(In x, Out gradient) = 0;
  /// `hessian` arrives as n by n zeros.
  virtual void hessian(In x, Matrix& hessian) = 0;
  /// The `entries` of the Hessian's lower triangle, in order of row and then of column, and always
  /// in the same places. Returns false if those are not known, or are too many.
  virtual bool sparse_hessian(In /*x*/, Jacobian& /*lower*/) { return false; }
  /// For a sum of squares, the Hessian without the residuals' own curvature.
  virtual void gauss_newton(In x, Matrix& hessian) { this->hessian(x, hessian); }
  /// `gradient` is the one at x.
  virtual void hessian_times(In x, In gradient, In direction, Out product) = 0;
  /// The value at each row.
  virtual void values(const Matrix& points, Out values) {
    for (std::size_t k = 0; k < points.rows; ++k) values[k] = value(points[k]);
  }

  /// Forgets what earlier calls showed. Code that gives only values starts with `wanted` care.
  virtual void begin(Care /*wanted*/) {}

  Care care = Care::close;
  /// The relative error of the function's arithmetic: more than epsilon for code in float32.
  double precision = epsilon;
  /// The standard deviation of its values, once that has proved too great for differences.
  double noise = 0;
  Counts counts;
  /// Set while a run has a budget.
  Meter* meter = nullptr;

 protected:
  /// Returns `evaluate()`, the value at x; or NaN, if the budget is spent.
  template <class Evaluate>
  double counted(In x, const Evaluate& evaluate) {
    double found = unknown;
    const auto once = [&] {
      ++counts.values;
      found = evaluate();
    };
    meter == nullptr ? once() : meter->charge(x, {&found, 1}, once, [&] { return found; });
    return found;
  }
};

/// An objective that is a sum over rows, estimated from a few of them.
class Minibatches {
 public:
  virtual ~Minibatches() = default;

  [[nodiscard]] virtual std::size_t rows() const = 0;
  virtual void select(std::span<const std::size_t> rows) = 0;
  /// An estimate of the whole objective's gradient, from the selected rows.
  virtual void gradient(In x, Out gradient) = 0;
};

/// Several functions of the same variables: constraints, or equations.
class VectorEvaluator {
 public:
  virtual ~VectorEvaluator() = default;

  [[nodiscard]] virtual std::size_t count() const = 0;
  virtual void values(In x, Out values) = 0;
  /// Stores it whole or by its entries, whichever suits.
  virtual void jacobian(In x, Out values, Jacobian& jacobian) = 0;
  /// Adds the Hessian of the weighted sum of the functions.
  virtual void add_hessian(In x, In weights, Matrix& hessian) = 0;

  /// The same Hessian, as Evaluator::sparse_hessian gives it.
  virtual bool sparse_hessian(In /*x*/, In /*weights*/, Jacobian& /*lower*/) { return false; }

  /// For the dense solvers: the Jacobian in any form, as a matrix.
  void dense_jacobian(In x, Out values, Matrix& matrix) {
    jacobian(x, values, stored_);
    matrix.reset(stored_.rows, stored_.columns);
    if (stored_.form == Jacobian::Form::by_rows) return matrix.values.swap(stored_.values);
    stored_.for_each([&](std::size_t i, std::size_t j, double slope) { matrix(i, j) += slope; });
  }

  /// Of the values, with or without the Jacobian.
  std::size_t evaluations = 0;
  /// Set while a search for roots has a budget.
  Meter* root_meter = nullptr;

 protected:
  /// Calls `evaluate`, which fills `values`; or makes them NaN, if the budget is spent.
  template <class Evaluate>
  void counted_values(In x, Out values, const Evaluate& evaluate) {
    const auto once = [&] {
      ++evaluations;
      evaluate();
    };
    root_meter == nullptr ? once()
                          : root_meter->charge(x, values, once, [&] { return norm(values); });
  }

 private:
  Jacobian stored_;
};

}  // namespace talweg::descent
