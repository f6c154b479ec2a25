// Arithmetic on long vectors, which is most of the work in a large problem.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "linalg/vector_kernels.hpp"

namespace talweg::linalg {

using Vector = std::vector<double>;
using In = std::span<const double>;
using Out = std::span<double>;

inline constexpr double epsilon = std::numeric_limits<double>::epsilon();

/// Below this length a plain loop is quicker than a call to a kernel.
inline constexpr std::size_t short_vector = 16;

[[nodiscard]] inline double dot(In a, In b) {
  if (a.size() >= short_vector) return vector_kernels().dot(a.data(), b.data(), a.size());
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

/// out = x + factor * direction. `out` may be either of them.
inline void move_along(In x, double factor, In direction, Out out) {
  if (x.size() >= short_vector) {
    vector_kernels().move_along(x.data(), factor, direction.data(), out.data(), x.size());
    return;
  }
  for (std::size_t i = 0; i < x.size(); ++i) out[i] = x[i] + factor * direction[i];
}

inline void subtract(In a, In b, Out out) { move_along(a, -1, b, out); }

inline void multiply(Out values, double factor) {
  for (double& value : values) value *= factor;
}

inline void copy(In from, Out to) { std::copy(from.begin(), from.end(), to.begin()); }

[[nodiscard]] inline double largest(In values) {
  double most = 0;
  for (const double value : values) most = std::max(most, std::abs(value));
  return most;
}

[[nodiscard]] inline bool all_finite(In values) {
  return std::isfinite(dot(values, values)) ||
         std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

/// The 2-norm, free of overflow and underflow.
[[nodiscard]] inline double norm(In values) {
  const double squares = dot(values, values);
  if ((squares > 1e-280 && squares < 1e280) || std::isnan(squares)) return std::sqrt(squares);
  const double unit = largest(values);
  if (unit == 0 || std::isinf(unit)) return unit;
  double sum = 0;
  for (const double value : values) sum += (value / unit) * (value / unit);
  return unit * std::sqrt(sum);
}

/// The largest of |step[i]| / lengths[i].
[[nodiscard]] inline double relative_size(In step, In lengths) {
  double most = 0;
  for (std::size_t i = 0; i < step.size(); ++i) {
    if (std::abs(step[i]) > most * lengths[i]) most = std::abs(step[i]) / lengths[i];
  }
  return most;
}

inline void zero_if_not_finite(Out values) {
  for (double& value : values) value = std::isfinite(value) ? value : 0;
}

}  // namespace talweg::linalg
