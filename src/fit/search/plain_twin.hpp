// A fit's rows under least squares, where linear parameters can be projected out and starts found.
#pragma once

#include <span>
#include <vector>

#include "fit/search/local.hpp"

namespace talweg {

/// The original must outlive it, and have a loss other than `squares`.
class PlainTwin {
 public:
  explicit PlainTwin(const FitProblem& original);

  /// Gives each row its own weight times `factor(row)`.
  template <class Factor>
  void reweigh(Factor factor) {
    for (std::size_t row = 0; row < weights_.size(); ++row)
      weights_[row] = own_weights_[row] * factor(row);
    measure_response(problem);
  }

  FitProblem problem;

 private:
  std::vector<double> own_weights_;
  std::vector<double> weights_;
};

/// `find_minimum` under least squares, as a step on the way to another loss.
[[nodiscard]] Found find_plain_minimum(const FitProblem& plain, const FitOptions& options);

}  // namespace talweg
