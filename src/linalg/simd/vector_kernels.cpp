// The SIMD kernels of the minimizers.
#include "linalg/vector_kernels.hpp"

#include <hwy/highway.h>

#include <cmath>

namespace talweg::linalg::TALWEG_TARGET {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<double> doubles;
constexpr std::size_t width = hn::MaxLanes(doubles);
using Pack = hn::Vec<hn::ScalableTag<double>>;

// Stretches of the shared vectors this long stay in the L1 cache while every pair passes over them.
constexpr std::size_t stretch = 1024;

Pack load(const double* from) { return hn::LoadU(doubles, from); }
double total(Pack pack) { return hn::GetLane(hn::SumOfLanes(doubles, pack)); }

double dot(const double* a, const double* b, std::size_t size) {
  Pack even = hn::Zero(doubles);
  Pack odd = even;
  std::size_t i = 0;
  for (; i + 2 * width <= size; i += 2 * width) {
    even = hn::MulAdd(load(a + i), load(b + i), even);
    odd = hn::MulAdd(load(a + i + width), load(b + i + width), odd);
  }
  if (i + width <= size) {
    even = hn::MulAdd(load(a + i), load(b + i), even);
    i += width;
  }
  if (i > 0 && i < size) {
    // The last pack overlaps entries that are already counted.
    const Pack last = hn::Mul(load(a + size - width), load(b + size - width));
    odd = hn::Add(odd, hn::IfThenZeroElse(hn::FirstN(doubles, width - (size - i)), last));
    i = size;
  }
  double sum = total(hn::Add(even, odd));
  for (; i < size; ++i) sum += a[i] * b[i];
  return sum;
}

void move_along(const double* x, double factor, const double* direction, double* out,
                std::size_t size) {
  const Pack factors = hn::Set(doubles, factor);
  std::size_t i = 0;
  for (; i + width <= size; i += width) {
    hn::StoreU(hn::MulAdd(factors, load(direction + i), load(x + i)), doubles, out + i);
  }
  for (; i < size; ++i) out[i] = x[i] + factor * direction[i];
}

void project(const Pairs& pairs, const double* a, const double* b, double* products) {
  const std::size_t whole = pairs.size - pairs.size % width;
  for (std::size_t k = 0; k < pairs.count; ++k) {
    double four[4] = {};
    for (std::size_t i = whole; i < pairs.size; ++i) {
      four[0] += pairs.steps[k][i] * a[i];
      four[1] += pairs.changes[k][i] * a[i];
      four[2] += pairs.steps[k][i] * b[i];
      four[3] += pairs.changes[k][i] * b[i];
    }
    for (std::size_t part = 0; part < 4; ++part) products[4 * k + part] = four[part];
  }
  for (std::size_t begin = 0; begin < whole; begin += stretch) {
    const std::size_t end = begin + stretch < whole ? begin + stretch : whole;
    for (std::size_t k = 0; k < pairs.count; ++k) {
      Pack sa = hn::Zero(doubles), ya = sa, sb = sa, yb = sa;
      for (std::size_t i = begin; i < end; i += width) {
        const Pack s = load(pairs.steps[k] + i), y = load(pairs.changes[k] + i);
        sa = hn::MulAdd(s, load(a + i), sa);
        ya = hn::MulAdd(y, load(a + i), ya);
        sb = hn::MulAdd(s, load(b + i), sb);
        yb = hn::MulAdd(y, load(b + i), yb);
      }
      products[4 * k] += total(sa);
      products[4 * k + 1] += total(ya);
      products[4 * k + 2] += total(sb);
      products[4 * k + 3] += total(yb);
    }
  }
}

void combine(const Pairs& pairs, const double* weights, double factor, const double* first,
             double* out) {
  std::size_t i = 0;
  for (; i + width <= pairs.size; i += width) {
    Pack steps = hn::Zero(doubles);
    Pack changes = hn::Mul(hn::Set(doubles, factor), load(first + i));
    for (std::size_t k = 0; k < pairs.count; ++k) {
      steps = hn::MulAdd(hn::Set(doubles, weights[2 * k]), load(pairs.steps[k] + i), steps);
      changes =
          hn::MulAdd(hn::Set(doubles, weights[2 * k + 1]), load(pairs.changes[k] + i), changes);
    }
    hn::StoreU(hn::Add(steps, changes), doubles, out + i);
  }
  for (; i < pairs.size; ++i) {
    double sum = factor * first[i];
    for (std::size_t k = 0; k < pairs.count; ++k) {
      sum += weights[2 * k] * pairs.steps[k][i] + weights[2 * k + 1] * pairs.changes[k][i];
    }
    out[i] = sum;
  }
}

void times(const double* matrix, std::size_t rows, std::size_t columns, const double* x,
           double* out) {
  for (std::size_t i = 0; i < rows; ++i) out[i] = dot(matrix + i * columns, x, columns);
}

void add_symmetric(double* matrix, std::size_t size, double weight, const double* u,
                   const double* v) {
  for (std::size_t i = 0; i < size; ++i) {
    double* row = matrix + i * size;
    const double a = weight * u[i], b = weight * v[i];
    std::size_t j = 0;
    for (; j + width <= size; j += width) {
      const Pack half = hn::MulAdd(hn::Set(doubles, a), load(v + j), load(row + j));
      hn::StoreU(hn::MulAdd(hn::Set(doubles, b), load(u + j), half), doubles, row + j);
    }
    for (; j < size; ++j) row[j] += a * v[j] + b * u[j];
  }
}

void isolation(const double* coordinates, std::size_t count, std::size_t dimensions, double* out) {
  for (std::size_t k = 0; k < count; ++k) {
    Pack nearest = hn::Set(doubles, HUGE_VAL);
    // The last pack overlaps the one before it.
    for (std::size_t j = 0; j < k && k >= width; j += width) {
      const double* first = coordinates + (j + width < k ? j : k - width);
      Pack sum = hn::Zero(doubles);
      for (std::size_t i = 0; i < dimensions; ++i) {
        const Pack gap =
            hn::Sub(load(first + i * count), hn::Set(doubles, coordinates[i * count + k]));
        sum = hn::MulAdd(gap, gap, sum);
      }
      nearest = hn::Min(nearest, sum);
    }
    out[k] = hn::GetLane(hn::MinOfLanes(doubles, nearest));
    for (std::size_t j = 0; j < k && k < width; ++j) {
      double sum = 0;
      for (std::size_t i = 0; i < dimensions; ++i) {
        const double gap = coordinates[i * count + j] - coordinates[i * count + k];
        sum += gap * gap;
      }
      out[k] = sum < out[k] ? sum : out[k];
    }
  }
}

}  // namespace

const VectorKernels& vector_kernels() {
  static constexpr VectorKernels table = {dot,   move_along,    project,  combine,
                                          times, add_symmetric, isolation};
  return table;
}

}  // namespace talweg::linalg::TALWEG_TARGET
