// Bootstrap intervals: percentiles of fits to responses that are drawn about the fitted curve.
#include "fit/uncertainty/bootstrap.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/threads.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// The k-th smallest of n values lies, on average, k/(n + 1) of the way through their distribution.
double percentile(std::span<const double> sorted, double share) {
  const auto count = static_cast<double>(sorted.size());
  const double place = std::clamp(share * (count + 1) - 1, 0.0, count - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - static_cast<double>(below));
}

// Of variance 1, and near enough to normal for a blur: the sum of a word's four quarters.
double rough_normal(Random& random) {
  const std::uint64_t word = random();
  const auto sum = static_cast<double>((word & 0xffff) + (word >> 16 & 0xffff) +
                                       (word >> 32 & 0xffff) + (word >> 48));
  return (sum - 2 * 0xffff) * (std::numbers::sqrt3 / 0x10000);
}

}  // namespace

Resampler::Resampler(std::span<const FitProblem> problems,
                     std::span<const squares::Solution> solutions, const Dispersion& scatter,
                     const FitResult& whole)
    : problems_(problems) {
  const PreparedModel& prepared = *problems[0].prepared;
  const bool robust = !std::isnan(scatter.observed);
  for (std::size_t k = 0; k < problems.size(); ++k) {
    CurveValues values(problems[k]);
    curves_.push_back(values.at(solutions[k].point));
    if (prepared.noise.is_absolute() && !robust) continue;
    const std::vector<double> own = values.residuals_at(solutions[k].point);
    residuals_.insert(residuals_.end(), own.begin(), own.end());
  }
  const auto rows = static_cast<double>(whole.points);
  if (robust) {
    // Drawing the outliers again, more or fewer of them, already spreads the fits widely enough.
    for (double& residual : residuals_) residual /= prepared.noise.sigma ? scatter.observed : 1;
  }
  if (robust || residuals_.empty()) return;
  const double mean = std::reduce(residuals_.begin(), residuals_.end()) / rows;
  const double blurred_share = std::min(3 / rows, 1.0);
  blur_ = scatter.deviation * std::sqrt(blurred_share);
  // Residuals are smaller than the errors behind them, by what the parameters took up.
  const double widening = std::sqrt((1 - blurred_share) * rows / scatter.freedom);
  for (double& residual : residuals_) residual = (residual - mean) * widening;
}

FitProblem Resampler::draw(std::size_t which, Random& random) const {
  const FitProblem& problem = problems_[which];
  FitProblem drawn = view_of(problem);
  drawn.threads = 1;
  std::vector<double>& response = drawn.rows.storage.emplace_back(curves_[which]);
  const bool weighted = problem.prepared->noise.sigma || problem.prepared->noise.weights;
  for (std::size_t row = 0; row < response.size(); ++row) {
    const double precision = weighted ? precision_at(problem, row) : 1;
    if (problem.prepared->noise.is_counting()) {
      const double weight = precision * precision;
      response[row] = draw_poisson(random, weight * response[row]) / weight;
    } else if (residuals_.empty()) {
      response[row] += random.normal() / precision;
    } else {
      const double residual = residuals_[random.below(residuals_.size())];
      response[row] += (residual + blur_ * rough_normal(random)) / precision;
    }
  }
  drawn.rows.columns[problem.prepared->response_column] = response.data();
  return drawn;
}

void add_percentiles(std::span<Estimate* const> estimates, const ResampledFit& refit,
                     const Dispersion& scatter, const FitOptions& options, FitResult& result) {
  constexpr std::size_t most_values = 250'000'000;
  const std::size_t count = options.resamples;
  const std::size_t width = estimates.size();
  if (count * width > most_values) {
    fail("{} resamples of {} values are too many: the limit on their product is {}", count, width,
         most_values);
  }
  std::vector<double> values(count * width, unknown);
  std::vector<char> converged(count);
  parallel_for(
      count, result.prepared->callback ? 1 : options.threads, [&](std::size_t k, std::size_t) {
        Random random(options.seed, k + 2);
        if (!interrupted())
          converged[k] =
              static_cast<char>(refit(random, std::span(values).subspan(k * width, width)));
      });
  if (interrupted()) return;

  // Resamples take the scatter as known, so the percentiles are widened as t is (Hesterberg, 2015).
  const double tail =
      std::erfc(two_sided_quantile(result.level, scatter.freedom) / std::numbers::sqrt2) / 2;
  for (std::size_t j = 0; j < width; ++j) {
    std::vector<double> sorted;
    for (std::size_t k = 0; k < count; ++k) {
      if (!std::isnan(values[k * width + j])) sorted.push_back(values[k * width + j]);
    }
    if (std::isnan(estimates[j]->error) || sorted.empty()) continue;
    std::ranges::sort(sorted);
    estimates[j]->interval = {percentile(sorted, tail), percentile(sorted, 1 - tail)};
  }
  const auto failures = static_cast<std::size_t>(std::ranges::count(converged, 0));
  if (100 * failures <= count) return;
  result.warnings.push_back(
      {"resamples_failed",
       {},
       fmt::format("{} of {} resampled fits did not converge, so the intervals may be too narrow. "
                   "Try profile intervals.",
                   failures, count)});
}

}  // namespace talweg
