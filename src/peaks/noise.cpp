// Estimating the noise from residuals in which peaks may remain.
#include "peaks/noise.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::peak_search {
namespace {

double squared(double value) { return value * value; }

// Each has the noise's variance as its mean, and ignores a slope.
std::vector<double> squared_bends(std::span<const double> residual) {
  std::vector<double> bends(residual.size());
  for (std::size_t row = 0; row < bends.size(); ++row) {
    const std::size_t middle = std::clamp<std::size_t>(row, 1, bends.size() - 2);
    bends[row] = squared(residual[middle - 1] - 2 * residual[middle] + residual[middle + 1]) / 6;
  }
  return bends;
}

// The mean of the squares that are within 3.5 standard deviations.
double trimmed_mean(std::span<const double> squares) {
  double mean = infinity;
  for (int round = 0; round < 12; ++round) {
    double total = 0;
    double count = 0;
    for (const double square : squares) {
      total += square <= 12 * mean ? square : 0;
      count += square <= 12 * mean ? 1 : 0;
    }
    const double last = mean;
    mean = 1.007 * total / count;
    if (mean >= 0.99 * last) break;
  }
  return mean;
}

// How fast the variance grows with the signal, where it clearly does.
double growth_with_signal(std::span<const double> bends, std::span<const double> signal,
                          double usual) {
  double excess = 0;
  double weight = 0;
  for (std::size_t row = 0; row < bends.size(); ++row) {
    excess += (bends[row] - usual) * std::abs(signal[row]);
    weight += squared(signal[row]);
  }
  return excess > 6 * usual * std::sqrt(weight) ? excess / weight : 0;
}

// From the median size of second differences between runs of rows, which peaks do little to move.
std::vector<double> inflation_by_width(std::span<const double> residual,
                                       std::span<const double> variance) {
  constexpr double median_of_chi_square = 0.455;
  const std::size_t size = residual.size();
  const RunningSums sums(size,
                         [&](std::size_t row) { return residual[row] / std::sqrt(variance[row]); });
  std::vector<double> inflation = {1};
  bool correlated = false;
  for (std::size_t run = 2; run <= std::min<std::size_t>(size / 16, 128); run *= 2) {
    std::vector<double> squares;
    const std::size_t stride = std::max({run / 4, size / 8192, std::size_t{1}});
    squares.reserve(size / stride + 1);
    for (std::size_t first = 0; first + 3 * run <= size; first += stride) {
      squares.push_back(squared(sums.bend(first, run)));
    }
    const auto length = static_cast<double>(run);
    const double found = middle_value(std::move(squares)) / (6 * length * median_of_chi_square);
    correlated |= found > 1.2 + 7 * std::sqrt(length / static_cast<double>(size));
    inflation.push_back(std::max(inflation.back(), 1.2 * found));
  }
  if (!correlated) inflation.clear();
  return inflation;
}

}  // namespace

double Noise::inflation_at(double rows) const {
  if (white()) return 1;
  const auto level = static_cast<std::size_t>(std::ceil(std::log2(std::clamp(rows, 1.0, 1e9))));
  return inflation[std::min(level, inflation.size() - 1)];
}

double Noise::variance_along(std::span<const double> change) const {
  double size = 0;
  double noise = 0;
  double quiet = 0;
  double roughness = 0;
  for (std::size_t row = 0; row < change.size(); ++row) {
    size += squared(change[row]);
    noise += squared(change[row]) * variance[row];
    quiet += squared(change[row]) * quiet_variance[row];
    if (row > 0) roughness += squared(change[row] - change[row - 1]);
  }
  if (!(size > 0)) return variance[0];
  // For a Gaussian bump, this is its width at half height.
  return (noise + quiet * (inflation_at(1.665 * std::sqrt(size / roughness)) - 1)) / size;
}

Noise Noise::without(RowRange rows, std::span<const double> signal) const {
  Noise part = {.inflation = inflation};
  part.quiet_variance.assign(rows.of(quiet_variance).begin(), rows.of(quiet_variance).end());
  part.variance = part.quiet_variance;
  for (std::size_t k = 0; k < rows.size(); ++k) {
    part.variance[k] =
        std::max(part.variance[k], variance[rows.first + k] - growth * std::abs(signal[k]));
  }
  return part;
}

Noise Noise::with_misfit(std::span<const double> residual) const {
  const RunningSums squares(residual.size(),
                            [&](std::size_t row) { return squared(residual[row]); });
  Noise raised = *this;
  for (std::size_t row = 0; row < residual.size(); ++row) {
    const double local = squares.mean_near(row, 16);
    if (local > 2.5 * variance[row]) raised.variance[row] = 4 * local;
  }
  return raised;
}

Noise estimate_noise(const Spectrum& spectrum, std::span<const double> residual,
                     std::span<const double> signal) {
  const std::vector<double> bends = squared_bends(residual);
  const RunningSums sums(bends.size(), [&](std::size_t row) { return bends[row]; });
  const RunningSums above(bends.size(),
                          [&](std::size_t row) { return squared(std::max(residual[row], 0.0)); });
  const RunningSums below(bends.size(),
                          [&](std::size_t row) { return squared(std::min(residual[row], 0.0)); });
  const double usual = trimmed_mean(bends);
  const double growth = growth_with_signal(bends, signal, usual);
  Noise noise = {std::vector<double>(bends.size()), std::vector<double>(bends.size())};
  for (std::size_t row = 0; row < bends.size(); ++row) {
    // Local means are noisy, so each replaces the usual one only where it clearly differs.
    // Sharp lines that are not yet fitted must not hide their neighbours or one another. Unlike
    // noise, they are brief, or lie on one side of zero.
    const double two_sided = 8 * std::min(above.mean_near(row, 16), below.mean_near(row, 16));
    const double plausible = std::max(std::min(4 * sums.mean_near(row, 4), two_sided), 2 * usual);
    const double wide = sums.mean_near(row, 64);
    const double narrow = std::min(sums.mean_near(row, 16), plausible);
    const double broad = wide < 0.5 * usual   ? 1.25 * wide
                         : wide < 1.5 * usual ? usual
                                              : std::min(wide, 2 * narrow);
    const double least = squared(spectrum.least_noise * spectrum.precision[row]);
    const double counted = growth * std::abs(signal[row]);
    noise.variance[row] = std::max({narrow > 2 * broad ? narrow : broad + counted, counted, least});
    noise.quiet_variance[row] = std::max(std::min(broad, 2 * usual), least);
  }
  noise.growth = growth;
  noise.inflation = inflation_by_width(residual, noise.variance);
  return noise;
}

}  // namespace talweg::peak_search
