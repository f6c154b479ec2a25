// The interface for solving many small fits of one model. SIMD lanes and the GPU implement it.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "eval/program.hpp"
#include "kernel/whole_fit.hpp"
#include "talweg/numbers.hpp"

namespace talweg {

/// The numbers as doubles: their own memory if that is what they are, and else `room`.
[[nodiscard]] inline const double* as_doubles(const Numbers& numbers, std::vector<double>& room) {
  if (numbers.type == NumberType::float64) return static_cast<const double*>(numbers.data);
  numbers.visit([&](const auto* first) { room.assign(first, first + numbers.size); });
  return room.data();
}

/// The part of an array that belongs to one fit, which is all of it if the fits share it.
[[nodiscard]] inline Numbers points_of(const Numbers& numbers, std::size_t points,
                                       std::size_t fit) {
  return numbers.size > points ? numbers.part(fit * points, points) : numbers;
}

/// What all the fits have in common.
struct BlockTask {
  /// Folds the weighted columns [J r], row by row. Its one value, if it has one, is the cost.
  const Program* program = nullptr;
  /// Writes the model as a column.
  const Program* curve = nullptr;
  /// For each free parameter.
  std::vector<double> lower;
  std::vector<double> upper;
  /// Columns, by their index in a block. The second counts only if the rules have such a column.
  std::size_t response = 0;
  std::size_t errors = 0;
  SmallFitRules rules = {};

  [[nodiscard]] std::size_t size() const { return lower.size(); }
  [[nodiscard]] MapPlaces places() const { return {rules, static_cast<int>(size())}; }

  [[nodiscard]] std::size_t map_bytes(std::size_t fits) const {
    return fits * (places().end * sizeof(double) + 4 * sizeof(float) + 1);
  }
  /// Lays out the maps of `stride` fits in their `map_bytes` of memory.
  [[nodiscard]] FitMaps maps_in(void* memory, std::size_t stride) const {
    auto* const numbers = static_cast<double*>(memory);
    auto* const counts = reinterpret_cast<unsigned*>(numbers + places().end * stride);
    auto* const shares = reinterpret_cast<float*>(counts + 2 * stride);
    auto* const notes = reinterpret_cast<unsigned char*>(shares + 2 * stride);
    return {numbers, stride, counts, counts + stride, shares, shares + stride, notes};
  }
};

/// The numbers of one fit, which all share; or those of every fit of the batch; or, if they were
/// gathered, those of the block's own fits.
struct BlockArray {
  Numbers numbers;
  bool is_gathered = false;
};

struct FitBlock {
  /// Their numbers in the batch, in rising order. A fit's `place` is its index here.
  std::span<const std::size_t> fits;
  std::size_t points = 0;
  /// A column that is not needed is empty. A row with a number that is not finite is left out.
  std::vector<BlockArray> columns;
  /// The program's parameters, free ones first.
  std::vector<BlockArray> slots;
  BlockSetting setting = {};
  /// Only a GPU has single precision.
  bool float32 = false;
  /// Whether the values and errors stay on the GPU, and are missing from the maps that it hands on.
  bool is_kept = false;

  [[nodiscard]] std::size_t index_in(const BlockArray& array, std::size_t place) const {
    return array.is_gathered ? place : fits[place];
  }
  [[nodiscard]] bool varies(std::size_t k) const { return columns[k].numbers.size > points; }
  [[nodiscard]] Numbers column(std::size_t k, std::size_t place) const {
    return points_of(columns[k].numbers, points, index_in(columns[k], place));
  }
  [[nodiscard]] double slot(std::size_t k, std::size_t place) const {
    return points_of(slots[k].numbers, 1, index_in(slots[k], place))[0];
  }
};

/// For one thread at a time. A fit's results do not depend on the other fits in its block.
class BlockSolver {
 public:
  /// Is given the maps of `count` fits, from the block's `first` on, and may change them.
  using Take = std::function<void(std::size_t first, std::size_t count, const FitMaps&)>;

  virtual ~BlockSolver() = default;
  virtual void solve(const FitBlock& block, const Take& take) = 0;
};

/// The task must outlive the solver.
[[nodiscard]] std::unique_ptr<BlockSolver> make_lane_solver(const BlockTask& task);

}  // namespace talweg
