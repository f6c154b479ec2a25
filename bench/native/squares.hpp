// The peers for least squares: Ceres, its TinySolver, cminpack and GSL. They have hand-written
// derivatives, and none is asked for standard errors. Each returns its final objective.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "talweg/loss.hpp"

namespace bench {

struct Squares;

/// A curve, compiled with the loop over the rows.
struct Family {
  int size;
  /// Null slopes are not worked out.
  double (*at)(double x, const double* p, double* slopes);
  /// Derivative (i, j) goes to jacobian[i·row_step + j·column_step]. Either output may be null.
  void (*residuals)(const Squares&, const double* p, double* residuals, double* jacobian,
                    std::size_t row_step, std::size_t column_step);
  /// TinySolver, with its size fixed when compiling. Its tolerance is an absolute change.
  double (*tiny_solver)(const Squares&, double* p, double change);
};

/// Named as in speed/curves.py.
Family family_named(const std::string& name);

struct Squares {
  Family family;
  std::span<const double> x, y, sigma;
  /// Each residual becomes the signed root of its loss, so that any solver can take any loss.
  talweg::Loss loss = talweg::Loss::squares;
  double scale = 0;
  /// A parameter that is not to move.
  int held = -1;
};

/// Fills the residuals and, unless it is null, the Jacobian by columns.
using Residuals = std::function<void(const double* p, double* residuals, double* jacobian)>;

double by_tiny_solver(std::size_t rows, const Residuals& residuals, std::vector<double> p,
                      double change);
double by_minpack(const Squares& squares, std::vector<double> p, double tolerance);
double by_gsl(const Squares& squares, std::vector<double> p, double tolerance);
/// The bounds may be empty.
double by_ceres(const Squares& squares, std::vector<double> p, std::span<const double> lower,
                std::span<const double> upper, double tolerance);
/// With Ceres's own robust loss, which needs a block for each row.
double by_ceres_loss(const Squares& squares, std::vector<double> p, double tolerance);
/// Groups of equal length that share the second of three parameters, by the Schur complement.
double by_ceres_schur(const Squares& squares, std::size_t groups, std::span<const double> start,
                      double tolerance);

}  // namespace bench
