// The peers for general minimizing: liblbfgs, Ceres's line searches, GSL and NLopt. Each returns
// its final objective.
#pragma once

#include <nlopt.h>

#include <functional>
#include <span>
#include <vector>

namespace bench {

/// Returns the value and, unless it is null, fills the gradient.
using Smooth = std::function<double(const double* x, double* gradient)>;

enum class Direction { steepest, conjugate, bfgs, lbfgs };

/// For these three the tolerance is on the gradient. `l1` weighs all the variables but the last.
double by_liblbfgs(const Smooth& function, std::span<const double> start, double tolerance,
                   double l1 = 0);
double by_ceres(const Smooth& function, std::vector<double> x, Direction direction,
                double tolerance);
double by_gsl(const Smooth& function, std::vector<double> x, Direction direction, double tolerance);
/// The tolerance is the simplex's size.
double by_gsl_simplex(const Smooth& function, std::vector<double> x, double tolerance);

struct Limits {
  std::span<const double> lower, upper;
  /// If there is one, it is kept at or below zero.
  Smooth constraint;
  /// Of calls; 0 sets none.
  int budget = 0;
  /// Of an evolution; 0 is NLopt's default.
  int population = 0;
};

/// Stops when the objective changes by under `change`, and leaves its answer in `x`.
double by_nlopt(const Smooth& function, std::vector<double>& x, nlopt_algorithm algorithm,
                double change, const Limits& limits = {});

}  // namespace bench
