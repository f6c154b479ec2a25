// The interface for solving many small fits of one model. SIMD lanes and the GPU implement it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "eval/program.hpp"
#include "kernel/small_fit.hpp"
#include "talweg/numbers.hpp"

namespace talweg {

/// The part of an array that belongs to one fit, which is all of it if the fits share it.
[[nodiscard]] inline Numbers points_of(const Numbers& numbers, std::size_t points,
                                       std::size_t fit) {
  return numbers.size > points ? numbers.part(fit * points, points) : numbers;
}

/// The numbers as doubles: their own memory if that is what they are, and else `room`.
[[nodiscard]] inline const double* as_doubles(const Numbers& numbers, std::vector<double>& room) {
  if (numbers.type == NumberType::float64) return static_cast<const double*>(numbers.data);
  numbers.visit([&](const auto* first) { room.assign(first, first + numbers.size); });
  return room.data();
}

/// What all the fits have in common.
struct BlockTask {
  /// Folds the weighted columns [J r], row by row. Its one value, if it has one, is the cost.
  const Program* program = nullptr;
  /// For each free parameter.
  std::vector<double> lower;
  std::vector<double> upper;
  std::vector<Linearity> linearity;
  /// Columns, by their index in a block. The second counts only if the rules have such a column.
  std::size_t response = 0;
  std::size_t errors = 0;
  SmallFitRules rules = {};

  [[nodiscard]] std::size_t size() const { return lower.size(); }
  /// The length of a FitRecord.
  [[nodiscard]] std::size_t record_width() const {
    return FitRecord::point + size() + (rules.full_covariance ? triangle_size(size()) : size());
  }
};

struct FitBlock {
  std::size_t fits = 0;
  std::size_t points = 0;
  /// Each has `points` numbers, or that many for each fit, or none if it is not needed. A row with
  /// a number that is not finite is left out.
  std::vector<Numbers> columns;
  /// The program's parameters, free ones first. Each has one number, or one for each fit.
  std::vector<std::vector<double>> slots;
  /// FitPhase::starting or FitPhase::projecting.
  int first_phase = FitPhase::starting;

  [[nodiscard]] bool varies(const Numbers& column) const { return column.size > points; }
  [[nodiscard]] double slot(std::size_t index, std::size_t fit) const {
    return slots[index][slots[index].size() > 1 ? fit : 0];
  }
};

/// For one thread at a time. A fit's record does not depend on the other fits in its block.
class BlockSolver {
 public:
  virtual ~BlockSolver() = default;

  /// Returns a FitRecord for each fit in turn, which lasts until the next call.
  virtual std::span<const double> solve(const FitBlock& block) = 0;
};

/// The task must outlive the solver.
[[nodiscard]] std::unique_ptr<BlockSolver> make_lane_solver(const BlockTask& task);

}  // namespace talweg
