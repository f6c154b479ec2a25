// The operations that need whole columns: cumsum, convolve and interp.
#include "eval/crossing.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/fail.hpp"

namespace talweg {
namespace {

void convolve_columns(std::span<const double> a, std::span<const double> b, std::span<double> out) {
  std::ranges::fill(out, 0.0);
  for (std::size_t j = 0; j < std::min(b.size(), a.size()); ++j) {
    if (b[j] == 0) continue;
    for (std::size_t i = j; i < a.size(); ++i) out[i] += a[i - j] * b[j];
  }
}

template <class Before>
void interpolate(bool slope_wanted, std::span<const double> at, std::span<const double> x,
                 std::span<const double> y, std::span<double> out, Before before) {
  if (!std::ranges::is_sorted(x, before)) fail("the second argument of interp must be in order");
  for (std::size_t row = 0; row < at.size(); ++row) {
    const std::size_t next = std::ranges::upper_bound(x, at[row], before) - x.begin();
    if (std::isnan(at[row])) {
      out[row] = at[row];
    } else if (next == 0 || next == x.size()) {
      out[row] = slope_wanted ? 0 : y[next == 0 ? 0 : next - 1];
    } else {
      const double slope = (y[next] - y[next - 1]) / (x[next] - x[next - 1]);
      out[row] = slope_wanted ? slope : y[next - 1] + slope * (at[row] - x[next - 1]);
    }
  }
}

}  // namespace

void cross_rows(Op op, std::span<const double> a, std::span<const double> b,
                std::span<const double> c, std::span<double> out) {
  if (a.empty()) return;
  if (op == Op::cumsum) {
    std::partial_sum(a.begin(), a.end(), out.begin());
  } else if (op == Op::convolve) {
    convolve_columns(a, b, out);
  } else if (b.front() <= b.back()) {
    interpolate(op == Op::interp_slope, a, b, c, out, std::less());
  } else {
    interpolate(op == Op::interp_slope, a, b, c, out, std::greater());
  }
}

}  // namespace talweg
