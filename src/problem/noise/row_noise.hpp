// Noise that differs from row to row, and may be correlated between neighbours.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/random.hpp"

namespace talweg {

/// A stationary series, each of whose terms is Σ coefficients[k]·(the term k + 1 before it), plus
/// an independent innovation. By default it is white, with a variance of 1.
struct Autoregression {
  std::vector<double> coefficients;
  /// The standard deviation of an innovation.
  double innovation = 1;

  /// The variance of a long sum, for each of its terms.
  [[nodiscard]] double long_run_variance() const;
  /// The number of terms after which an innovation has all but died away, up to `most`.
  [[nodiscard]] std::size_t memory(std::size_t most) const;
};

/// Solves the Yule-Walker equations by the recursion of Levinson and Durbin, for the order that is
/// one less than the number of autocovariances. It stops short where they fit no such series.
[[nodiscard]] Autoregression autoregression_of(std::span<const double> autocovariances);

/// The weighted residual of row `order[k]` is `deviation[k]` times term k of a series.
struct RowNoise {
  std::vector<std::size_t> order;
  std::vector<double> deviation;
  Autoregression correlation;

  /// New noise for each row, with normal innovations.
  [[nodiscard]] std::vector<double> draw(Random& random) const;
};

}  // namespace talweg
