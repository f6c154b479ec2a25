// The vector code of training: standardised blocks of rows, losses, gradients and Gram matrices.
#include "eval/simd/lanes.hpp"
#include "kernel/link_loss.hpp"
#include "kernel/loss.hpp"
#include "talweg/train.hpp"
#include "train/rows/kernels.hpp"

namespace talweg::training::TALWEG_TARGET {
namespace {

namespace base = ::talweg::TALWEG_TARGET;
using base::lane_count;
using base::Lanes;
using base::load_first;
using base::load_up_to;
using base::Mask;

constexpr std::size_t per_cache_line = 8;

HWY_INLINE void fetch(const double* address) { __builtin_prefetch(address, 0, 2); }

HWY_INLINE Mask first_lanes(std::size_t count) {
  return Mask::first(count < lane_count ? count : lane_count);
}

ResponseSums survey_responses(const double* y, const double* weights, std::size_t rows) {
  Lanes weight(0);
  Lanes sum(0);
  Lanes lowest(y[0]);
  Lanes highest(y[0]);
  Lanes lightest(HUGE_VAL);
  for (std::size_t row = 0; row < rows; row += lane_count) {
    const Mask live = first_lanes(rows - row);
    const Lanes value = load_up_to(y + row, rows - row);
    const Lanes share = weights != nullptr ? load_up_to(weights + row, rows - row)
                                           : where(live, Lanes(1), Lanes(0));
    weight = weight + share;
    sum = fma(share, value, sum);
    lowest = where(live && value < lowest, value, lowest);
    highest = where(live && value > highest, value, highest);
    lightest = where(live && share < lightest, share, lightest);
  }
  const auto least = [](Lanes lanes) {
    return base::hn::GetLane(base::hn::MinOfLanes(base::tag, lanes.raw));
  };
  ResponseSums found{weight.sum(),     sum.sum(),       least(lowest),
                     -least(-highest), least(lightest), false};
  for (std::size_t row = 0; row < rows && !found.has_others; row += lane_count) {
    const Lanes value = load_up_to(y + row, rows - row);
    found.has_others =
        any(first_lanes(rows - row) && value > Lanes(found.lowest) && value < Lanes(found.highest));
  }
  return found;
}

void survey_rows(const double* values, std::size_t rows, std::size_t width, const double* weights,
                 const double* shift, double* sums, double* squares, double* largest) {
  constexpr std::size_t group = 8;
  for (std::size_t first = 0; first < rows; first += group) {
    const std::size_t end = first + group < rows ? first + group : rows;
    for (std::size_t j = 0; j < width; j += lane_count) {
      const Lanes origin = Lanes::load(shift + j);
      Lanes sum = Lanes::load(sums + j);
      Lanes square = Lanes::load(squares + j);
      Lanes most = Lanes::load(largest + j);
      const double* ahead = values + (first + 2 * group) * width + j * group;
      for (std::size_t row = first; row < end; ++row, ahead += lane_count) {
        fetch(ahead);
        const Lanes offset = load_up_to(values + row * width + j, width - j) - origin;
        const Lanes weighted = weights != nullptr ? offset * Lanes(weights[row]) : offset;
        sum = sum + weighted;
        square = fma(weighted, offset, square);
        most = base::hn::Max(most.raw, abs(offset).raw);
      }
      sum.store(sums + j);
      square.store(squares + j);
      most.store(largest + j);
    }
  }
}

// Lane k is the sum of the lanes of the kth vector.
HWY_INLINE Lanes lane_sums(Lanes (&vectors)[lane_count]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 3
  for (std::size_t count = lane_count / 2; count > 0; count /= 2) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < count; ++k) {
      const auto low = vectors[2 * k].raw;
      const auto high = vectors[2 * k + 1].raw;
      vectors[k] = base::hn::Add(base::hn::ConcatEven(base::tag, high, low),
                                 base::hn::ConcatOdd(base::tag, high, low));
    }
  }
#endif
  return vectors[0];
}

// It takes whole groups of rows, so the last may have some of the later ones.
void project_rows(const DenseBlock& given, const double* const* rows, std::size_t lead,
                  const double* centre, const double* inverse, const double* coefficients,
                  double* scores) {
  static_assert(block_rows % lane_count == 0);
  const DenseBlock block = given;
  const std::size_t whole = block.width - block.width % lane_count;
  const std::size_t rest = block.width - whole;
  const Lanes last_coefficients = load_first(coefficients + whole, rest);
  for (std::size_t row = 0; row < block.rows; row += lane_count) {
    Lanes sums[lane_count];
#pragma GCC unroll 8
    for (Lanes& sum : sums) sum = Lanes(0);
    const auto add = [&](std::size_t j, Lanes weights, auto load) __attribute__((always_inline)) {
      const Lanes origin = Lanes::load(centre + j);
      const Lanes unit = Lanes::load(inverse + j);
      double* z = block.values + row * block.stride + j;
#pragma GCC unroll 8
      for (std::size_t k = 0; k < lane_count; ++k, z += block.stride) {
        if (j % per_cache_line == 0) __builtin_prefetch(rows[row + k + lead] + j);
        const Lanes standard = (load(rows[row + k] + j) - origin) * unit;
        standard.store(z);
        sums[k] = fma(standard, weights, sums[k]);
      }
    };
    for (std::size_t j = 0; j < whole; j += lane_count)
      add(j, Lanes::load_unaligned(coefficients + j),
          [](const double* x) { return Lanes::load_unaligned(x); });
    add(whole, last_coefficients, [&](const double* x) { return load_first(x, rest); });
    lane_sums(sums).store(scores + row);
  }
}

// The kernel's cost is twice this loss.
HWY_INLINE ScoreLoss<Lanes> huber_loss(const LossShape& shape, Lanes residual) {
  const auto [cost, weight] = robust_charge(Loss::huber, residual, Lanes(shape.scale));
  const Lanes share = curvature_share(Loss::huber, residual, Lanes(shape.scale));
  return {Lanes(0.5) * cost, weight * residual, weight * larger(share, Lanes(shape.outlier_share))};
}

// Flattened, so that the kernels' choice among losses is made when compiling.
[[gnu::flatten]] void apply_loss(const LossShape& shape, double intercept, std::size_t rows,
                                 RowValues& values, LossSums* totals) {
  const Lanes zero(0);
  Lanes sum(0);
  Lanes slope_squares(0);
  Lanes misclassified(0);
  for (std::size_t row = 0; row < rows; row += lane_count) {
    const Mask live = first_lanes(rows - row);
    const Lanes weight = Lanes::load(values.weight + row);
    const auto weighed = [&](Lanes value) { return where(live, weight * value, zero); };
    const Lanes y = Lanes::load(values.y + row);
    const Lanes score = Lanes(intercept) + Lanes::load(values.score + row);
    // The intercept and y may share a large offset, which is taken off first.
    const Lanes residual = (Lanes(intercept) - y) + Lanes::load(values.score + row);
    ScoreLoss<Lanes> loss{Lanes(0.5) * residual * residual, residual, Lanes(1)};
    if (shape.kind == TrainLoss::huber) {
      loss = huber_loss(shape, residual);
    } else if (shape.kind == TrainLoss::poisson) {
      loss = poisson_loss(score, y, totals != nullptr);
    } else if (shape.kind == TrainLoss::logistic) {
      const Mask positive = y == Lanes(shape.positive);
      loss = logistic_loss(score, positive, totals != nullptr);
      const Mask right = where(positive, score, -score) > zero;
      misclassified = misclassified + where(live && !right, weight, zero);
    }
    weighed(loss.slope).store(values.slope + row);
    weighed(loss.curvature).store(values.curvature + row);
    sum = sum + weighed(loss.value);
    slope_squares = slope_squares + weighed(loss.slope * loss.slope);
  }
  if (totals == nullptr) return;
  totals->loss += sum.sum();
  totals->slope_squares += slope_squares.sum();
  totals->misclassified += misclassified.sum();
}

// Adds up to `vectors` vectors of columns from `first` on, and returns how many columns that was.
template <std::size_t vectors, bool squared>
HWY_INLINE std::size_t add_columns(const DenseBlock& block, const double* factors,
                                   std::size_t first, double* out, const double* const* later) {
  const std::size_t left = block.width + 1 - first;
  if constexpr (vectors > 1) {
    if (left <= (vectors - 1) * lane_count)
      return add_columns<vectors - 1, squared>(block, factors, first, out, later);
  }
  Lanes sums[vectors];
#pragma GCC unroll 8
  for (Lanes& sum : sums) sum = Lanes(0);
  for (std::size_t row = 0; row < block.rows; ++row) {
    const Lanes factor(factors[row]);
#pragma GCC unroll 4
    for (std::size_t k = 0; k < vectors * lane_count; k += 2 * per_cache_line)
      fetch(later[row / 2] + first + k + row % 2 * per_cache_line);
#pragma GCC unroll 8
    for (std::size_t k = 0; k < vectors; ++k) {
      const Lanes z = Lanes::load(block.values + row * block.stride + first + k * lane_count);
      sums[k] = fma(factor, squared ? z * z : z, sums[k]);
    }
  }
#pragma GCC unroll 8
  for (std::size_t k = 0; k < vectors; ++k) {
    double* at = out + first + k * lane_count;
    const std::size_t count = left - k * lane_count;
    if (k + 1 < vectors || count >= lane_count) {
      (Lanes::load_unaligned(at) + sums[k]).store_unaligned(at);
      continue;
    }
    HWY_ALIGN double last[lane_count];
    sums[k].store(last);
    for (std::size_t lane = 0; lane < count; ++lane) at[lane] += last[lane];
  }
  return vectors * lane_count;
}

void add_block_rows(const DenseBlock& block, const double* factors, bool squared, double* out,
                    const double* const* later) {
  for (std::size_t first = 0; first <= block.width;) {
    first += squared ? add_columns<4, true>(block, factors, first, out, later)
                     : add_columns<8, false>(block, factors, first, out, later);
  }
}

void weigh_rows(const DenseBlock& given, const double* factors) {
  const DenseBlock block = given;
  HWY_ALIGN double roots[block_rows];
  bool differ = false;
  for (std::size_t row = 0; row < block.rows; row += lane_count) {
    const Lanes factor = Lanes::load(factors + row);
    if (any(first_lanes(block.rows - row) && !(factor == Lanes(1)))) differ = true;
    sqrt(factor).store(roots + row);
  }
  if (!differ) return;
  const std::size_t width = block.width;
  for (std::size_t row = 0; row < block.rows; ++row) {
    double* z = block.values + row * block.stride;
    const Lanes root(roots[row]);
    for (std::size_t j = 0; j <= width; j += lane_count) (Lanes::load(z + j) * root).store(z + j);
  }
}

// A tile of the Gram matrix is `tile_rows` by up to `tile_vectors`, and fills the registers.
constexpr std::size_t tile_rows = 4;
constexpr std::size_t tile_vectors = lane_count == 8 ? 6 : 3;

// Returns how far `ahead` has been fetched.
template <std::size_t vectors>
const double* add_tile(const DenseBlock& block, std::size_t i, std::size_t j, double* gram,
                       const double* ahead) {
  if constexpr (vectors > 1) {
    if (i + tile_rows - j <= (vectors - 1) * lane_count)
      return add_tile<vectors - 1>(block, i, j, gram, ahead);
  }
  const std::size_t stride = block.stride;
  Lanes sums[tile_rows * vectors];
#pragma GCC unroll 24
  for (std::size_t k = 0; k < tile_rows * vectors; ++k) {
    sums[k] = Lanes(0);
    __builtin_prefetch(gram + (i + k / vectors) * stride + j + k % vectors * lane_count);
  }
  const double* end = block.values + block.rows * stride;
  for (const double* z = block.values; z < end; z += stride, ahead += per_cache_line / 2) {
    fetch(ahead);
#pragma GCC unroll 24
    for (std::size_t k = 0; k < tile_rows * vectors; ++k) {
      sums[k] =
          fma(Lanes(z[i + k / vectors]), Lanes::load(z + j + k % vectors * lane_count), sums[k]);
    }
  }
#pragma GCC unroll 24
  for (std::size_t k = 0; k < tile_rows * vectors; ++k) {
    double* at = gram + (i + k / vectors) * stride + j + k % vectors * lane_count;
    (Lanes::load(at) + sums[k]).store(at);
  }
  return ahead;
}

void add_block_gram(const DenseBlock& block, double* gram, const double* ahead) {
  const double* enough = ahead + block.rows * block.width;
  // A panel of the block's columns stays in the first cache while the others pass by.
  for (std::size_t j = 0; j <= block.width; j += tile_vectors * lane_count) {
    for (std::size_t i = j - j % tile_rows; i <= block.width; i += tile_rows) {
      if (ahead < enough) {
        ahead = add_tile<tile_vectors>(block, i, j, gram, ahead);
      } else {
        add_tile<tile_vectors>(block, i, j, gram, block.values);
      }
    }
  }
}

}  // namespace

const TrainKernels& train_kernels() {
  static constexpr TrainKernels table = {survey_responses, survey_rows, project_rows,  apply_loss,
                                         add_block_rows,   weigh_rows,  add_block_gram};
  return table;
}

}  // namespace talweg::training::TALWEG_TARGET
