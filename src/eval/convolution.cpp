// Convolving two columns. Summing the products keeps the relative accuracy of every row, which the
// far tail of a decay needs under a Poisson loss. Only where that would be slow is an FFT used,
// whose error is relative to the largest row.
#include "eval/convolution.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "eval/vectors.hpp"

namespace talweg {
namespace {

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

}  // namespace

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

}  // namespace talweg
