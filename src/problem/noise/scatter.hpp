// How far the rows scatter about a fit, and so how large its errors are.
#pragma once

#include <span>

#include "problem/noise/noise_model.hpp"
#include "talweg/result.hpp"

namespace talweg {

struct RowNoise;

struct Dispersion {
  /// The standard deviation of a weighted residual.
  double deviation = 1;
  /// The covariance is this times the inverse of JᵀJ.
  double variance = 1;
  /// How much the objective rises when a parameter is moved by its standard error.
  double cost_unit = 1;
  /// Of `deviation`: infinite where it is known beforehand.
  double freedom = infinity;
  /// Under a robust loss: the deviation that the rows show, whatever sigma says.
  double observed = unknown;
  /// Null unless the noise was measured to be uneven or correlated.
  const RowNoise* rows = nullptr;
};

/// The scale of a robust loss, and the size of a weighted residual that is only rounding.
struct RobustScale {
  double scale = unknown;
  double least_deviation = 0;
};

/// The one scatter of some responses, which agree in their loss and in whether their errors are
/// absolute. `rank` counts the parameters fitted.
[[nodiscard]] Dispersion measure_scatter(std::span<const FittedResponse> responses,
                                         std::size_t rank, RobustScale robust);

/// Under a robust loss, the weighted residual beyond which a row is an outlier.
[[nodiscard]] double outlier_limit(const NoiseModel& noise, std::size_t rows,
                                   const Dispersion& scatter);

}  // namespace talweg
