// Drawing new responses about a fitted curve, for the bootstrap.
#pragma once

#include <span>
#include <vector>

#include "core/random.hpp"
#include "problem/noise/scatter.hpp"

namespace talweg {

/// The successes in so many trials.
[[nodiscard]] double draw_binomial(Random& random, double trials, double probability);

/// Counts and successes are drawn from their own laws, and rows with a sigma from the normal one.
/// Otherwise, and under every robust loss, the weighted residuals are drawn again with replacement,
/// and (but for a robust loss) blurred a little, since a few residuals have shorter tails than the
/// errors behind them. Noise that was measured row by row is drawn as it was measured.
class Resampler {
 public:
  /// The responses have the one scatter.
  Resampler(std::span<const FittedResponse> responses, const Dispersion& scatter);

  /// Turns the model's values into a new response.
  void draw(const NoiseModel& noise, std::span<const double* const> columns, Random& random,
            std::span<double> response) const;

 private:
  const RowNoise* rows_;
  std::vector<double> residuals_;
  /// The deviation of what is added to each residual that is drawn.
  double blur_ = 0;
};

}  // namespace talweg
