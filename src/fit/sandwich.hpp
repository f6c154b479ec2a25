// The errors of least squares on noise that is not white. If Σ is the covariance of the rows, that
// of the parameters is the sandwich (JᵀJ)⁻¹·JᵀΣJ·(JᵀJ)⁻¹.
#pragma once

#include "fit/uncertainty/intervals.hpp"
#include "linalg/dense.hpp"
#include "problem/noise/row_noise.hpp"

namespace talweg {

class Sandwich {
 public:
  /// Changes the solution's whitening, so that all that follows from it and the scatter has the
  /// sandwich's errors, and makes the scatter refer to the noise.
  Sandwich(const FitProblem& problem, const RowNoise& noise, squares::Solution& solution,
           Dispersion& scatter);

  /// The rise of the objective that ends a quantity's interval grows as its variance did.
  void add_profile_intervals(const Refittable& fit, FitResult& result) const;

 private:
  /// The whitening as it was, with a row for each of its columns.
  linalg::Matrix plain_;
};

}  // namespace talweg
