// Putting all the fits of a batch on the same branch, where the model has twins. See
// start/twins.hpp.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "batch/collect.hpp"
#include "batch/maps.hpp"

namespace talweg::batch {

/// Finding a twin takes longer than a fit in a lane. So a few fits are asked which branch they
/// prefer, and each of the others is placed by the order of its rates or the sign of its slope.
class Branches {
 public:
  Branches(const Plan& plan, Maps& maps, int threads)
      : plan_(plan), maps_(maps), threads_(threads) {}

  /// Gives the note `equivalent` to a part's stored fits, and moves those on the other branch. The
  /// part's first fit is `offset` in the whole. Returns those that were moved, by a single fit.
  Fits align(const Part& part, std::size_t offset, std::size_t count);

 private:
  struct StoredFit;

  [[nodiscard]] bool is_astray(std::size_t index, std::span<const double> slots,
                               std::span<const double> start) const;
  /// Returns how many of the sample have a twin.
  std::size_t learn_sides(const Part& part, std::size_t offset,
                          std::span<const std::size_t> sample);
  bool move(const Part& part, std::size_t offset, std::size_t fit) const;

  const Plan& plan_;
  Maps& maps_;
  int threads_;
  /// For each exchange, the side that the first fit with a twin preferred; 0 until there is one.
  std::vector<double> sides_ = std::vector<double>(plan_.prepared->exchanges.size());
};

}  // namespace talweg::batch
