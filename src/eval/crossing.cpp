// The operations that need whole columns: cumsum, convolve and interp.
#include "eval/crossing.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <functional>
#include <numeric>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "core/fail.hpp"
#include "eval/vectors.hpp"

namespace talweg {
namespace {

// Summing the products keeps the relative accuracy of every row, which the far tail of a decay
// needs under a Poisson loss. An FFT's error is relative to the largest row, so it is used only
// where the sums would be slow.
constexpr std::size_t most_direct_taps = 8192;

void convolve_directly(std::span<const double> a, std::span<const double> b,
                       std::span<double> out) {
  const auto whole_tiles = [](std::size_t count) {
    return (count + convolution_tile - 1) / convolution_tile * convolution_tile;
  };
  const std::size_t rows = whole_tiles(out.size());
  const std::size_t taps = whole_tiles(b.size());
  const AlignedDoubles memory(2 * rows + convolution_tile + taps);
  double* sums = memory.data();
  double* signal = sums + rows + convolution_tile;
  double* response = signal + rows;
  std::fill(sums + rows, response + taps, 0.0);
  std::ranges::copy(a, signal);
  std::ranges::copy(b, response);
  convolver().sum_products(signal, rows, response, taps, sums);
  std::copy_n(sums, out.size(), out.begin());
}

void convolve_by_fft(std::span<const double> a, std::span<const double> b, std::span<double> out) {
  Eigen::FFT<double> fft;
  fft.SetFlag(Eigen::FFT<double>::HalfSpectrum);
  std::vector<double> padded(std::bit_ceil(a.size() + b.size()));
  const auto size = static_cast<Eigen::Index>(padded.size());
  const auto transform = [&](std::span<const double> column) {
    std::fill(std::ranges::copy(column, padded.begin()).out, padded.end(), 0.0);
    std::vector<std::complex<double>> spectrum(padded.size() / 2 + 1);
    fft.fwd(spectrum.data(), padded.data(), size);
    return spectrum;
  };
  std::vector<std::complex<double>> product = transform(a);
  std::ranges::transform(product, transform(b), product.begin(), std::multiplies());
  fft.inv(padded.data(), product.data(), size);
  std::copy_n(padded.begin(), std::min(out.size(), a.size() + b.size() - 1), out.begin());
}

// Drops the zeros at both ends, and returns how many there were at the front.
std::size_t trim_zeros(std::span<const double>& column) {
  const std::size_t leading =
      std::ranges::find_if(column, [](double value) { return value != 0; }) - column.begin();
  column = column.subspan(leading);
  while (!column.empty() && column.back() == 0) column = column.first(column.size() - 1);
  return leading;
}

// Row i of `out` is the sum over j of a[i - j]·b[j]. From the first row at which either is not
// finite, it is NaN.
void convolve_columns(std::span<const double> a, std::span<const double> b, std::span<double> out) {
  std::size_t rows = 0;
  while (rows < a.size() && std::isfinite(a[rows]) && (rows >= b.size() || std::isfinite(b[rows])))
    ++rows;
  std::ranges::fill(out.first(rows), 0.0);
  std::ranges::fill(out.subspan(rows), NAN);
  const std::size_t delay = trim_zeros(a) + trim_zeros(b);
  if (a.empty() || b.empty() || delay >= rows) return;
  out = out.subspan(delay, rows - delay);
  a = a.first(std::min(a.size(), out.size()));
  b = b.first(std::min(b.size(), out.size()));
  if (b.size() > a.size()) std::swap(a, b);
  if (b.size() <= most_direct_taps) return convolve_directly(a, b, out);
  convolve_by_fft(a, b, out);
}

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
      const double along = at[row] - x[next - 1];
      out[row] = slope_wanted ? slope : y[next - 1] + (along == 0 ? 0 : slope * along);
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
