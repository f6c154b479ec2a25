// Folding tall columns into a small triangle, a block of rows at a time.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "eval/executor.hpp"
#include "eval/kernels.hpp"
#include "eval/native.hpp"

namespace talweg {

/// For columns C: the Gram matrix CᵀC, or the factor R of C = QR, which keeps twice the digits and
/// costs about three times as much. Either is a packed triangle (kernel/triangle.hpp).
/// `edges` is a Gram matrix of which only the diagonal and the last column are wanted.
enum class Fold { gram, qr, edges };

/// A fold in progress, in memory that belongs to the caller.
class Folder {
 public:
  /// `accumulators` is aligned, with a vector for each entry of the triangle, or only a number if
  /// the fold `is_wide`.
  Folder(Fold kind, std::size_t columns, double* accumulators);

  /// Whether a triangle of vectors would no longer stay in the cache.
  [[nodiscard]] static bool is_wide(std::size_t columns) { return columns > 64; }

  /// Takes in the first `rows` of a block, which it may overwrite.
  void add(double* block, std::size_t rows);
  /// Those that native code can add to the accumulators in place of `add`, once they are `open`.
  [[nodiscard]] Products products() const;
  void open();
  /// A wide fold can take minutes, so it answers a request to stop. Its triangle is then NaN.
  [[nodiscard]] bool gives_up();
  /// Writes the triangle of all that was added.
  void finish(double* triangle) const;

 private:
  [[nodiscard]] std::size_t accumulated() const;

  const Reductions& reductions_ = reductions();
  std::size_t lanes_ = interpreter().lanes;
  Fold kind_;
  std::size_t columns_;
  double* accumulators_;
  bool in_vectors_;
  bool empty_ = true;
  std::vector<std::size_t> room_;
};

/// Folds columns that are already stored: row i of column j is `entries[i·row_step +
/// j·column_step]`.
void fold_stored(Fold kind, const double* entries, std::size_t rows, std::size_t columns,
                 std::size_t row_step, std::size_t column_step, std::span<double> triangle);

/// Makes `total` the triangle of its own rows and those of `part` together.
void merge_folds(Fold kind, std::size_t columns, std::span<const double> part,
                 std::span<double> total);

}  // namespace talweg
