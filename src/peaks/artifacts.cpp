// Finding spikes and clipping, and leaving them out.
#include "peaks/artifacts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "problem/noise/deviation.hpp"

namespace talweg::peak_search {
namespace {

// The standard deviation of the step from one of these rows to the next, where most are noise.
double usual_step(const Spectrum& spectrum, RowRange rows) {
  std::vector<double> steps(rows.size() - 1);
  for (std::size_t k = 0; k < steps.size(); ++k)
    steps[k] = spectrum.y[rows.first + k + 1] - spectrum.y[rows.first + k];
  return std::max(median_deviation(steps, 0), 2 * spectrum.least_noise);
}

// How far a run of rows jumps out on both sides, or 0 if it is no spike. The rows beside a narrow
// line rise towards it, and those beside a spike do not.
double spike_height(const Spectrum& spectrum, RowRange run, double least_step, bool sparse_counts) {
  constexpr double fewest_steps = 5;
  const std::vector<double>& y = spectrum.y;
  const std::size_t before = run.first - 1;
  if (std::abs(y[run.first] - y[before]) < least_step) return 0;
  const double rise = y[before] - y[std::max<std::size_t>(before, 3) - 3];
  const double fall = y[run.end] - y[std::min(run.end + 3, y.size() - 1)];
  const double slope = (rise - fall) / 6;
  const double in = y[run.first] - y[before] - slope;
  const double out = y[run.end - 1] - y[run.end] + slope;
  const double trust = spectrum.precision[run.first] / spectrum.precision[before];
  const double jump = std::min(std::abs(in), std::abs(out)) * std::min(trust, 1.0);
  if (!(in * out > 0) || jump < fewest_steps * least_step) return 0;
  const RowRange around = {std::max<std::size_t>(run.first, 16) - 16,
                           std::min(run.end + 16, y.size())};
  const double of_counts = sparse_counts ? std::sqrt(2 + y[before] + y[run.end]) : 0;
  const double step = std::max({usual_step(spectrum, around), least_step, of_counts});
  constexpr double greatest_wing = 0.12;  // As a share of the jump.
  const bool alone = std::abs(rise + fall) / 2 < greatest_wing * jump + 1.8 * least_step;
  const bool own_x =
      spectrum.x[before] < spectrum.x[run.first] && spectrum.x[run.end - 1] < spectrum.x[run.end];
  return jump > fewest_steps * step && alone && own_x ? std::copysign(jump, in) : 0;
}

}  // namespace

std::vector<Spike> find_spikes(const Spectrum& spectrum) {
  constexpr std::size_t fewest_rows = 40;
  if (spectrum.size() < fewest_rows) return {};
  const double least_step = usual_step(spectrum, spectrum.all());
  // Among mostly empty rows, the usual step says nothing of the noise on a peak.
  const bool sparse_counts =
      3 * std::ranges::count(spectrum.y, 0.0) > std::ssize(spectrum.y) &&
      std::ranges::all_of(spectrum.y, [](double y) { return y >= 0 && y == std::floor(y); });
  std::vector<Spike> spikes;
  for (std::size_t first = 1; first + 1 < spectrum.size(); ++first) {
    for (const std::size_t end : {first + 1, first + 2}) {
      const double top = end < spectrum.size()
                             ? spike_height(spectrum, {first, end}, least_step, sparse_counts)
                             : 0;
      if (top == 0) continue;
      for (; first < end; ++first)
        spikes.push_back({spectrum.x[first], top > 0 ? PeakDirection::up : PeakDirection::down});
      break;
    }
  }
  if (spikes.size() > std::min<std::size_t>(2 + spectrum.size() / 50, 200)) spikes.clear();
  return spikes;
}

std::optional<Clipping> find_clipping(const Spectrum& spectrum, PeakDirection direction) {
  if (direction == PeakDirection::both) return std::nullopt;
  const std::vector<double>& y = spectrum.y;
  const double level =
      direction == PeakDirection::up ? spectrum.y_range.upper : spectrum.y_range.lower;
  const std::size_t rows = std::ranges::count(y, level);
  if (rows < 3 || 3 * rows > y.size()) return std::nullopt;
  // Rounding flattens a top too, but leaves no corner.
  const double corner = 4 * least_change(y);
  for (std::size_t first = 0, end = 0; first < y.size(); first = ++end) {
    while (end < y.size() && y[end] == level) ++end;
    if (end - first < 3 || spectrum.x[first] == spectrum.x[end - 1]) continue;
    if ((first > 0 && std::abs(y[first - 1] - level) > corner) ||
        (end < y.size() && std::abs(y[end] - level) > corner))
      return Clipping{level, rows};
  }
  return std::nullopt;
}

Spectrum Artifacts::removed_from(const Spectrum& spectrum) const {
  Spectrum kept;
  for (std::size_t row = 0; row < spectrum.size(); ++row) {
    if ((clipping && spectrum.y[row] == clipping->level) ||
        std::ranges::binary_search(spikes, spectrum.x[row], {}, &Spike::x))
      continue;
    kept.x.push_back(spectrum.x[row]);
    kept.y.push_back(spectrum.y[row]);
    kept.precision.push_back(spectrum.precision[row]);
  }
  return sorted_spectrum(kept.x, kept.y, kept.precision);
}

std::string Artifacts::added_to(const std::string& condition, std::string_view x,
                                std::string_view y) const {
  if (empty()) return condition;
  std::string all = condition.empty() ? "" : fmt::format("({})", condition);
  const auto exclude = [&](std::string_view column, double value) {
    all += fmt::format("{}{} != {}", all.empty() ? "" : " and ", column, value);
  };
  if (clipping) exclude(y, clipping->level);
  for (const Spike& spike : spikes) exclude(x, spike.x);
  return all;
}

std::vector<Warning> Artifacts::warnings() const {
  constexpr std::string_view remedy = "To fit every row, give --all-rows.";
  std::vector<Warning> found;
  if (!spikes.empty()) {
    std::vector<std::string> places;
    places.reserve(spikes.size());
    for (const Spike& spike : spikes) places.push_back(fmt::format("{:.7g}", spike.x));
    found.push_back({"spikes",
                     {},
                     fmt::format("Spikes were left out: {}, at x = {}. {}",
                                 count_of(spikes.size(), "row"), list_in_words(places), remedy)});
  }
  if (clipping) {
    found.push_back({"clipped",
                     {},
                     fmt::format("y is cut off at {:.7g}, so those {} were left out, and the peaks "
                                 "there are measured from their sides. {}",
                                 clipping->level, count_of(clipping->rows, "row"), remedy)});
  }
  return found;
}

}  // namespace talweg::peak_search
