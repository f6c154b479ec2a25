// How a response scatters about the model: what a row costs, and what that says of the likelihood.
// Each response of a fit has a noise model; scatter.hpp and resampling.hpp take them together.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernel/loss.hpp"

namespace talweg {

[[nodiscard]] constexpr bool is_robust(Loss loss) {
  return loss != Loss::squares && loss < Loss::poisson;
}

/// Whether it is the likelihood of counts, successes or events.
[[nodiscard]] constexpr bool is_counting(Loss loss) { return loss >= Loss::poisson; }

/// Whether far outliers lose their pull, so that the loss can have minima that fit only a few rows.
[[nodiscard]] constexpr bool redescends(Loss loss) {
  return is_robust(loss) && loss != Loss::huber && loss != Loss::soft_l1;
}

/// The scale, in standard deviations, at which a robust loss is 95% efficient on normal errors.
[[nodiscard]] double efficient_tuning(Loss loss);

/// Least squares on `residual`, with the model's derivatives times `factor`, has the gradient of
/// `cost`.
template <class Number>
struct WeightedRow {
  Number factor;
  Number residual;
  Number cost;
};

/// Its templates serve graph nodes and plain numbers alike.
///
/// Successes are held as a proportion, whose weight is the number of trials. Events with weights
/// are a histogram: each row is a count per unit of x, and its weight is the bin's width.
struct NoiseModel {
  Loss loss = Loss::squares;
  /// The column of absolute standard deviations, or that of relative weights, or neither.
  std::optional<std::size_t> sigma;
  std::optional<std::size_t> weights;
  /// The column of the standard deviations of x.
  std::optional<std::size_t> sigma_x;
  /// Whether the rows have a covariance matrix. Sigma is then the root of its diagonal.
  bool correlated = false;
  /// Whether sigma or the weights are a formula of the fitted value.
  bool follows_fit = false;

  [[nodiscard]] std::optional<std::size_t> column() const { return sigma ? sigma : weights; }
  [[nodiscard]] bool is_robust() const { return talweg::is_robust(loss); }
  [[nodiscard]] bool is_counting() const { return talweg::is_counting(loss); }
  /// Whether the cost is the sum of what `weigh` gives for each row as it stands.
  [[nodiscard]] bool is_per_row() const { return !sigma_x && !correlated && loss != Loss::events; }
  /// Whether it is least squares, with at most a fixed weight for each row.
  [[nodiscard]] bool is_plain() const { return loss == Loss::squares && is_per_row(); }
  /// Whether the residuals' scale is known, so that errors are not rescaled by the scatter.
  [[nodiscard]] bool is_absolute() const { return sigma || is_counting(); }

  /// The factor on a row's residual, given its entry in `column()`.
  template <class Number>
  [[nodiscard]] Number precision(Number entry) const {
    return sigma ? 1 / entry : sqrt(entry);
  }
  [[nodiscard]] double precision_at(std::span<const double* const> columns, std::size_t row) const {
    return column() ? precision(columns[*column()][row]) : 1;
  }

  /// `scale` is that of a robust loss, or the unit in which the density at an event is measured.
  template <class Number>
  [[nodiscard]] WeightedRow<Number> weigh(Number model, Number response, Number precision,
                                          Number scale) const {
    if (loss == Loss::events && !weights) return {1 / model, -1, -2 * log(model / scale)};
    const Number residual = (model - response) * precision;
    Charge<Number> charge = robust_charge(loss, residual, scale);
    if (is_counting()) {
      charge = loss == Loss::binomial ? binomial_charge(model, response)
                                      : poisson_charge(model, response);
      charge.cost = charge.cost * precision * precision;
    }
    const Number root = sqrt(charge.weight);
    return {precision * root, residual * root, charge.cost};
  }

  /// Half of the cost's second derivative by the model, over the square of the row's `factor`.
  template <class Number>
  [[nodiscard]] Number curvature(Number model, Number response, Number precision,
                                 Number scale) const {
    return is_counting() ? response / model
                         : curvature_share<Number>(loss, (model - response) * precision, scale);
  }

  /// For counts: how far a mean lies from the edge of its domain, and the variance of a row of
  /// weight 1 that has this mean.
  [[nodiscard]] double room(double mean) const {
    return loss == Loss::binomial ? std::min(mean, 1 - mean) : mean;
  }
  [[nodiscard]] double variance(double mean) const {
    return loss == Loss::binomial ? mean * (1 - mean) : mean;
  }

  /// Minus twice the log-likelihood, up to a constant. NaN for a robust loss, which has none.
  /// `log_weight` is the sum of the logarithms of any weights that are not known beforehand.
  [[nodiscard]] double deviance(double cost, std::size_t rows, double log_weight) const;

  /// "chi-square", "deviance", ...
  [[nodiscard]] std::string cost_name() const;
};

/// Of positive numbers.
[[nodiscard]] double sum_of_logarithms(std::span<const double> values);

/// What a fit leaves of one response.
struct FittedResponse {
  const NoiseModel& noise;
  std::size_t rows = 0;
  double cost = 0;
  /// The response less the model, times the precision. Least squares and counts can do without.
  std::vector<double> residuals;
};

}  // namespace talweg
