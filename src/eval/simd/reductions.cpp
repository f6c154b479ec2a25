// Reductions over a block of rows: sums, Gram matrices and QR factors.
#include "eval/kernels.hpp"
#include "eval/simd/lanes.hpp"
#include "kernel/triangle.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

constexpr std::size_t column_step = slot_vectors * lane_count;

// The products of `tile` by `tile` columns fill most of the vector registers.
constexpr int tile = lane_count == 8 ? 4 : 3;

void add_up(const double* slot, std::size_t count, double* accumulator) {
  Lanes total(0);
  std::size_t row = 0;
  for (; row + lane_count <= count; row += lane_count) total = total + Lanes::load(slot + row);
  if (row < count)
    total = total + where(Mask::first(count - row), Lanes::load(slot + row), Lanes(0));
  (Lanes::load(accumulator) + total).store(accumulator);
}

void clear_tail(double* block, std::size_t columns, std::size_t count) {
  const std::size_t kept = count % lane_count;
  if (kept == 0) return;
  for (std::size_t column = 0; column < columns; ++column) {
    double* last = block + column * column_step + count - kept;
    where(Mask::first(kept), Lanes::load(last), Lanes(0)).store(last);
  }
}

struct Tile {
  const double* block;
  std::size_t vectors;
  double* accumulators;
  bool first;
  std::size_t row;
  std::size_t column;
};

// Visits the entries of a tile; on the diagonal, only its upper triangle.
template <int width, bool diagonal, class Visit>
HWY_INLINE void for_entries(Visit visit) {
#pragma GCC unroll 4
  for (int j = 0; j < width; ++j) {
#pragma GCC unroll 4
    for (int i = 0; i < tile; ++i) {
      if (!diagonal || i <= j) visit(i, j);
    }
  }
}

template <int width, bool diagonal>
void fold_tile(const Tile& at) {
  const double* left = at.block + at.row * column_step;
  const double* right = at.block + at.column * column_step;
  const auto accumulator = [&](int i, int j) {
    return at.accumulators + packed(at.row + i, at.column + j) * lane_count;
  };
  Lanes sums[tile][width];
  for_entries<width, diagonal>([&](int i, int j) { sums[i][j] = Lanes(0); });
  for (std::size_t row = 0; row < at.vectors * lane_count; row += lane_count) {
    for_entries<width, diagonal>([&](int i, int j) {
      sums[i][j] = fma(Lanes::load(left + i * column_step + row),
                       Lanes::load(right + j * column_step + row), sums[i][j]);
    });
  }
  if (!at.first) {
    for_entries<width, diagonal>(
        [&](int i, int j) { sums[i][j] = sums[i][j] + Lanes::load(accumulator(i, j)); });
  }
  for_entries<width, diagonal>([&](int i, int j) { sums[i][j].store(accumulator(i, j)); });
}

template <int width>
void fold_tile_column(Tile at, std::size_t columns_left) {
  if constexpr (width > 1) {
    if (columns_left < width) return fold_tile_column<width - 1>(at, columns_left);
  }
  for (; at.row < at.column; at.row += tile) fold_tile<width, false>(at);
  fold_tile<width, true>(at);
}

void fold_gram(const double* block, std::size_t columns, std::size_t vectors, double* accumulators,
               bool first) {
  for (std::size_t column = 0; column < columns; column += tile) {
    fold_tile_column<tile>({block, vectors, accumulators, first, 0, column}, columns - column);
  }
}

HWY_INLINE double dot(const double* a, const double* b, std::size_t vectors) {
  Lanes total(0);
  for (std::size_t row = 0; row < vectors * lane_count; row += lane_count) {
    total = fma(Lanes::load(a + row), Lanes::load(b + row), total);
  }
  return total.sum();
}

// One Householder reflection for each column, acting on a row of R and on the block.
void fold_qr(double* block, std::size_t columns, std::size_t vectors, double* triangle) {
  // Below this the squares underflow, and the reflection would not be orthogonal.
  constexpr double negligible = 1e-290;
  for (std::size_t j = 0; j < columns; ++j) {
    const double* below = block + j * column_step;
    const double below_squared = dot(below, below, vectors);
    if (below_squared < negligible) continue;
    double& diagonal = triangle[packed(j, j)];
    const double length = ::copysign(::sqrt(diagonal * diagonal + below_squared), diagonal);
    const double head = diagonal + length;
    const double scale = 1 / (length * head);
    diagonal = -length;
    for (std::size_t k = j + 1; k < columns; ++k) {
      double* other = block + k * column_step;
      const double amount = (head * triangle[packed(j, k)] + dot(below, other, vectors)) * scale;
      triangle[packed(j, k)] -= amount * head;
      for (std::size_t row = 0; row < vectors * lane_count; row += lane_count) {
        fma(Lanes(-amount), Lanes::load(below + row), Lanes::load(other + row)).store(other + row);
      }
    }
  }
}

void sum_lanes(const double* accumulators, std::size_t count, double* totals) {
  for (std::size_t k = 0; k < count; ++k)
    totals[k] = Lanes::load(accumulators + k * lane_count).sum();
}

bool all_above(const double* values, std::size_t count, double floor) {
  std::size_t row = 0;
  for (; row + lane_count <= count; row += lane_count) {
    const Lanes next = Lanes::load_unaligned(values + row);
    if (any(!(next > Lanes(floor) && next < Lanes(HUGE_VAL)))) return false;
  }
  for (; row < count; ++row) {
    if (!(values[row] > floor && values[row] < HUGE_VAL)) return false;
  }
  return true;
}

}  // namespace

const Reductions& reductions() {
  static constexpr Reductions table = {add_up,  clear_tail, fold_gram,
                                       fold_qr, sum_lanes,  all_above};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
