// Reductions over a block of rows: sums, Gram matrices and QR factors.
#include "eval/instruction.hpp"
#include "eval/kernels.hpp"
#include "eval/simd/lanes.hpp"
#include "kernel/serial.hpp"
#include "kernel/triangle.hpp"

namespace talweg::TALWEG_TARGET {
namespace {

constexpr std::size_t column_step = slot_vectors * lane_count;

// The products of `tile` by `tile` columns fill most of the vector registers.
constexpr int tile = lane_count == 8 ? 4 : 3;
constexpr int widest_tile = lane_count == 8 ? 7 : 4;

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

void leave_out(double* slot, const double* presence, std::size_t vectors) {
  for (std::size_t at = 0; at < vectors * lane_count; at += lane_count)
    where(Lanes::load(presence + at) < Lanes(0), Lanes(0), Lanes::load(slot + at)).store(slot + at);
}

HWY_INLINE double dot(const double* a, const double* b, std::size_t vectors) {
  Lanes total(0);
  for (std::size_t row = 0; row < vectors * lane_count; row += lane_count) {
    total = fma(Lanes::load(a + row), Lanes::load(b + row), total);
  }
  return total.sum();
}

// Takes every column, and keeps a vector for each product.
template <bool first>
struct IntoVectors {
  [[nodiscard]] HWY_INLINE static std::size_t column(std::size_t k) { return k; }
  HWY_INLINE void add(std::size_t entry, Lanes sum) const {
    double* accumulator = accumulators + entry * lane_count;
    (first ? sum : sum + Lanes::load(accumulator)).store(accumulator);
  }

  double* accumulators;
};

// Takes the listed columns, and keeps a number for each product.
struct IntoNumbers {
  [[nodiscard]] HWY_INLINE std::size_t column(std::size_t k) const { return listed[k]; }
  HWY_INLINE void add(std::size_t entry, Lanes sum) const { triangle[entry] += sum.sum(); }

  double* triangle;
  const std::size_t* listed;
};

struct Tile {
  const double* block;
  std::size_t vectors;
  std::size_t row;
  std::size_t column;
};

// Visits the entries of a tile; on the diagonal, only its upper triangle.
template <int width, bool diagonal, class Visit>
HWY_INLINE void for_entries(Visit visit) {
#pragma GCC unroll 8
  for (int j = 0; j < width; ++j) {
#pragma GCC unroll 8
    for (int i = 0; i < (diagonal ? j + 1 : tile); ++i) visit(i, j);
  }
}

template <int width, bool diagonal, class Into>
void fold_tile(const Tile& at, Into into) {
  const auto left = [&](int i) { return into.column(at.row + i); };
  const auto right = [&](int j) { return into.column(at.column + j); };
  Lanes sums[diagonal ? width : tile][width];
  for_entries<width, diagonal>([&](int i, int j) { sums[i][j] = Lanes(0); });
  for (const double* row = at.block; row < at.block + at.vectors * lane_count; row += lane_count) {
    for_entries<width, diagonal>([&](int i, int j) {
      sums[i][j] = fma(Lanes::load(row + left(i) * column_step),
                       Lanes::load(row + right(j) * column_step), sums[i][j]);
    });
  }
  for_entries<width, diagonal>(
      [&](int i, int j) { into.add(packed(left(i), right(j)), sums[i][j]); });
}

// The tiles of one column, from `at.row` down to `end_row` or to the diagonal.
template <int width, class Into>
void fold_tile_column(Tile at, std::size_t end_row, std::size_t columns, Into into) {
  if constexpr (width > 1) {
    if (columns - at.column < width) return fold_tile_column<width - 1>(at, end_row, columns, into);
  }
  for (; at.row < at.column && at.row < end_row; at.row += tile) fold_tile<width, false>(at, into);
  if (at.row < end_row) fold_tile<width, true>(at, into);
}

// So few columns that all their products fit in the registers at once.
template <int width, class Into>
void fold_one_tile(const Tile& at, std::size_t columns, Into into) {
  if constexpr (width > 1) {
    if (columns < width) return fold_one_tile<width - 1>(at, columns, into);
  }
  fold_tile<width, true>(at, into);
}

// A band of the triangle's rows at a time, whose columns of the block stay in the first cache.
template <class Into>
void fold_tiles(const double* block, std::size_t columns, std::size_t vectors, Into into) {
  if (columns > 0 && columns <= widest_tile)
    return fold_one_tile<widest_tile>({block, vectors, 0, 0}, columns, into);
  constexpr std::size_t cached_bytes = 24 << 10;
  constexpr std::size_t band = cached_bytes / (block_vectors * sizeof(Lanes));
  for (std::size_t row = 0; row < columns; row += band) {
    for (std::size_t column = row; column < columns; column += tile)
      fold_tile_column<tile>({block, vectors, row, column}, row + band, columns, into);
  }
}

void fold_gram(const double* block, std::size_t columns, std::size_t vectors, double* accumulators,
               bool first) {
  if (first) return fold_tiles(block, columns, vectors, IntoVectors<true>{accumulators});
  fold_tiles(block, columns, vectors, IntoVectors<false>{accumulators});
}

void fold_wide_gram(const double* block, std::size_t columns, std::size_t vectors, double* triangle,
                    std::size_t* room) {
  std::size_t listed = 0;
  for (std::size_t j = 0; j < columns; ++j) {
    const double* column = block + j * column_step;
    if (dot(column, column, vectors) != 0) room[listed++] = j;
  }
  fold_tiles(block, listed, vectors, IntoNumbers{triangle, room});
}

// Several columns at a time, so that their sums do not wait for one another.
template <int width>
void fold_some_edges(const double* block, const double* last, std::size_t vectors,
                     double* accumulators) {
  Lanes sums[2 * width];
  for (Lanes& sum : sums) sum = Lanes(0);
  for (std::size_t row = 0; row < vectors * lane_count; row += lane_count) {
#pragma GCC unroll 8
    for (int j = 0; j < width; ++j) {
      const Lanes entry = Lanes::load(block + j * column_step + row);
      sums[2 * j] = fma(entry, entry, sums[2 * j]);
      sums[2 * j + 1] = fma(entry, Lanes::load(last + row), sums[2 * j + 1]);
    }
  }
  const bool has_last = block + (width - 1) * column_step == last;
#pragma GCC unroll 8
  for (int k = 0; k < 2 * width; ++k) {
    if (k + 1 < 2 * width || !has_last) IntoVectors<false>{accumulators}.add(k, sums[k]);
  }
}

void fold_edges(const double* block, std::size_t columns, std::size_t vectors,
                double* accumulators) {
  constexpr std::size_t widest = 4;
  constexpr decltype(&fold_some_edges<1>) by_width[] = {fold_some_edges<1>, fold_some_edges<2>,
                                                        fold_some_edges<3>, fold_some_edges<4>};
  for (std::size_t j = 0; j < columns; j += widest) {
    by_width[columns - j < widest ? columns - j - 1 : widest - 1](
        block + j * column_step, block + (columns - 1) * column_step, vectors,
        accumulators + 2 * j * lane_count);
  }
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
  const auto at = [&](std::size_t k) { return Lanes::load(accumulators + k * lane_count); };
  std::size_t k = 0;
#if defined(__AVX2__)
  // Each step halves two vectors and puts what is left of them side by side.
  const auto pair = [](Lanes a, Lanes b) {
    return Lanes(hn::ConcatEven(tag, b.raw, a.raw)) + Lanes(hn::ConcatOdd(tag, b.raw, a.raw));
  };
  const auto four = [&](std::size_t i) {
    return pair(pair(at(i), at(i + 1)), pair(at(i + 2), at(i + 3)));
  };
  for (; k + lane_count <= count; k += lane_count)
    (lane_count == 4 ? four(k) : pair(four(k), four(k + 4))).store_unaligned(totals + k);
#endif
  for (; k < count; ++k) totals[k] = at(k).sum();
}

double add_serial(double* values, std::size_t count, double unit, SerialSums<double>* levels) {
  static_assert(serial_group == 8);
  Lanes largest(count > 0 ? ::fabs(values[0] * unit) : 0);
  for (int level = 0; level < serial_levels; ++level, count /= serial_group) {
    SerialSums<Lanes> sums = {Lanes(0), Lanes(0), Lanes(0)};
    for (std::size_t row = 1; row < count; row += lane_count) {
      const Lanes next = load_up_to(values + row, count - row) * Lanes(unit);
      sums.add(load_up_to(values + row - 1, count - row) * Lanes(unit), next);
      if (level == 0) largest = larger(largest, abs(next));
    }
    levels[level].products += sums.products.sum();
    levels[level].squared_products += sums.squared_products.sum();
    levels[level].squares += sums.squares.sum();
    for (std::size_t k = 0; k < count / serial_group; ++k) {
      const double* v = values + k * serial_group;
      values[k] = ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]));
    }
  }
  return hn::GetLane(hn::MaxOfLanes(tag, largest.raw));
}

Extremes extremes(const double* values, std::size_t count) {
  Lanes least(values[0]);
  Lanes most(values[0]);
  Lanes sum(0);
  for (std::size_t row = 0; row < count; row += lane_count) {
    const Lanes next = load_up_to(values + row, count - row);
    const Lanes seen =
        count - row < lane_count ? where(Mask::first(count - row), next, most) : next;
    least = hn::Min(least.raw, seen.raw);
    most = hn::Max(most.raw, seen.raw);
    sum = sum + next;
  }
  return {hn::GetLane(hn::MinOfLanes(tag, least.raw)), hn::GetLane(hn::MaxOfLanes(tag, most.raw)),
          sum.sum()};
}

bool all_above(const double* values, std::size_t count, double floor) {
  constexpr std::size_t together = 4 * lane_count;
  const auto is_good = [&](std::size_t row) {
    const Lanes next = Lanes::load_unaligned(values + row);
    return next > Lanes(floor) && next < Lanes(HUGE_VAL);
  };
  std::size_t row = 0;
  for (; row + together <= count; row += together) {
    if (any(!(is_good(row) && is_good(row + lane_count) && is_good(row + 2 * lane_count) &&
              is_good(row + 3 * lane_count))))
      return false;
  }
  for (; row + lane_count <= count; row += lane_count) {
    if (any(!is_good(row))) return false;
  }
  for (; row < count; ++row) {
    if (!(values[row] > floor && values[row] < HUGE_VAL)) return false;
  }
  return true;
}

}  // namespace

const Reductions& reductions() {
  static constexpr Reductions table = {add_up,         clear_tail, leave_out, fold_gram,
                                       fold_wide_gram, fold_edges, fold_qr,   sum_lanes,
                                       all_above,      add_serial, extremes};
  return table;
}

}  // namespace talweg::TALWEG_TARGET
