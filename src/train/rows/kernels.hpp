// The vector code of training. A block holds standardised dense rows, each followed by a 1 for the
// intercept and padded with zeros to `stride`, a multiple of `row_padding`. It is aligned.
#pragma once

#include <cmath>
#include <cstddef>

#include "core/simd_target.hpp"

namespace talweg {
enum class TrainLoss : int;
}

namespace talweg::training {

inline constexpr std::size_t block_rows = 48;
inline constexpr std::size_t row_padding = 8;

[[nodiscard]] constexpr std::size_t stride_for(std::size_t width) {
  return (width / row_padding + 1) * row_padding;
}

struct DenseBlock {
  double* values;
  std::size_t rows;
  std::size_t width;
  std::size_t stride;
};

struct LossShape {
  TrainLoss kind;
  /// Huber's scale.
  double scale = 1;
  /// A row beyond that has no curvature, but is given this share of its weight in reweighted least
  /// squares: 1 gives safe and slow steps, and 0 gives Newton's.
  double outlier_share = 0;
  /// The logistic loss's second class.
  double positive = 1;
};

/// One number for each row of a block.
struct RowValues {
  alignas(64) double y[block_rows];
  alignas(64) double weight[block_rows];
  /// Without the intercept.
  alignas(64) double score[block_rows];
  /// The loss's derivatives by the score, times the weight.
  alignas(64) double slope[block_rows];
  alignas(64) double curvature[block_rows];
};

/// Weighted sums over rows.
struct LossSums {
  double loss = 0;
  double slope_squares = 0;
  /// The rows that the logistic score does not put strictly on their own side.
  double misclassified = 0;
};

struct ResponseSums {
  double weight = 0;
  double sum = 0;
  double lowest = HUGE_VAL;
  double highest = -HUGE_VAL;
  double lightest = HUGE_VAL;
  /// Whether any response lies between the lowest and the highest.
  bool has_others = false;
};

struct TrainKernels {
  ResponseSums (*survey_responses)(const double* y, const double* weights, std::size_t rows);
  /// With d = x - shift, adds to each column's sums of w·d and w·d², and raises its largest |d|.
  /// The four arrays are padded and aligned like a block's row. `weights` may be null.
  void (*survey)(const double* values, std::size_t rows, std::size_t width, const double* weights,
                 const double* shift, double* sums, double* squares, double* largest);
  /// Fills the block with (x - centre)·inverse, and writes each row's product with the first
  /// `width` coefficients. Meanwhile it fetches the rows that are `lead` further on into the cache.
  void (*project)(const DenseBlock& block, const double* const* rows, std::size_t lead,
                  const double* centre, const double* inverse, const double* coefficients,
                  double* scores);
  /// Fills in slopes and curvatures; and adds to `totals`, unless it is null.
  void (*apply_loss)(const LossShape& loss, double intercept, std::size_t rows, RowValues& values,
                     LossSums* totals);
  /// Adds the rows, or their squares, each times its factor, to `width + 1` numbers. Half as many
  /// `later` rows are fetched.
  void (*add_rows)(const DenseBlock& block, const double* factors, bool squared, double* out,
                   const double* const* later);
  /// Multiplies each row by the root of its factor.
  void (*weigh)(const DenseBlock& block, const double* factors);
  /// Adds to the lower triangle of an aligned square of side `stride`. `ahead` is fetched
  /// meanwhile.
  void (*add_gram)(const DenseBlock& block, double* gram, const double* ahead);
};
TALWEG_DECLARE_SIMD(TrainKernels, train_kernels)

}  // namespace talweg::training
