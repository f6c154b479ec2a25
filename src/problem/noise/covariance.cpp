// The covariance matrix of some rows: checking it, and factoring it.
#include "problem/noise/covariance.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"

namespace talweg {
namespace {

// So many rows take 200 MB, and several seconds to factor.
constexpr std::size_t most_correlated_rows = 5000;
// As a correlation. It allows for entries that were printed with six digits.
constexpr double most_asymmetry = 1e-5;
// A row with less of its variance to itself is a sum of the others, to rounding.
constexpr double least_own_variance = 1e-13;

void check_entry(const linalg::Matrix& matrix, std::size_t i, std::size_t j,
                 std::span<const std::size_t> numbers) {
  const std::size_t row = numbers[i] + 1;
  const std::size_t column = numbers[j] + 1;
  const double entry = matrix(i, j);
  const double scale = std::sqrt(matrix(i, i)) * std::sqrt(matrix(j, j));
  if (!(std::abs(entry - matrix(j, i)) <= most_asymmetry * scale)) {
    fail(
        "the covariance is not symmetric: it has {} in row {}, column {}, but {} in row {}, "
        "column {}",
        entry, row, column, matrix(j, i), column, row);
  }
  if (std::abs(entry) >= scale) {
    fail("the covariance is not positive definite: it gives rows {} and {} a correlation of {:g}",
         column, row, entry / scale);
  }
}

}  // namespace

linalg::Matrix covariance_among(std::span<const double> covariance, std::size_t rows,
                                std::span<const std::size_t> chosen) {
  if (covariance.size() != rows * rows) {
    const auto side = static_cast<std::size_t>(std::sqrt(static_cast<double>(covariance.size())));
    fail("the covariance {}, but the data have {}, so it must be {} by {}",
         side * side == covariance.size() ? fmt::format("is {0} by {0}", side)
                                          : "has " + count_of(covariance.size(), "number"),
         count_of(rows, "row"), rows, rows);
  }
  if (chosen.size() > most_correlated_rows)
    fail("a covariance can have at most {} rows, and this has {}", most_correlated_rows, rows);
  linalg::Matrix part(chosen.size(), chosen.size());
  for (std::size_t i = 0; i < part.rows; ++i) {
    for (std::size_t j = 0; j < part.rows; ++j)
      part(i, j) = covariance[chosen[i] * rows + chosen[j]];
  }
  return part;
}

linalg::Matrix covariance_factor(std::span<const double> covariance, std::size_t rows,
                                 std::span<const std::size_t> chosen) {
  linalg::Matrix matrix = covariance_among(covariance, rows, chosen);
  for (std::size_t i = 0; i < matrix.rows; ++i) {
    if (!(matrix(i, i) > 0 && std::isfinite(matrix(i, i)))) {
      fail("the covariance gives row {} a variance of {}; it must be positive", chosen[i] + 1,
           matrix(i, i));
    }
    for (std::size_t j = 0; j < i; ++j) check_entry(matrix, i, j, chosen);
  }
  const bool definite = linalg::factor_cholesky(matrix, least_own_variance);
  abandon_if_interrupted();
  if (!definite) {
    fail(
        "the covariance is not positive definite: it gives some combination of the rows a "
        "variance of 0 or less. If it was rounded, give more digits");
  }
  return matrix;
}

void require_uncorrelated(std::span<const double> covariance, std::size_t rows,
                          std::span<const std::size_t> chosen) {
  for (std::size_t other = 0; other < rows; ++other) {
    if (std::ranges::binary_search(chosen, other)) continue;
    for (const std::size_t row : chosen) {
      if (!(std::abs(covariance[other * rows + row]) > 0)) continue;
      fail(
          "rows {} and {} are correlated, but lie in different groups; to share parameters, write "
          "one model for all rows, with where()",
          row + 1, other + 1);
    }
  }
}

std::vector<double> draw_correlated(const linalg::Matrix& factor, Random& random) {
  std::vector<double> white(factor.rows);
  std::vector<double> noise(factor.rows);
  for (std::size_t row = 0; row < factor.rows; ++row) {
    white[row] = random.normal();
    noise[row] = linalg::dot(factor[row].first(row + 1), white);
  }
  return noise;
}

}  // namespace talweg
