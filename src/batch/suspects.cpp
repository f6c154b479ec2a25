// Choosing which of a batch's fits with a misfit to search again.
#include "batch/suspects.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/order.hpp"
#include "fit/search/misfit.hpp"

namespace talweg::batch {

bool is_beyond_chance(double evidence, std::size_t fits) {
  // Noise exceeds an evidence of 2·log(n) less than once in n times.
  constexpr double batches_to_a_false_alarm = 10;
  return evidence > 2 * std::log(batches_to_a_false_alarm * static_cast<double>(fits));
}

// The fifth percentile lies 1.6 deviations below the mean, and a start may suit few more than that.
double noise_ceiling(std::vector<double> sample, double freedom) {
  constexpr double deviations = 5;
  const std::size_t fifth_percentile = sample.size() / 20;
  return order_statistic(std::move(sample), fifth_percentile) *
         std::exp(deviations * std::sqrt(2 / freedom));
}

std::vector<Suspect> Suspects::draw(std::size_t like_cured) {
  std::vector<Suspect> drawn = draw_like_cured(like_cured);
  constexpr std::size_t steps = few_suspects / 2;
  double least = 0;
  double most = 0;
  for (std::size_t k = 0; k < few_suspects && !empty(); ++k) {
    if (k <= steps) {
      const auto [mildest, worst] = std::ranges::minmax(waiting_, {}, &Suspect::severity);
      least = mildest.severity;
      most = worst.severity;
    }
    const double wanted =
        k < steps ? most : std::lerp(least, most, (static_cast<double>(k - steps) + 0.5) / steps);
    const auto nearest = std::ranges::min_element(
        waiting_, {}, [&](const Suspect& each) { return std::abs(each.severity - wanted); });
    drawn.push_back(*nearest);
    waiting_.erase(nearest);
  }
  std::ranges::sort(drawn, {}, &Suspect::fit);
  return drawn;
}

std::vector<Suspect> Suspects::draw_like_cured(std::size_t count) {
  if (cured_.empty()) return {};
  if (count < waiting_.size()) {
    std::ranges::sort(cured_);
    std::ranges::nth_element(
        waiting_, waiting_.begin() + static_cast<std::ptrdiff_t>(count), {},
        [&](const Suspect& each) {
          const auto above = std::lower_bound(cured_.begin(), cured_.end() - 1, each.severity);
          const double below = above == cured_.begin() ? *above : above[-1];
          return std::pair(
              std::min(std::abs(*above - each.severity), std::abs(below - each.severity)),
              each.fit);
        });
  }
  const auto end = waiting_.begin() + static_cast<std::ptrdiff_t>(std::min(count, waiting_.size()));
  std::vector<Suspect> drawn(waiting_.begin(), end);
  waiting_.erase(waiting_.begin(), end);
  std::ranges::sort(drawn, {}, &Suspect::fit);
  return drawn;
}

}  // namespace talweg::batch
