// How a response scatters about the model: what a row costs, and what that says of the likelihood.
// Each response of a fit has a noise model; scatter.hpp and resampling.hpp take them together.
#pragma once

#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernel/loss.hpp"

namespace talweg {

[[nodiscard]] constexpr bool is_robust(Loss loss) {
  return loss != Loss::squares && loss != Loss::poisson;
}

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
struct NoiseModel {
  Loss loss = Loss::squares;
  /// The column of absolute standard deviations, or that of relative weights, or neither.
  std::optional<std::size_t> sigma;
  std::optional<std::size_t> weights;

  [[nodiscard]] std::optional<std::size_t> column() const { return sigma ? sigma : weights; }
  [[nodiscard]] bool is_robust() const { return talweg::is_robust(loss); }
  [[nodiscard]] bool is_counting() const { return loss == Loss::poisson; }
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

  template <class Number>
  [[nodiscard]] WeightedRow<Number> weigh(Number model, Number response, Number precision,
                                          Number scale) const {
    const Number residual = (model - response) * precision;
    Charge<Number> charge = robust_charge(loss, residual, scale);
    if (is_counting()) {
      charge = poisson_charge(model, response);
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

  /// Minus twice the log-likelihood, up to a constant. NaN for a robust loss, which has none.
  /// `log_weight` is the sum of the logarithms of any relative weights.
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
