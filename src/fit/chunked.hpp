// One fit whose rows lie in chunks elsewhere, as on a cluster. Each chunk is folded into a small
// triangle, and the solver sees only their sum.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "eval/fold.hpp"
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
  std::vector<double> triangle;
};

/// `point` has the free parameters. The last `padding` usable rows are not counted: they let a
/// chunk with too few rows of its own be set up as a fit.
[[nodiscard]] ChunkFold fold_chunk(const Model& model, const Data& data, const FitOptions& options,
                                   std::span<const double> point, Fold kind, std::size_t padding);

using FoldChunks = std::function<std::vector<ChunkFold>(std::span<const double> point, Fold kind)>;

/// Goes on from `pilot`, the fit to a `sample` of the rows, to the minimum over all of them.
[[nodiscard]] FitResult fit_chunks(const Model& model, const Data& sample,
                                   const FitOptions& options, const FitResult& pilot,
                                   const FoldChunks& fold);

}  // namespace talweg::batch
