// A histogram of events, whose bins are narrow where the events crowd.
#include "problem/noise/histogram.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <numeric>

#include "core/random.hpp"

namespace talweg {
namespace {

// As a share of the range. Equal events would otherwise be parted without end.
constexpr double narrowest_bin = 1e-9;

// Numbers the equal parts of an interval.
class EvenBins {
 public:
  EvenBins(Interval ends, std::size_t count)
      : lower_(ends.lower),
        density_(static_cast<double>(count) / (ends.upper - ends.lower)),
        last_(static_cast<int>(count) - 1) {}

  int operator()(double x) const {
    return std::clamp(static_cast<int>((x - lower_) * density_), 0, last_);
  }

 private:
  double lower_;
  double density_;
  int last_;
};

std::vector<double> sorted_sample(std::span<const double> events) {
  constexpr std::size_t most = 1024;
  std::vector<double> sample(std::min(events.size(), most));
  for (std::size_t k = 0; k < sample.size(); ++k)
    sample[k] = events[k * events.size() / sample.size()];
  std::ranges::sort(sample);
  return sample;
}

// The step to which the events were rounded, or 0 if no two are equal.
double rounding_step(std::span<const double> sorted) {
  double least = infinity;
  bool ties = false;
  for (std::size_t k = 1; k < sorted.size(); ++k) {
    const double gap = sorted[k] - sorted[k - 1];
    ties = ties || gap == 0;
    if (gap > 0) least = std::min(least, gap);
  }
  return ties && least < infinity ? least : 0;
}

// From the spacings of runs of events (Vasicek, 1976).
double typical_density(std::span<const double> sorted, double events, double least_span) {
  constexpr std::size_t run = 4;
  if (sorted.size() <= run) return events / std::max(sorted.back() - sorted.front(), least_span);
  double logarithms = 0;
  double runs = 0;
  for (std::size_t k = run; k < sorted.size(); k += run, ++runs)
    logarithms += std::log(std::max(sorted[k] - sorted[k - run], least_span));
  return events * run / static_cast<double>(sorted.size()) * std::exp(-logarithms / runs);
}

// By Pearson's test on 16 equal parts, which even events fail about once in a million.
bool is_uneven(std::span<const double> events, Interval bin) {
  constexpr std::size_t fewest_events = 8;
  constexpr double most_chi_square = 60;
  if (events.size() < fewest_events) return false;
  std::array<std::size_t, 16> counts = {};
  const EvenBins part_of(bin, counts.size());
  for (const double event : events) ++counts[part_of(event)];
  const double expected = static_cast<double>(events.size()) / counts.size();
  double squares = 0;
  for (const std::size_t count : counts)
    squares += std::pow(static_cast<double>(count) - expected, 2);
  return squares > most_chi_square * expected;
}

void add_bins(std::span<double> events, Interval bin, double narrowest, Histogram& histogram) {
  const double middle = std::midpoint(bin.lower, bin.upper);
  if (middle - bin.lower < narrowest || !is_uneven(events, bin)) {
    histogram.edges.push_back(bin.upper);
    histogram.counts.push_back(static_cast<double>(events.size()));
    return;
  }
  const std::size_t above =
      std::ranges::partition(events, [&](double event) { return event < middle; }).size();
  add_bins(events.first(events.size() - above), {bin.lower, middle}, narrowest, histogram);
  add_bins(events.last(above), {middle, bin.upper}, narrowest, histogram);
}

// Rounded events would make a comb, so each is moved within its step, and reflected at the ends.
std::vector<double> dithered(std::span<const double> events, double step, Interval range) {
  std::vector<double> moved(events.begin(), events.end());
  Random random(0);
  for (double& event : moved) {
    event += step * (random.uniform() - 0.5);
    event = std::max(event, 2 * range.lower - event);
    event = std::min(event, 2 * range.upper - event);
  }
  return moved;
}

}  // namespace

Histogram histogram_of(std::span<const double> events, Interval range) {
  constexpr double fewest_bins = 16;
  constexpr double most_bins = 200;
  assert(!events.empty() && range.lower < range.upper);
  const auto total = static_cast<double>(events.size());
  const std::vector<double> sample = sorted_sample(events);
  const double step = rounding_step(sample);
  const double narrowest = std::max(step, narrowest_bin * (range.upper - range.lower));
  std::vector<double> moved;
  if (step > 0) events = moved = dithered(events, step, range);

  // A counting sort brings the events of each even bin together.
  const auto bins =
      static_cast<std::size_t>(std::clamp(1.5 * std::sqrt(total), fewest_bins, most_bins));
  const EvenBins bin_of(range, bins);
  std::vector<std::size_t> firsts(bins + 1);
  for (const double event : events) ++firsts[bin_of(event)];
  std::inclusive_scan(firsts.begin(), firsts.end(), firsts.begin());
  std::vector<double> binned(events.size());
  for (const double event : events) binned[--firsts[bin_of(event)]] = event;

  Histogram histogram = {.edges = {range.lower},
                         .typical_density = typical_density(sample, total, narrowest)};
  for (std::size_t k = 0; k < bins; ++k) {
    const double upper =
        std::lerp(range.lower, range.upper, static_cast<double>(k + 1) / static_cast<double>(bins));
    add_bins(std::span(binned).subspan(firsts[k], firsts[k + 1] - firsts[k]),
             {histogram.edges.back(), upper}, narrowest, histogram);
  }
  return histogram;
}

}  // namespace talweg
