// A bump is a run of rows that stands above the runs on either side of it, more clearly than any
// run near it in place or length. The contrast ignores a sloping baseline, and running sums make
// the whole scan linear in the rows.
#include "peaks/bumps.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/order.hpp"

namespace talweg::peak_search {
namespace {

class Contrast {
 public:
  Contrast(const Spectrum& spectrum, std::span<const double> residual, const Noise& noise)
      : size_(spectrum.size()),
        weights_(size_, [&](std::size_t row) { return weight(spectrum, row); }),
        values_(size_, [&](std::size_t row) { return spectrum.precision[row] * residual[row]; }),
        variances_(size_,
                   [&](std::size_t row) { return weight(spectrum, row) * noise.variance[row]; }),
        correlated_variances_(size_, [&](std::size_t row) {
          return weight(spectrum, row) * noise.correlated_variance[row];
        }) {}

  /// The mean of these rows less that of their flanks, as a height and a score in the direction of
  /// `sign`. A score that is smaller than `least_score` is 0.
  [[nodiscard]] Bump at(RowRange rows, double sign, double inflation, double least_score) const {
    const std::size_t flank = rows.size() * 3 / 2 + 1;
    const RowRange left = {std::max(rows.first, flank) - flank, rows.first};
    const RowRange right = {rows.end, std::min(rows.end + flank, size_)};
    const double left_share = left.size() == 0 ? 0 : right.size() == 0 ? 1 : 0.5;
    const double inner = 1 / weights_.over(rows);
    const double before = left_share == 0 ? 0 : left_share / weights_.over(left);
    const double after = left_share == 1 ? 0 : (1 - left_share) / weights_.over(right);
    const double contrast =
        inner * values_.over(rows) - before * values_.over(left) - after * values_.over(right);
    // Nearly all runs are ruled out by the noise of their own rows.
    const double least_square = least_score * least_score;
    const double square = sign * contrast * std::abs(contrast);
    if (!(square > least_square * inner * inner * variances_.over(rows))) return {};
    const auto spread = [&](const RunningSums& of) {
      return inner * inner * of.over(rows) + before * before * of.over(left) +
             after * after * of.over(right);
    };
    const double variance =
        spread(variances_) + (inflation > 1 ? (inflation - 1) * spread(correlated_variances_) : 0);
    if (!(square > least_square * variance)) return {};
    const double score = sign * contrast / std::sqrt(variance);
    constexpr double height_per_contrast = 1.35;
    return {.rows = rows,
            .height = height_per_contrast * contrast,
            .score = std::isfinite(score) ? score : 0};
  }

 private:
  static double weight(const Spectrum& spectrum, std::size_t row) {
    return spectrum.precision[row] * spectrum.precision[row];
  }

  std::size_t size_;
  RunningSums weights_;
  RunningSums values_;
  RunningSums variances_;
  RunningSums correlated_variances_;
};

std::vector<Bump> bumps_of_length(const Contrast& contrast, std::size_t size, std::size_t length,
                                  double sign, double inflation, double least_score) {
  std::vector<Bump> found;
  Bump last;
  bool rising = true;
  for (std::size_t first = 0; first + length <= size;
       first += std::max<std::size_t>(length / 5, 1)) {
    Bump next = contrast.at({first, first + length}, sign, inflation, least_score);
    if (rising && next.score < last.score && last.score > least_score) found.push_back(last);
    rising = next.score >= last.score;
    last = next;
  }
  if (rising && last.score > least_score) found.push_back(last);
  return found;
}

// Whether one of `others`, which are in order, scores higher in about the same place.
bool is_outdone(const Bump& bump, std::span<const Bump> others) {
  const auto middle = [](const Bump& of) {
    return 0.5 * static_cast<double>(of.rows.first + of.rows.end);
  };
  const double radius = 0.4 * static_cast<double>(bump.rows.size()) + 0.5;
  return std::any_of(std::ranges::lower_bound(others, middle(bump) - radius, {}, middle),
                     std::ranges::upper_bound(others, middle(bump) + radius, {}, middle),
                     [&](const Bump& other) { return other.score > bump.score; });
}

void locate(const Spectrum& spectrum, Bump& bump) {
  const double first = spectrum.x[bump.rows.first];
  const double last = spectrum.x[bump.rows.end - 1];
  bump.center = first + (last - first) / 2;
  bump.fwhm = std::max(0.9 * (last - first), 0.5 * spectrum.spacing_at(bump.center)) +
              0.9 * spectrum.spacing_at(bump.center);
}

}  // namespace

std::vector<Bump> find_bumps(const Spectrum& spectrum, std::span<const double> residual,
                             const Noise& noise, PeakDirection direction, double least_score) {
  const Contrast contrast(spectrum, residual, noise);
  std::vector<Bump> bumps;
  for (const double sign : {1, -1}) {
    if (direction == (sign > 0 ? PeakDirection::down : PeakDirection::up)) continue;
    std::vector<std::vector<Bump>> levels;
    for (std::size_t length = 1; 3 * length <= 2 * spectrum.size(); length += (length + 2) / 3) {
      const double inflation = noise.inflation_at(static_cast<double>(length));
      levels.push_back(
          bumps_of_length(contrast, spectrum.size(), length, sign, inflation, least_score));
    }
    for (std::size_t level = 0; level < levels.size(); ++level) {
      const auto nearby = std::span(levels)
                              .first(std::min(level + 3, levels.size()))
                              .subspan(std::max<std::size_t>(level, 2) - 2);
      for (const Bump& bump : levels[level]) {
        if (std::ranges::none_of(nearby,
                                 [&](const auto& others) { return is_outdone(bump, others); }))
          locate(spectrum, bumps.emplace_back(bump));
      }
    }
  }
  std::ranges::stable_sort(bumps, {}, [](const Bump& bump) { return -std::abs(bump.height); });
  return bumps;
}

bool leans_down(const Spectrum& spectrum) {
  const std::size_t size = spectrum.size();
  const double usual = median(spectrum.y);
  if (spectrum.y_range.upper - usual > 5 * (usual - spectrum.y_range.lower)) return false;
  const RunningSums sums(size, [&](std::size_t row) {
    return (spectrum.y[row] - usual) / (spectrum.y_range.upper - spectrum.y_range.lower);
  });
  double clearest = 0;
  for (std::size_t run = 1; run <= size / 5; run *= 2) {
    std::array<double, 4> moments = {};
    for (std::size_t first = 0; first + 3 * run <= size; first += (run + 3) / 4) {
      const double bend = sums.bend(first, run);
      moments = {moments[0] + 1, moments[1] + bend, moments[2] + bend * bend,
                 moments[3] + bend * bend * bend};
    }
    const double mean = moments[1] / moments[0];
    const double variance = moments[2] / moments[0] - mean * mean;
    const double skew = (moments[3] / moments[0] - mean * (3 * variance + mean * mean)) /
                        (variance * std::sqrt(variance));
    const double score = skew * std::sqrt(static_cast<double>(size) / static_cast<double>(6 * run));
    if (std::abs(score) > std::abs(clearest)) clearest = score;
  }
  return clearest < 0;
}

}  // namespace talweg::peak_search
