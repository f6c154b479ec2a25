// The weighted columns [J r] of a model that is called, kept whole so that secants can correct
// them.
#pragma once

#include <span>
#include <vector>

#include "eval/fold.hpp"

namespace talweg::squares {

class StoredTable {
 public:
  StoredTable(std::size_t rows, std::size_t size) : rows_(rows), entries_(rows * (size + 1)) {}

  /// The residuals are the last.
  [[nodiscard]] std::span<double> column(std::size_t k) {
    return std::span(entries_).subspan(k * rows_, rows_);
  }
  [[nodiscard]] std::span<double> entries() { return entries_; }

  /// Folds the columns, which were filled in at `point`.
  void fold(std::span<const double> point, Fold kind, std::span<double> triangle);
  /// Carries them from the point of the last fold to another, which has these residuals, by
  /// Broyden's update (1965).
  void move_by_secant(std::span<const double> point, std::span<const double> residuals);

 private:
  std::size_t rows_;
  std::vector<double> entries_;
  std::vector<double> point_;
};

}  // namespace talweg::squares
