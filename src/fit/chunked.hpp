// One fit whose rows lie in chunks elsewhere, as on a cluster. Each chunk is folded into a small
// triangle, and the solver sees only their sum.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "eval/fold.hpp"
#include "kernel/serial.hpp"
#include "talweg/fit.hpp"

namespace talweg::batch {

struct ChunkFold {
  std::size_t rows = 0;
  std::size_t skipped = 0;
  double cost = 0;
  /// The sum of the weights, the response's weighted mean, and its weighted squares about that.
  double weight = 0;
  double mean = 0;
  double spread = 0;
  /// The sum of the logarithms of relative weights.
  double log_weight = 0;
  std::vector<double> triangle;
};

/// For each level of a SerialTest, its three sums.
using ChunkSerial = std::array<std::array<double, 3>, serial_levels>;

/// The numbers in `data` of the rows that a sample should not lack.
[[nodiscard]] std::vector<std::size_t> key_rows_of_chunk(const Model& model, const Data& data,
                                                         const FitOptions& options);

/// `point` has the free parameters. The last `padding` usable rows are not counted: they let a
/// chunk with too few rows of its own be set up as a fit.
[[nodiscard]] ChunkFold fold_chunk(const Model& model, const Data& data, const FitOptions& options,
                                   std::span<const double> point, Fold kind, std::size_t padding);

/// The same for the test of structure. The residuals are multiplied by `unit`.
[[nodiscard]] ChunkSerial test_chunk(const Model& model, const Data& data,
                                     const FitOptions& options, std::span<const double> point,
                                     double unit, std::size_t padding);

/// Each is a pass over all the chunks.
struct Chunks {
  std::function<std::vector<ChunkFold>(std::span<const double> point, Fold kind)> fold;
  std::function<std::vector<ChunkSerial>(std::span<const double> point, double unit)> test;
};

/// Goes on from `pilot`, the fit to a `sample` of the rows, to the minimum over all of them.
[[nodiscard]] FitResult fit_chunks(const Model& model, const Data& sample,
                                   const FitOptions& options, const FitResult& pilot,
                                   const Chunks& chunks);

}  // namespace talweg::batch
