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
using base::Mask;

constexpr std::size_t per_cache_line = 8;

HWY_INLINE void fetch(const double* address) { __builtin_prefetch(address, 0, 2); }

// The first `count` numbers, which are fewer than the lanes, and then zeros.
HWY_INLINE Lanes load_first(const double* numbers, std::size_t count) {
#if defined(__AVX2__)
  return base::hn::MaskedLoad(Mask::first(count).raw, base::tag, numbers);
#else
  HWY_ALIGN double padded[lane_count] = {};
  for (std::size_t lane = 0; lane < count; ++lane) padded[lane] = numbers[lane];
  return Lanes::load(padded);
#endif
}

HWY_INLINE Mask first_lanes(std::size_t count) {
  return Mask::first(count < lane_count ? count : lane_count);
}

HWY_INLINE Lanes load_up_to(const double* numbers, std::size_t count) {
  return count >= lane_count ? Lanes::load_unaligned(numbers) : load_first(numbers, count);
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

void standardise_rows(const DenseBlock& block, const double* const* rows,
                      const double* const* later, const double* centre, const double* inverse) {
  const std::size_t width = block.width;
  const std::size_t whole = width - width % lane_count;
  const Lanes last_centre = Lanes::load(centre + whole);
  const Lanes last_inverse = Lanes::load(inverse + whole);
  for (std::size_t row = 0; row < block.rows; ++row) {
    const double* x = rows[row];
    const double* ahead = later[row];
    double* z = block.values + row * block.stride;
    for (std::size_t j = 0; j < whole; j += lane_count) {
      fetch(ahead + j);
      ((Lanes::load_unaligned(x + j) - Lanes::load(centre + j)) * Lanes::load(inverse + j))
          .store(z + j);
    }
    fetch(ahead + whole);
    fetch(ahead + width - 1);
    ((load_first(x + whole, width - whole) - last_centre) * last_inverse).store(z + whole);
  }
}

void project_rows(const DenseBlock& block, const double* coefficients, double* scores,
                  const double* const* later) {
  constexpr std::size_t group = 4;
  static_assert(block_rows % group == 0);
  for (std::size_t row = 0; row < block.rows; row += group) {
    const double* z = block.values + row * block.stride;
    Lanes sums[group] = {Lanes(0), Lanes(0), Lanes(0), Lanes(0)};
    for (std::size_t j = 0; j < block.width; j += lane_count) {
      const Lanes w = load_up_to(coefficients + j, block.width - j);
      fetch(later[row / 2] + j);
      fetch(later[row / 2 + 1] + j);
#pragma GCC unroll 4
      for (std::size_t k = 0; k < group; ++k)
        sums[k] = fma(Lanes::load(z + k * block.stride + j), w, sums[k]);
    }
#pragma GCC unroll 4
    for (std::size_t k = 0; k < group; ++k) scores[row + k] = sums[k].sum();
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
                                   std::size_t first, double* out) {
  const std::size_t left = block.width + 1 - first;
  if constexpr (vectors > 1) {
    if (left <= (vectors - 1) * lane_count)
      return add_columns<vectors - 1, squared>(block, factors, first, out);
  }
  Lanes sums[vectors];
#pragma GCC unroll 8
  for (Lanes& sum : sums) sum = Lanes(0);
  for (std::size_t row = 0; row < block.rows; ++row) {
    const Lanes factor(factors[row]);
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

void add_block_rows(const DenseBlock& block, const double* factors, bool squared, double* out) {
  for (std::size_t first = 0; first <= block.width;) {
    first += squared ? add_columns<4, true>(block, factors, first, out)
                     : add_columns<8, false>(block, factors, first, out);
  }
}

void weigh_rows(const DenseBlock& block, const double* factors) {
  HWY_ALIGN double roots[block_rows];
  for (std::size_t row = 0; row < block.rows; row += lane_count)
    sqrt(Lanes::load(factors + row)).store(roots + row);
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

// Returns the sum of the rows' factors.
template <std::size_t group>
double add_group_products(const double* rows, std::size_t width, const double* centre,
                          const double* curvatures, const double* direction, double* product) {
  const std::size_t whole = width - width % lane_count;
  const auto centred = [&](std::size_t k, std::size_t j) {
    return Lanes::load_unaligned(rows + k * width + j) - Lanes::load(centre + j);
  };
  Lanes factors[group];
#pragma GCC unroll 4
  for (Lanes& factor : factors) factor = Lanes(0);
  for (std::size_t j = 0; j < whole; j += lane_count) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < group; ++k)
      factors[k] = fma(centred(k, j), Lanes::load_unaligned(direction + j), factors[k]);
  }
  double total = 0;
#pragma GCC unroll 4
  for (std::size_t k = 0; k < group; ++k) {
    const double* row = rows + k * width;
    double score = direction[width] + factors[k].sum();
    for (std::size_t j = whole; j < width; ++j) score += (row[j] - centre[j]) * direction[j];
    score *= curvatures[k];
    for (std::size_t j = whole; j < width; ++j) product[j] += (row[j] - centre[j]) * score;
    factors[k] = Lanes(score);
    total += score;
  }
  for (std::size_t j = 0; j < whole; j += lane_count) {
    Lanes sum = Lanes::load_unaligned(product + j);
#pragma GCC unroll 4
    for (std::size_t k = 0; k < group; ++k) {
      fetch(rows + (group + k) * width + j);
      sum = fma(centred(k, j), factors[k], sum);
    }
    sum.store_unaligned(product + j);
  }
  return total;
}

void add_products(const double* values, std::size_t rows, std::size_t width, const double* centre,
                  const double* curvatures, const double* direction, double* product) {
  for (std::size_t row = 0; row < rows;) {
    const bool grouped = row + 4 <= rows;
    const auto add = grouped ? add_group_products<4> : add_group_products<1>;
    product[width] +=
        add(values + row * width, width, centre, curvatures + row, direction, product);
    row += grouped ? 4 : 1;
  }
}

}  // namespace

const TrainKernels& train_kernels() {
  static constexpr TrainKernels table = {survey_responses, survey_rows,    standardise_rows,
                                         project_rows,     apply_loss,     add_block_rows,
                                         weigh_rows,       add_block_gram, add_products};
  return table;
}

}  // namespace talweg::training::TALWEG_TARGET
