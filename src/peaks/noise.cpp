// Estimating the noise from residuals in which peaks may remain.
#include "peaks/noise.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/vectors.hpp"
#include "problem/noise/deviation.hpp"

namespace talweg::peak_search {
namespace {

// The radii, in rows, of the windows over which the local variance is measured.
constexpr std::size_t short_radius = 4;
constexpr std::size_t middle_radius = 16;
constexpr std::size_t long_radius = 64;

double squared(double value) { return value * value; }

// Second differences, which ignore a slope, scaled to have the noise's variance.
std::vector<double> bends_of(std::span<const double> residual) {
  std::vector<double> bends(residual.size());
  for (std::size_t row = 0; row < bends.size(); ++row) {
    const std::size_t middle = std::clamp<std::size_t>(row, 1, bends.size() - 2);
    bends[row] =
        (residual[middle - 1] - 2 * residual[middle] + residual[middle + 1]) * (1 / std::sqrt(6.0));
  }
  return bends;
}

// How fast the variance grows with the signal, where it clearly does.
double growth_with_signal(std::span<const double> bends, std::span<const double> signal,
                          double usual) {
  double excess = 0;
  double weight = 0;
  for (std::size_t row = 0; row < bends.size(); ++row) {
    excess += (squared(bends[row]) - usual) * std::abs(signal[row]);
    weight += squared(signal[row]);
  }
  return excess > 6 * usual * std::sqrt(weight) ? excess / weight : 0;
}

// From the median size of second differences between runs of rows, which peaks do little to move.
std::vector<double> inflation_by_width(std::span<const double> residual,
                                       std::span<const double> variance) {
  const std::size_t size = residual.size();
  const RunningSums sums(size,
                         [&](std::size_t row) { return residual[row] / std::sqrt(variance[row]); });
  std::vector<double> inflation = {1};
  bool correlated = false;
  for (std::size_t run = 2; run <= std::min<std::size_t>(size / 16, 128); run *= 2) {
    std::vector<double> bends;
    const std::size_t stride = std::max({run / 4, size / 4096, std::size_t{1}});
    for (std::size_t first = 0; first + 3 * run <= size; first += stride)
      bends.push_back(sums.bend(first, run));
    const auto length = static_cast<double>(run);
    const double found = squared(median_deviation(bends, 0)) / (6 * length);
    // White noise gives 1, with a scatter that grows as the runs get fewer.
    correlated |= found > 1.2 + 7 * std::sqrt(length / static_cast<double>(size));
    inflation.push_back(std::max(inflation.back(), 1.2 * found));
  }
  if (!correlated) inflation.clear();
  return inflation;
}

// Of AR(1) noise, by the transformation of Prais and Winsten (1954).
double autoregressive_deviance(std::span<const double> residual, std::span<const double> variance) {
  constexpr double greatest_correlation = 0.9999;
  double now = 0;
  double before = 0;
  double product = 0;
  for (std::size_t row = 1; row < residual.size(); ++row) {
    const double weight = 1 / variance[row];
    now += weight * squared(residual[row]);
    before += weight * squared(residual[row - 1]);
    product += weight * residual[row] * residual[row - 1];
  }
  const double correlation = product > 0 ? std::min(product / before, greatest_correlation) : 0;
  const double fresh = 1 - squared(correlation);
  const double innovations = now - correlation * (2 * product - correlation * before) +
                             fresh * squared(residual[0]) / variance[0];
  return static_cast<double>(residual.size()) * std::log(innovations) - std::log(fresh);
}

// Of white noise on a random walk, whose best forecast is exponential smoothing (Muth, 1960). The
// forecast remembers about `memory` rows.
double drifting_deviance(std::span<const double> residual, std::span<const double> variance,
                         std::size_t memory) {
  const double gain = 1 / static_cast<double>(memory);
  double level = gain * std::reduce(residual.data(), residual.data() + memory);
  double innovations = 0;
  for (std::size_t row = 0; row < residual.size(); ++row) {
    innovations += squared(residual[row] - level) / variance[row];
    level = (1 - gain) * level + gain * residual[row];
  }
  return static_cast<double>(residual.size()) * std::log(innovations);
}

}  // namespace

double wandering_deviance(std::span<const double> residual, std::span<const double> variance) {
  const auto rows = static_cast<double>(residual.size());
  double squares = 0;
  for (std::size_t row = 0; row < residual.size(); ++row)
    squares += squared(residual[row]) / variance[row];
  double least = autoregressive_deviance(residual, variance);
  for (const std::size_t memory : {2, 4, 9, 20}) {
    if (memory * memory < residual.size())
      least = std::min(least, drifting_deviance(residual, variance, memory));
  }
  return std::min(rows * std::log(squares), least + std::log(rows));
}

double Noise::inflation_at(double rows) const {
  if (white()) return 1;
  const auto level = static_cast<std::size_t>(std::ceil(std::log2(std::clamp(rows, 1.0, 1e9))));
  return inflation[std::min(level, inflation.size() - 1)];
}

double Noise::variance_along(std::span<const double> change) const {
  double size = 0;
  double noise = 0;
  double correlated = 0;
  double roughness = 0;
  for (std::size_t row = 0; row < change.size(); ++row) {
    size += squared(change[row]);
    noise += squared(change[row]) * variance[row];
    correlated += squared(change[row]) * correlated_variance[row];
    if (row > 0) roughness += squared(change[row] - change[row - 1]);
  }
  if (!(size > 0)) return variance[0];
  const double gaussian_fwhm = 1.665 * std::sqrt(size / roughness);
  return (noise + correlated * (inflation_at(gaussian_fwhm) - 1)) / size;
}

Noise Noise::without(RowRange rows, std::span<const double> signal) const {
  Noise part = {.inflation = inflation};
  part.correlated_variance.assign(rows.of(correlated_variance).begin(),
                                  rows.of(correlated_variance).end());
  part.variance = part.correlated_variance;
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
    const double local = squares.mean_near(row, middle_radius);
    if (local > 2.5 * variance[row]) raised.variance[row] = 4 * local;
  }
  return raised;
}

Noise estimate_noise(const Spectrum& spectrum, std::span<const double> residual,
                     std::span<const double> signal) {
  const std::vector<double> bends = bends_of(residual);
  const RunningSums sums(bends.size(), [&](std::size_t row) { return squared(bends[row]); });
  const RunningSums above(bends.size(),
                          [&](std::size_t row) { return squared(std::max(residual[row], 0.0)); });
  const RunningSums below(bends.size(),
                          [&](std::size_t row) { return squared(std::min(residual[row], 0.0)); });
  const double rms = linalg::norm(bends) / std::sqrt(static_cast<double>(bends.size()));
  const double usual = squared(clipped_deviation(bends, 0, rms));
  const double growth = growth_with_signal(bends, signal, usual);
  Noise noise = {std::vector<double>(bends.size()), std::vector<double>(bends.size())};
  for (std::size_t row = 0; row < bends.size(); ++row) {
    // Local means are noisy, so each replaces the usual one only where it clearly differs.
    // Sharp lines that are not yet fitted must not hide their neighbours or one another. Unlike
    // noise, they are brief, or lie on one side of zero.
    const double two_sided =
        8 * std::min(above.mean_near(row, middle_radius), below.mean_near(row, middle_radius));
    const double plausible =
        std::max(std::min(4 * sums.mean_near(row, short_radius), two_sided), 2 * usual);
    const double wide = sums.mean_near(row, long_radius);
    const double narrow = std::min(sums.mean_near(row, middle_radius), plausible);
    const double broad = wide < 0.5 * usual   ? 1.25 * wide
                         : wide < 1.5 * usual ? usual
                                              : std::min(wide, 2 * narrow);
    const double least = squared(spectrum.least_noise * spectrum.precision[row]);
    const double counted = growth * std::abs(signal[row]);
    noise.variance[row] = std::max({narrow > 2 * broad ? narrow : broad + counted, counted, least});
    noise.correlated_variance[row] = std::max(std::min(broad, 2 * usual), least);
  }
  noise.growth = growth;
  noise.inflation = inflation_by_width(residual, noise.variance);
  return noise;
}

}  // namespace talweg::peak_search
