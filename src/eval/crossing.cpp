// The operations that need whole columns: cumsum, convolve and interp.
#include "eval/crossing.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/fail.hpp"
#include "eval/convolution.hpp"

namespace talweg {
namespace {

// The first point beyond `at`. Queries mostly come in order, so it looks beside `guess` first.
template <class Before>
std::size_t next_point(std::span<const double> x, double at, std::size_t guess, Before before) {
  for (const std::size_t next : {guess + 1, guess, guess - 1, guess + 2}) {
    if (next > x.size()) continue;
    if ((next == 0 || !before(at, x[next - 1])) && (next == x.size() || before(at, x[next])))
      return next;
  }
  return std::ranges::upper_bound(x, at, before) - x.begin();
}

template <class Before>
void interpolate(bool slope_wanted, std::span<const double> at, std::span<const double> x,
                 std::span<const double> y, std::span<double> out, Before before) {
  if (!std::ranges::is_sorted(x, before)) fail("the second argument of interp must be in order");
  std::size_t next = 0;
  for (std::size_t row = 0; row < at.size(); ++row) {
    next = next_point(x, at[row], next, before);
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
