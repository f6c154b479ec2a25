// The covariance matrix of some rows: checking it, and factoring it.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/random.hpp"
#include "linalg/dense.hpp"

namespace talweg {

/// The rows and columns `chosen` of a matrix for `rows` rows, which is stored row by row. Refuses
/// one of another size.
[[nodiscard]] linalg::Matrix covariance_among(std::span<const double> covariance, std::size_t rows,
                                              std::span<const std::size_t> chosen);

/// The Cholesky factor of that part. Refuses one that is not symmetric and positive definite.
[[nodiscard]] linalg::Matrix covariance_factor(std::span<const double> covariance, std::size_t rows,
                                               std::span<const std::size_t> chosen);

/// Refuses a covariance between one of the chosen rows, which are in rising order, and any other.
void require_uncorrelated(std::span<const double> covariance, std::size_t rows,
                          std::span<const std::size_t> chosen);

/// Noise of the covariance that has this factor.
[[nodiscard]] std::vector<double> draw_correlated(const linalg::Matrix& factor, Random& random);

}  // namespace talweg
