// The finished fits of all groups as one problem, whether they were fitted together or apart.
#pragma once

#include <span>
#include <vector>

#include "problem/curve/finished.hpp"
#include "talweg/fit_result.hpp"

namespace talweg {

/// `scatter` is that of all rows. Groups that were fitted apart and did not converge are left out.
struct PooledFit : FinishedFit {
  /// `fits` is the one behind the result, or one for each of its groups.
  PooledFit(std::vector<FinishedFit> fits, FitResult& whole);

  /// For each block, one over that part of its own scatter; or nothing, if there are no such.
  [[nodiscard]] std::vector<double> weights(double Dispersion::* part) const;
  /// Whether the blocks' own scatters differ by far more than chance would make them.
  [[nodiscard]] bool scatters_differ() const;
  /// The degrees of freedom of a sum of the blocks' own variances, each with its share of that sum
  /// (Satterthwaite, 1946).
  [[nodiscard]] double freedom_of_sum(std::span<const double> shares) const;

  /// The result of each block.
  std::vector<FitResult*> parts;
  /// For each block, if they were fitted apart and each shows some scatter.
  std::vector<Dispersion> own_scatter;
};

}  // namespace talweg
