// Running a batch, whose curves may arrive a part at a time.
#pragma once

#include <functional>
#include <numeric>
#include <vector>

#include "talweg/batch.hpp"

namespace talweg::batch {

using Shape = std::vector<std::size_t>;

[[nodiscard]] inline std::size_t product(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

/// Calls `next_part` until the parts fill `shape`. Each has the same arrays as the first.
[[nodiscard]] BatchResult fit_parts(const Model& model, const Shape& shape,
                                    const std::function<const BatchData&()>& next_part,
                                    const FitOptions& options, const BatchOptions& batch);

}  // namespace talweg::batch
