// Keeping wild responses, such as a logger's 1e38 for "no reading", from drowning a fit's cost.
//
// Under `huber` and `soft-l1` a row far from the curve pulls with a constant force, and adds its
// whole distance to the cost, which then cannot show the other rows. Bringing it nearer on the same
// side (winsorizing it) changes the cost by a constant, for as long as the curve stays away from
// it.
#pragma once

#include <span>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg {

class FarRows {
 public:
  FarRows() = default;
  /// Brings in the problem's responses that lie decades beyond all of the others, if its loss has
  /// need of that.
  explicit FarRows(FitProblem& problem);

  /// Whether a minimum of that problem is one for the responses as they were given.
  [[nodiscard]] bool stay_far(const FitProblem& problem, std::span<const double> point) const;
  /// Puts the distances back into the outliers of that problem's result, and returns what they add
  /// to its objective.
  [[nodiscard]] double restore(const FitProblem& problem, FitResult& result) const;

 private:
  struct Moved {
    std::size_t row;
    /// The given response less the present one, weighted.
    double distance;
  };

  std::vector<Moved> moved_;
  /// The size of their weighted responses now.
  double ceiling_ = 0;
};

/// Whether a robust cost is so large that a residual as large as the scale would not show in it.
[[nodiscard]] bool is_drowned(const FitProblem& problem, double cost);

}  // namespace talweg
