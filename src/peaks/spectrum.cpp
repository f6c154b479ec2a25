// Sorting and binning a spectrum.
#include "peaks/spectrum.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/order.hpp"

namespace talweg::peak_search {
namespace {

// Where neighbours are often equal, y is counted in steps.
double counting_step(std::span<const double> y) {
  std::size_t ties = 0;
  for (std::size_t row = 1; row < y.size(); ++row) ties += y[row] == y[row - 1] ? 1 : 0;
  return ties > y.size() / 20 && ties + 1 < y.size() ? least_change(y) : 0;
}

double rounding_noise(Interval range, double step) {
  const auto [lowest, highest] = range;
  if (lowest == highest) return lowest == 0 ? 1 : std::abs(lowest);
  return std::max({1e-6 * (highest - lowest), 1e-13 * std::abs(highest), step / 2});
}

void summarize_y(Spectrum& spectrum) {
  spectrum.weighted_y.resize(spectrum.size());
  std::ranges::transform(spectrum.y, spectrum.precision, spectrum.weighted_y.begin(),
                         std::multiplies());
  const auto [lowest, highest] = std::ranges::minmax(spectrum.y);
  spectrum.y_range = {lowest, highest};
}

}  // namespace

RowRange Spectrum::rows_in(Interval interval) const {
  return {static_cast<std::size_t>(std::ranges::lower_bound(x, interval.lower) - x.begin()),
          static_cast<std::size_t>(std::ranges::upper_bound(x, interval.upper) - x.begin())};
}

double Spectrum::spacing_at(double at) const {
  const std::size_t row = rows_in({at, at}).first;
  std::array<double, 13> gaps;
  std::size_t count = 0;
  for (std::size_t next = std::max<std::size_t>(row, 7) - 6; next < std::min(row + 7, size());
       ++next) {
    if (x[next] > x[next - 1]) gaps[count++] = x[next] - x[next - 1];
  }
  if (count == 0) return extent() / static_cast<double>(size());
  std::nth_element(gaps.data(), gaps.data() + count / 2, gaps.data() + count);
  return gaps[count / 2];
}

double Spectrum::resolution_at(double at) const {
  // A longer gap is not chance: rows were left out, as on a clipped top.
  constexpr double most_spacings = 4;
  constexpr double widths_seen = 1.5;
  at = std::clamp(at, x.front(), x.back());
  const std::size_t row = rows_in({at, at}).first;
  double to_third = infinity;
  for (std::size_t first = std::max<std::size_t>(row, 3) - 3; first <= row && first + 2 < size();
       ++first)
    to_third = std::min(to_third, std::max(at - x[first], x[first + 2] - at));
  const double spacing = spacing_at(at);
  return std::clamp(to_third / widths_seen, spacing, most_spacings * spacing);
}

Spectrum Spectrum::binned(std::size_t factor) const {
  Spectrum bins = {.least_noise = least_noise / std::sqrt(static_cast<double>(factor)),
                   .step = step / static_cast<double>(factor)};
  for (std::size_t first = 0; first < size(); first += factor) {
    double weight = 0;
    double shift = 0;
    double total = 0;
    for (std::size_t row = first; row < std::min(first + factor, size()); ++row) {
      const double share = precision[row] * precision[row];
      weight += share;
      shift += share * (x[row] - x[first]);
      total += share * y[row];
    }
    bins.x.push_back(x[first] + shift / weight);
    bins.y.push_back(total / weight);
    bins.precision.push_back(std::sqrt(weight));
  }
  summarize_y(bins);
  return bins;
}

Spectrum sorted_spectrum(std::span<const double> x, std::span<const double> y,
                         std::span<const double> precision) {
  Spectrum spectrum;
  for (const std::size_t row : rising_order(x)) {
    spectrum.x.push_back(x[row]);
    spectrum.y.push_back(y[row]);
    spectrum.precision.push_back(precision[row]);
  }
  spectrum.step = counting_step(spectrum.y);
  summarize_y(spectrum);
  spectrum.least_noise = rounding_noise(spectrum.y_range, spectrum.step);
  return spectrum;
}

double least_change(std::span<const double> y) {
  double least = infinity;
  for (std::size_t row = 1; row < y.size(); ++row) {
    if (y[row] != y[row - 1]) least = std::min(least, std::abs(y[row] - y[row - 1]));
  }
  return least;
}

}  // namespace talweg::peak_search
