// Bootstrap intervals: percentiles of fits to responses that are drawn about the fitted curve.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "problem/curve/curve_values.hpp"

namespace talweg {

/// Counts are drawn from Poisson's law, and rows with a sigma from the normal one. Otherwise, and
/// under every robust loss, the weighted residuals are drawn again with replacement, and
/// (but for a robust loss) blurred a little, since a few residuals have shorter tails than the
/// errors behind them.
class Resampler {
 public:
  /// `whole` is the result of all the problems together. They must outlive it.
  Resampler(std::span<const FitProblem> problems, std::span<const squares::Solution> solutions,
            const Dispersion& scatter, const FitResult& whole);

  /// A view of one problem with new responses, to be solved on one thread.
  [[nodiscard]] FitProblem draw(std::size_t which, Random& random) const;

 private:
  std::span<const FitProblem> problems_;
  std::vector<std::vector<double>> curves_;
  std::vector<double> residuals_;
  /// The deviation of what is added to each residual that is drawn.
  double blur_ = 0;
};

/// Draws and fits one resample, and writes a value for each estimate. Returns whether it converged.
using ResampledFit = std::function<bool(Random& random, std::span<double> values)>;

/// Gives an interval to each of the estimates that has an error, and adds any warning to `result`.
void add_percentiles(std::span<Estimate* const> estimates, const ResampledFit& refit,
                     const Dispersion& scatter, const FitOptions& options, FitResult& result);

}  // namespace talweg
