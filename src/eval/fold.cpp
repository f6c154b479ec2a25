// Folding tall columns into a small triangle, a block of rows at a time.
#include "eval/fold.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "core/interrupt.hpp"
#include "eval/vectors.hpp"
#include "kernel/triangle.hpp"

namespace talweg {
namespace {

// With more, the tiles of `fold_gram` leave little to gain, and their code is far shorter.
constexpr std::size_t most_native_columns = 20;

// So few take less time than setting up a block.
constexpr std::size_t most_plain_products = 400;

void multiply_plainly(const double* entries, std::size_t rows, std::size_t columns,
                      std::size_t row_step, std::size_t column_step, double* triangle) {
  for (std::size_t j = 0; j < columns; ++j) {
    for (std::size_t i = 0; i <= j; ++i) {
      double total = 0;
      for (std::size_t at = 0; at < rows * row_step; at += row_step)
        total += entries[at + i * column_step] * entries[at + j * column_step];
      *triangle++ = total;
    }
  }
}

}  // namespace

Folder::Folder(Fold kind, std::size_t columns, double* accumulators)
    : kind_(kind),
      columns_(columns),
      accumulators_(accumulators),
      in_vectors_(kind == Fold::edges || (kind == Fold::gram && !is_wide(columns))) {
  if (kind == Fold::gram && is_wide(columns)) room_.resize(columns);
}

std::size_t Folder::accumulated() const {
  return kind_ == Fold::edges ? 2 * columns_ - 1 : triangle_size(columns_);
}

Products Folder::products() const {
  if (kind_ == Fold::edges) return is_wide(columns_) ? Products::none : Products::edges;
  return kind_ == Fold::gram && columns_ <= most_native_columns ? Products::all : Products::none;
}

void Folder::open() {
  if (std::exchange(empty_, false))
    std::fill_n(accumulators_, accumulated() * (in_vectors_ ? lanes_ : 1), 0.0);
}

void Folder::add(double* block, std::size_t rows) {
  const std::size_t vectors = (rows + lanes_ - 1) / lanes_;
  reductions_.clear_tail(block, columns_, rows);
  if (in_vectors_ && kind_ == Fold::gram) {
    reductions_.fold_gram(block, columns_, vectors, accumulators_, std::exchange(empty_, false));
    return;
  }
  open();
  if (kind_ == Fold::edges) {
    reductions_.fold_edges(block, columns_, vectors, accumulators_);
  } else if (kind_ == Fold::gram) {
    reductions_.fold_wide_gram(block, columns_, vectors, accumulators_, room_.data());
  } else {
    reductions_.fold_qr(block, columns_, vectors, accumulators_);
  }
}

bool Folder::gives_up() {
  if (!is_wide(columns_) || !interrupted()) return false;
  open();
  std::fill_n(accumulators_, accumulated() * (in_vectors_ ? lanes_ : 1), NAN);
  return true;
}

void Folder::finish(double* triangle) const {
  const std::size_t size = triangle_size(columns_);
  if (empty_) {
    std::fill_n(triangle, size, 0.0);
  } else if (kind_ == Fold::edges) {
    std::fill_n(triangle, size, 0.0);
    reductions_.sum_lanes(accumulators_, accumulated(), accumulators_);
    for (std::size_t j = 0; j < columns_; ++j) {
      triangle[packed(j, j)] = accumulators_[2 * j];
      if (j + 1 < columns_) triangle[packed(j, columns_ - 1)] = accumulators_[2 * j + 1];
    }
  } else if (in_vectors_) {
    reductions_.sum_lanes(accumulators_, size, triangle);
  } else {
    std::copy_n(accumulators_, size, triangle);
  }
}

void fold_stored(Fold kind, const double* entries, std::size_t rows, std::size_t columns,
                 std::size_t row_step, std::size_t column_step, std::span<double> triangle) {
  if (kind == Fold::gram && rows * triangle.size() <= most_plain_products)
    return multiply_plainly(entries, rows, columns, row_step, column_step, triangle.data());
  const Transfers& moves = transfers();
  const std::size_t lanes = interpreter().lanes;
  const std::size_t block_rows = block_vectors * lanes;
  const std::size_t slot = slot_vectors * lanes;
  const AlignedDoubles memory(columns * slot +
                              triangle.size() * (Folder::is_wide(columns) ? 1 : lanes));
  Folder folder(kind, columns, memory.data() + columns * slot);
  for (std::size_t first = 0; first < rows; first += block_rows) {
    const std::size_t count = std::min(block_rows, rows - first);
    for (std::size_t column = 0; column < columns; ++column) {
      moves.load(memory.data() + column * slot, entries + first * row_step + column * column_step,
                 static_cast<std::ptrdiff_t>(row_step), count);
    }
    folder.add(memory.data(), count);
  }
  folder.finish(triangle.data());
}

void merge_folds(Fold kind, std::size_t columns, std::span<const double> part,
                 std::span<double> total) {
  if (kind != Fold::qr) {
    std::ranges::transform(total, part, total.begin(), std::plus());
    return;
  }
  const std::size_t rows = 2 * columns;
  std::vector<double> stacked(rows * columns);
  for (std::size_t j = 0; j < columns; ++j) {
    std::copy_n(&total[triangle_size(j)], j + 1, &stacked[j * rows]);
    std::copy_n(&part[triangle_size(j)], j + 1, &stacked[j * rows + columns]);
  }
  fold_stored(kind, stacked.data(), rows, columns, 1, rows, total);
}

}  // namespace talweg
