// The strongest frequencies in a signal: it is dropped onto a fine grid, and transformed.
#include "start/periodogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <functional>
#include <numeric>
#include <unsupported/Eigen/FFT>

namespace talweg::start {
namespace {

// Uneven rows can show frequencies above the Nyquist frequency of their typical spacing.
double most_cycles(std::span<const double> times, double range, std::size_t all_rows) {
  const auto rows = static_cast<double>(times.size());
  if (all_rows > times.size())
    return std::min(0.5 * static_cast<double>(all_rows), (rows > 2000 ? 16 : 2) * rows);
  std::vector<double> gaps(times.begin(), times.end());
  std::ranges::sort(gaps);
  std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
  gaps[0] = 0;
  std::erase_if(gaps, [&](double gap) { return gap <= 1e-9 * range; });
  std::ranges::sort(gaps);
  return std::min(0.5 * range / gaps[gaps.size() / 4], 16 * rows);
}

}  // namespace

std::vector<double> strongest_cycles(std::span<const double> times, std::span<const double> signal,
                                     std::size_t all_rows) {
  constexpr std::ptrdiff_t most_peaks = 8;

  const auto [first, last] = std::ranges::minmax(times);
  const double range = last - first;
  if (!(range > 0) || !std::isfinite(range + std::reduce(times.begin(), times.end()))) return {};
  const double limit = most_cycles(times, range, all_rows);
  const bool is_long = limit > 10'000;
  const std::size_t cells = std::bit_ceil(static_cast<std::size_t>((is_long ? 2 : 4) * limit) + 4);
  const std::size_t padding = is_long ? 2 : 4;
  const double mean =
      std::reduce(signal.begin(), signal.end()) / static_cast<double>(signal.size());
  std::vector<double> grid(padding * cells);
  for (std::size_t row = 0; row < times.size(); ++row) {
    grid[std::lround((times[row] - first) / range * static_cast<double>(cells))] +=
        signal[row] - mean;
  }
  thread_local Eigen::FFT<double> transform(Eigen::FFT<double>::impl_type(),
                                            Eigen::FFT<double>::HalfSpectrum);
  std::vector<std::complex<double>> spectrum;
  transform.fwd(spectrum, grid);
  if (is_long) transform.impl().clear();

  std::vector<std::pair<double, double>> peaks;
  for (std::size_t k = 1; static_cast<double>(k) <= limit * static_cast<double>(padding); ++k) {
    const double below = std::sqrt(std::norm(spectrum[k - 1]));
    const double power = std::sqrt(std::norm(spectrum[k]));
    const double above = std::sqrt(std::norm(spectrum[k + 1]));
    if (!(power > below && power >= above)) continue;
    const double shift = 0.5 * (above - below) / (2 * power - below - above);
    peaks.emplace_back(power, (static_cast<double>(k) + shift) / static_cast<double>(padding));
  }
  const auto count = std::min(std::ssize(peaks), most_peaks);
  std::ranges::partial_sort(peaks, peaks.begin() + count, std::greater());
  std::vector<double> cycles;
  cycles.reserve(count);
  for (std::ptrdiff_t k = 0; k < count; ++k) cycles.push_back(peaks[k].second);
  return cycles;
}

}  // namespace talweg::start
