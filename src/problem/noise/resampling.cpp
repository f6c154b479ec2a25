// Drawing new responses about a fitted curve, for the bootstrap.
#include "problem/noise/resampling.hpp"

#include <algorithm>
#include <boost/random/binomial_distribution.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "problem/noise/quantiles.hpp"
#include "problem/noise/row_noise.hpp"

namespace talweg {
namespace {

// Of variance 1, and near enough to normal for a blur: the sum of a word's four quarters.
double rough_normal(Random& random) {
  const std::uint64_t word = random();
  const auto sum = static_cast<double>((word & 0xffff) + (word >> 16 & 0xffff) +
                                       (word >> 32 & 0xffff) + (word >> 48));
  return (sum - 2 * 0xffff) * (std::numbers::sqrt3 / 0x10000);
}

}  // namespace

double draw_binomial(Random& random, double trials, double probability) {
  using Binomial = boost::random::binomial_distribution<std::int64_t>;
  return static_cast<double>(
      Binomial(static_cast<std::int64_t>(trials), std::clamp(probability, 0.0, 1.0))(random));
}

Resampler::Resampler(std::span<const FittedResponse> responses, const Dispersion& scatter)
    : rows_(scatter.rows) {
  const NoiseModel& noise = responses[0].noise;
  const bool robust = noise.is_robust();
  if (noise.is_absolute() && !robust) return;
  for (const FittedResponse& response : responses)
    residuals_.insert(residuals_.end(), response.residuals.begin(), response.residuals.end());
  // Drawing the outliers again, more or fewer of them, already spreads the fits widely enough.
  for (double& residual : residuals_) residual /= noise.sigma ? scatter.observed : 1;
  const auto rows = static_cast<double>(residuals_.size());
  if (robust) return;
  const double mean = std::reduce(residuals_.begin(), residuals_.end()) / rows;
  const double blurred_share = std::min(3 / rows, 1.0);
  blur_ = scatter.deviation * std::sqrt(blurred_share);
  // Residuals are smaller than the errors behind them, by what the parameters took up.
  const double widening = std::sqrt((1 - blurred_share) * rows / scatter.freedom);
  for (double& residual : residuals_) residual = (residual - mean) * widening;
}

void Resampler::draw(const NoiseModel& noise, std::span<const double* const> columns,
                     Random& random, std::span<double> response) const {
  const std::vector<double> measured =
      rows_ != nullptr ? rows_->draw(random) : std::vector<double>();
  for (std::size_t row = 0; row < response.size(); ++row) {
    const double precision = noise.precision_at(columns, row);
    if (noise.loss == Loss::binomial) {
      const double trials = std::max(std::round(precision * precision), 1.0);
      response[row] = draw_binomial(random, trials, response[row]) / trials;
    } else if (noise.is_counting()) {
      const double weight = precision * precision;
      response[row] = draw_poisson(random, weight * response[row]) / weight;
    } else if (rows_ != nullptr) {
      response[row] += measured[row] / precision;
    } else if (residuals_.empty()) {
      response[row] += random.normal() / precision;
    } else {
      const double residual = residuals_[random.below(residuals_.size())];
      response[row] += (residual + blur_ * rough_normal(random)) / precision;
    }
  }
}

}  // namespace talweg
