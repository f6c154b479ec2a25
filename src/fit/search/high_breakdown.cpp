// Starts for a robust fit. Least squares is fitted to many subsets of the rows: random ones just
// large enough to fix the parameters, and stretches of x. The most promising are concentrated on
// the half of the rows that they fit best (Rousseeuw and Van Driessen, 2006), ranked by their
// M-scale, and refitted to all the rows that they do not reject. The subsets are spared where the
// plain fits already lead to one that leaves only noise in most of the rows.
#include "fit/search/high_breakdown.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/interrupt.hpp"
#include "core/order.hpp"
#include "core/random.hpp"
#include "fit/search/local.hpp"
#include "fit/search/plain_twin.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/residuals.hpp"
#include "problem/curve/whole_series.hpp"
#include "problem/noise/deviation.hpp"

namespace talweg {
namespace {

using Point = std::vector<double>;
using RowNumbers = std::vector<std::size_t>;

// A bubble sort has no branch to mispredict, and is several times as quick as a selection here.
template <std::size_t size>
void sort_upper_half(std::array<double, size>& values) {
#pragma GCC unroll 16
  for (std::size_t last = size - 1; last >= size / 2; --last) {
#pragma GCC unroll 16
    for (std::size_t k = 0; k < last; ++k) {
      const double low = std::min(values[k], values[k + 1]);
      values[k + 1] = std::max(values[k], values[k + 1]);
      values[k] = low;
    }
  }
}

// The rows that lie near the median of their neighbours in x (Hampel's filter).
RowNumbers rows_without_spikes(const FitProblem& problem, const RowNumbers& order) {
  constexpr std::size_t width = 9;
  constexpr double spike_deviations = 2.5;
  if (order.size() < 2 * width) return order;
  std::array<double, width> window = {};
  const std::span<const double> y = problem.response();
  std::vector<double> gaps(order.size());
  std::vector<double> steps(order.size() - 1);
  for (std::size_t k = 0; k < order.size(); ++k) {
    const std::size_t half = window.size() / 2;
    const std::size_t first = std::clamp(k, half, order.size() - half - 1) - half;
    for (std::size_t j = 0; j < window.size(); ++j) window[j] = y[order[first + j]];
    sort_upper_half(window);
    const double precision = precision_at(problem, order[k]);
    gaps[k] = (y[order[k]] - window[half]) * precision;
    if (k > 0) steps[k - 1] = (y[order[k]] - y[order[k - 1]]) * precision;
  }
  const double limit = spike_deviations * median_deviation(steps, 0);
  RowNumbers kept;
  for (std::size_t k = 0; k < order.size(); ++k) {
    if (std::abs(gaps[k]) <= limit) kept.push_back(order[k]);
  }
  return kept;
}

// Least squares from the user's start or none: on all rows, and on those that are no spikes.
void add_plain_starts(const FitProblem& problem, const FitOptions& options, RobustStarts& starts) {
  const FitProblem twin = plain_twin(problem);
  const auto search = [&](const FitProblem& plain) {
    const Found found = find_plain_minimum(plain, options);
    count_effort(found.solution, starts.effort);
    starts.points.push_back(found.solution.point);
    return found.restarted;
  };
  starts.restarted = search(twin);
  if (has_whole_start(problem))
    starts.points.emplace_back(problem.start().begin(), problem.start().end());
  const bool linear = std::ranges::count(twin.prepared->linear, 0) == 0;
  if (linear || follows_start_only(options) || !rows_are_separable(*problem.prepared)) return;

  const RowNumbers smooth = rows_without_spikes(problem, rows_in_order_of_x(problem));
  if (smooth.size() > 2 * problem.lower.size() && smooth.size() < problem.rows.count)
    starts.restarted = search(view_of(twin, smooth)) && starts.restarted;
}

struct Contender {
  Point point;
  double scale = infinity;
};

class SubsetSearch {
 public:
  SubsetSearch(const FitProblem& problem, std::uint64_t seed, squares::Solution& effort)
      : problem_(problem),
        size_(problem.lower.size()),
        twin_(plain_twin(problem)),
        residuals_(make_residuals(twin_)),
        curve_(problem),
        random_(seed, 1),
        effort_(effort) {}

  /// Best first.
  std::vector<Contender> run(const std::vector<Point>& bases) {
    // With more, no subset is free of outliers, and few determine the parameters.
    constexpr std::size_t most_for_subsets = 100;
    for (const Point& base : bases) enter(base);
    std::vector<Contender> plain = finalists();
    if (problem_.rows.count <= size_ + 1 || size_ == 0 || size_ > most_for_subsets ||
        leaves_only_noise(plain[0]))
      return plain;
    try_stretches(bases);
    try_random_subsets(bases);
    return finalists();
  }

 private:
  void enter(Point point) {
    const double scale = median_deviation(curve_.residuals_at(point), size_);
    contenders_.push_back({std::move(point), scale});
  }

  std::vector<Contender> finalists() {
    constexpr std::size_t most = 5;
    std::ranges::stable_sort(contenders_, {}, &Contender::scale);
    std::vector<Contender> best = contenders_;
    best.resize(std::min(best.size(), most));
    for (Contender& contender : best) concentrate(contender);
    std::ranges::stable_sort(best, {}, &Contender::scale);
    for (Contender& contender : best) widen(contender);
    return best;
  }

  // Whether few rows are rejected, and the rest scatter no more than neighbours in x differ. Any
  // fit to half of the rows then shares many with this one, and cannot suit them much better.
  bool leaves_only_noise(const Contender& contender) {
    constexpr double most_rejected = 0.15;
    // For normal noise, the deviation is 1.05 times the median gap and 2.2 times the quartile.
    constexpr double most_over_median = 1.3;
    constexpr double most_over_quartile = 3.5;
    constexpr std::size_t rows_for_parameter = 5;
    constexpr std::size_t fewest_rows = 30;
    const std::size_t rows = problem_.rows.count;
    if (problem_.prepared->predictors.size() != 1 ||
        rows < std::max(fewest_rows, rows_for_parameter * size_))
      return false;
    const std::vector<double> residuals = curve_.residuals_at(contender.point);
    const double limit = clipping_limit(contender.scale, rows, size_);
    std::vector<double> kept;
    for (const std::size_t row : rows_in_order_of_x(problem_)) {
      if (std::abs(residuals[row]) <= limit) kept.push_back(residuals[row]);
    }
    if (static_cast<double>(rows - kept.size()) > most_rejected * static_cast<double>(rows))
      return false;
    const double scatter = std::max(median_deviation(kept, 0), contender.scale);
    std::adjacent_difference(kept.begin(), kept.end(), kept.begin(),
                             [](double a, double b) { return std::abs(a - b); });
    const std::span gaps = std::span(kept).subspan(1);
    std::ranges::sort(gaps);
    // The lower quartile shows a fit that runs between two populations of rows.
    return scatter <= most_over_median * gaps[gaps.size() / 2] &&
           scatter <= most_over_quartile * gaps[gaps.size() / 4];
  }

  template <class Chosen>
  Point refit(const Point& from, Chosen chosen) {
    reweigh(twin_, problem_, chosen);
    squares::Solution solution =
        squares::descend(twin_.with(*residuals_), from,
                         {.tolerance = 1e-3, .max_iterations = 20, .project_start = true});
    effort_.evaluations += solution.evaluations;
    return std::move(solution.point);
  }

  // All rows but a stretch of two fifths, at each place around the circle of x.
  void try_stretches(const std::vector<Point>& bases) {
    constexpr std::size_t places = 10;
    const RowNumbers order = rows_in_order_of_x(problem_);
    std::vector<char> chosen(order.size());
    for (std::size_t place = 0; place < places; ++place) {
      for (std::size_t k = 0; k < order.size(); ++k)
        chosen[order[k]] = static_cast<char>((k * places / order.size() + place) % places >= 4);
      enter(refit(bases[place % bases.size()], [&](std::size_t row) { return chosen[row]; }));
    }
  }

  // Enough that one is free of outliers 999 times in 1000, with 45% of them and few parameters.
  void try_random_subsets(const std::vector<Point>& bases) {
    const double wanted = std::log(1e-3) / std::log1p(-std::pow(0.55, size_));
    const auto count =
        static_cast<std::size_t>(std::clamp(wanted, 40.0, size_ <= 12 ? 300.0 : 40.0));
    RowNumbers rows = first_places(problem_.rows.count);
    for (std::size_t draw = 0; draw < count && !interrupted(); ++draw) {
      std::vector<char> chosen(rows.size());
      for (std::size_t k = 0; k < size_; ++k) {
        std::swap(rows[k], rows[k + random_.below(rows.size() - k)]);
        chosen[rows[k]] = 1;
      }
      enter(refit(bases[draw % bases.size()], [&](std::size_t row) { return chosen[row]; }));
    }
  }

  void concentrate(Contender& contender) {
    std::vector<double> residuals = curve_.residuals_at(contender.point);
    contender.scale = m_scale(residuals, size_);
    for (int step = 0; step < 6 && std::isfinite(contender.scale); ++step) {
      Point next = refit(contender.point, [&](std::size_t row) {
        return std::abs(residuals[row]) <= contender.scale;
      });
      residuals = curve_.residuals_at(next);
      const double scale = m_scale(residuals, size_);
      if (!(scale < 0.995 * contender.scale)) return;
      contender = {std::move(next), scale};
    }
  }

  void widen(Contender& contender) {
    std::vector<double> residuals = curve_.residuals_at(contender.point);
    for (int step = 0; step < 4 && contender.scale > 0 && contender.scale < infinity; ++step) {
      const double limit = clipping_limit(contender.scale, residuals.size(), size_);
      contender.point = refit(contender.point,
                              [&](std::size_t row) { return std::abs(residuals[row]) <= limit; });
      residuals = curve_.residuals_at(contender.point);
      contender.scale = clipped_deviation(residuals, size_, contender.scale);
    }
  }

  const FitProblem& problem_;
  std::size_t size_;
  FitProblem twin_;
  std::unique_ptr<squares::Residuals> residuals_;
  CurveValues curve_;
  Random random_;
  squares::Solution& effort_;
  std::vector<Contender> contenders_;
};

}  // namespace

RobustStarts high_breakdown_starts(const FitProblem& problem, const FitOptions& options) {
  RobustStarts starts;
  add_plain_starts(sample_of(problem, 50'000, options.seed), options, starts);
  const std::size_t size = problem.lower.size();
  const FitProblem sample = sample_of(problem, 300 + 30 * size, options.seed);
  const std::vector<Contender> best =
      SubsetSearch(sample, options.seed, starts.effort).run(starts.points);
  starts.deviation = best[0].scale;
  if (sample.rows.count < problem.rows.count) {
    starts.deviation =
        clipped_deviation(CurveValues(problem).residuals_at(best[0].point), size, best[0].scale);
  }
  for (const Contender& contender : best)
    starts.points.push_back(canonical(sample, contender.point));
  return starts;
}

}  // namespace talweg
