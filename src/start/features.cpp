// Drawing rows in proportion to the squared residuals, and frequencies from their periodogram.
#include "start/features.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <numeric>
#include <unsupported/Eigen/FFT>

#include "core/order.hpp"
#include "problem/curve/problem.hpp"

namespace talweg::start {
namespace {

constexpr double most_cycles_a_row = 16;

std::vector<double> weighted_response(const FitProblem& sample) {
  std::vector<double> values(sample.rows.count);
  for (std::size_t row = 0; row < values.size(); ++row)
    values[row] = sample.response()[row] * precision_at(sample, row);
  return values;
}

// The Nyquist limit, in cycles over the range. Uneven rows can show frequencies above that of their
// typical spacing, so the lower quartile of the gaps sets it. A small sample looks less far.
double most_cycles(std::span<const double> times, double range, std::size_t all_rows) {
  const auto rows = static_cast<double>(times.size());
  if (all_rows > times.size())
    return std::min(0.5 * static_cast<double>(all_rows),
                    (rows > 2000 ? most_cycles_a_row : 2) * rows);
  std::vector<double> gaps(times.begin(), times.end());
  std::ranges::sort(gaps);
  std::adjacent_difference(gaps.begin(), gaps.end(), gaps.begin());
  gaps[0] = 0;
  std::erase_if(gaps, [&](double gap) { return gap <= 1e-9 * range; });
  return std::min(0.5 * range / order_statistic(gaps, gaps.size() / 4), most_cycles_a_row * rows);
}

// The highest peaks of the periodogram, strongest first, in cycles over the range of `times`. The
// signal is put on a fine grid, padded with zeros, and transformed.
std::vector<double> strongest_cycles(std::span<const double> times, std::span<const double> signal,
                                     std::size_t all_rows) {
  constexpr std::ptrdiff_t most_peaks = 8;
  const auto [first, last] = std::ranges::minmax(times);
  const double range = last - first;
  if (!(range > 0) || !std::isfinite(range + std::reduce(times.begin(), times.end()))) return {};
  const double limit = most_cycles(times, range, all_rows);
  const bool is_long = limit > 10'000;
  const std::size_t oversampling = is_long ? 2 : 4;
  const auto bins = static_cast<std::size_t>(static_cast<double>(oversampling) * limit);
  const std::size_t cells = std::bit_ceil(bins + 4);
  const double mean =
      std::reduce(signal.begin(), signal.end()) / static_cast<double>(signal.size());
  std::vector<double> grid(oversampling * cells);
  for (std::size_t row = 0; row < times.size(); ++row) {
    grid[std::lround((times[row] - first) / range * static_cast<double>(cells))] +=
        signal[row] - mean;
  }
  thread_local Eigen::FFT<double> transform(Eigen::FFT<double>::impl_type(),
                                            Eigen::FFT<double>::HalfSpectrum);
  std::vector<std::complex<double>> spectrum;
  transform.fwd(spectrum, grid);
  if (is_long) transform.impl().clear();

  const auto power = [&](double bin) { return std::norm(spectrum[static_cast<std::size_t>(bin)]); };
  std::vector<double> peaks;
  for (std::size_t k = 1; k <= bins; ++k) {
    const auto bin = static_cast<double>(k);
    if (power(bin) > power(bin - 1) && power(bin) >= power(bin + 1)) peaks.push_back(bin);
  }
  const auto count = std::min(std::ssize(peaks), most_peaks);
  std::ranges::partial_sort(peaks, peaks.begin() + count, std::greater(), power);
  peaks.resize(count);
  for (double& peak : peaks) peak /= static_cast<double>(oversampling);
  return peaks;
}

}  // namespace

Features::Features(const FitProblem& sample, std::size_t all_rows)
    : Features(sample, weighted_response(sample), all_rows) {}

Features::Features(const FitProblem& sample, std::vector<double> residuals, std::size_t all_rows)
    : signal_(std::move(residuals)), cumulative_(signal_.size()), all_rows_(all_rows) {
  const std::size_t rows = signal_.size();
  for (double& value : signal_) value = std::isnan(value) ? 0 : value;
  const double level = median(signal_);
  // With one predictor the rows are in its order, and a moving sum brings out faint peaks.
  const std::size_t radius =
      sample.prepared->predictors.size() == 1 ? std::min<std::size_t>(1 + rows / 300, 16) : 0;
  double total = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    double excess = 0;
    for (std::size_t k = row - std::min(row, radius); k < std::min(row + radius + 1, rows); ++k)
      excess += signal_[k] - level;
    cumulative_[row] = total += excess * excess;
  }
  for (std::size_t row = 0; row < rows; ++row) signal_[row] *= precision_at(sample, row);
}

std::size_t Features::draw_row(Random& random) const {
  constexpr double chance_of_any_row = 0.25;
  if (random.uniform() < chance_of_any_row || !std::isnormal(cumulative_.back()))
    return random.below(cumulative_.size());
  return std::ranges::lower_bound(cumulative_, random.uniform() * cumulative_.back()) -
         cumulative_.begin();
}

double Features::draw_cycles(NodeId key, const std::function<std::vector<double>()>& times,
                             Random& random) {
  if (partner_ > 0) return std::exchange(partner_, 0);
  const auto [known, added] = cycles_.try_emplace(key);
  if (added) {
    known->second = strongest_cycles(times(), signal_, all_rows_);
    work_ += 100 * static_cast<double>(std::min(all_rows_, 32 * signal_.size()));
  }
  // A mixture of guesses, chosen by one uniform number.
  const std::vector<double>& peaks = known->second;
  const double kind = random.uniform();
  if (peaks.empty() || kind < 0.2)
    return log_uniform(0.1, 0.25 * static_cast<double>(signal_.size()), random);
  const auto draw_peak = [&] {
    return peaks[static_cast<std::size_t>(std::pow(random.uniform(), 3) *
                                          static_cast<double>(peaks.size()))];
  };
  const double peak = draw_peak();
  if (kind < 0.6) return peak;
  // The peak of a damped or drifting wave is broad.
  if (kind < 0.7) return std::abs(peak + 0.5 * random.normal());
  // It may be a harmonic, as of a squared sine.
  const double other = draw_peak();
  if (kind < 0.84 || peak == other) return peak / (random.uniform() < 0.7 ? 2 : 3);
  // Two peaks may be the sides of a beat, or a carrier and its sideband.
  const double apart = std::abs(peak - other);
  std::array pair =
      kind < 0.95 ? std::array{(peak + other) / 2, apart / 2} : std::array{peak, apart};
  if (random.uniform() < 0.5) std::swap(pair[0], pair[1]);
  partner_ = pair[1];
  return pair[0];
}

}  // namespace talweg::start
