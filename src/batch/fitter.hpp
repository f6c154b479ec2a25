// Running a batch, whose curves may arrive a part at a time.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <vector>

#include "talweg/batch.hpp"

namespace talweg::batch {

using Shape = std::vector<std::size_t>;

[[nodiscard]] inline std::size_t product(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

/// The values and errors of the free parameters, by name, where they lie in a card's memory.
struct MapsOnCard {
  std::shared_ptr<const void> owner;
  int card = 0;
  std::map<std::string, std::array<std::span<const double>, 2>> maps;
};

/// As `fit_batch`. If the curves lie on a card, some maps may be `kept` there. They are then empty
/// in the result.
[[nodiscard]] BatchResult fit_arrays(const Model& model, const BatchData& data,
                                     const FitOptions& options, const BatchOptions& batch,
                                     MapsOnCard* kept);

/// Calls `next_part` until the parts fill `shape`. Each has the same arrays as the first.
[[nodiscard]] BatchResult fit_parts(const Model& model, const Shape& shape,
                                    const std::function<const BatchData&()>& next_part,
                                    const FitOptions& options, const BatchOptions& batch,
                                    MapsOnCard* kept = nullptr);

}  // namespace talweg::batch
