// The noise in a fit's residuals: how large it is along x, and how correlated from row to row.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "peaks/spectrum.hpp"

namespace talweg::peak_search {

struct Noise {
  /// Of each weighted residual, judged from its neighbours, so that smooth misfit does not count.
  std::vector<double> variance;
  /// The part of it that is taken to be correlated: none of what it gains on the peaks.
  std::vector<double> correlated_variance;
  /// Entry k: how many times that the variance of a feature 2^k rows wide is. Empty if the noise
  /// is white.
  std::vector<double> inflation;
  /// How much of the variance each unit of signal brings.
  double growth = 0;

  [[nodiscard]] bool white() const { return inflation.empty(); }
  [[nodiscard]] Noise as_white() const { return {variance, correlated_variance}; }
  [[nodiscard]] double inflation_at(double rows) const;
  /// The variance of the noise along a change to the residuals. A fall
  /// in the cost, divided by it, is a chi-square.
  [[nodiscard]] double variance_along(std::span<const double> change) const;
  /// That of some rows, as it would be without this part of their signal.
  [[nodiscard]] Noise without(RowRange rows, std::span<const double> signal) const;
  /// The same noise, but raised to the residuals' own size wherever they show misfit.
  [[nodiscard]] Noise with_misfit(std::span<const double> residual) const;
};

/// `signal` is the fitted peaks, with which the noise of counts grows.
[[nodiscard]] Noise estimate_noise(const Spectrum& spectrum, std::span<const double> residual,
                                   std::span<const double> signal);

/// Minus twice the log-likelihood of residuals as noise, whichever suits them best: white,
/// autoregressive, or white on a random walk. The last two pay for their parameter. The variances
/// need be right only up to a factor.
[[nodiscard]] double wandering_deviance(std::span<const double> residual,
                                        std::span<const double> variance);

/// Sums over any run of rows, in constant time.
class RunningSums {
 public:
  template <class Term>
  RunningSums(std::size_t count, const Term& term) : totals_(count + 1) {
    for (std::size_t row = 0; row < count; ++row) totals_[row + 1] = totals_[row] + term(row);
  }

  [[nodiscard]] double over(RowRange rows) const { return totals_[rows.end] - totals_[rows.first]; }
  /// Of three runs that follow one another: twice the middle one, less the others.
  [[nodiscard]] double bend(std::size_t first, std::size_t run) const {
    return 3 * over({first + run, first + 2 * run}) - over({first, first + 3 * run});
  }
  [[nodiscard]] double mean_near(std::size_t row, std::size_t radius) const {
    const std::size_t count = std::min(2 * radius + 1, totals_.size() - 1);
    const std::size_t first = std::min(std::max(row, radius) - radius, totals_.size() - 1 - count);
    return over({first, first + count}) * (1 / static_cast<double>(count));
  }

 private:
  std::vector<double> totals_;
};

}  // namespace talweg::peak_search
