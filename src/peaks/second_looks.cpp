// Trying lines in place of noise or of a bent baseline, and the reverse.
#include "peaks/second_looks.hpp"

#include <algorithm>
#include <cmath>

#include "peaks/baseline_choice.hpp"
#include "peaks/moves.hpp"

namespace talweg::peak_search {
namespace {

// Whether the baseline rises to a top well above both its ends, as bands that fill the range do.
bool is_a_hump(const Decomposition& whole) {
  const Spectrum& spectrum = *whole.spectrum;
  std::vector<double> curve(spectrum.size());
  for (std::size_t row = 0; row < curve.size(); ++row)
    curve[row] = spectrum.y[row] - whole.residual[row] / spectrum.precision[row];
  const auto [lowest, highest] = std::ranges::minmax(curve);
  const auto [low_end, high_end] = std::minmax(curve.front(), curve.back());
  const double margin = 0.4 * (highest - lowest);
  return (whole.family.direction != PeakDirection::down && highest - high_end > margin &&
          low_end - lowest < margin / 2) ||
         (whole.family.direction != PeakDirection::up && low_end - lowest > margin &&
          highest - high_end < margin / 2);
}

// Broad bands that overlap may pay only when they are all there, so lines are forced in until they
// fit as well as the `supple` baseline does. Returns whether they do better than a mere bend.
bool fill_hump(Decomposition& stiff, const Decomposition& supple) {
  constexpr std::size_t most_bands = 5;
  // The baseline stays straight from here on, or it would take the hump back.
  stiff.baseline_open = false;
  stiff.make_curves();
  const std::size_t found = stiff.lines.size();
  while (stiff.lines.size() < most_bands && stiff.cost > 1.2 * supple.cost) {
    const std::size_t count = stiff.lines.size() + 1;
    impose_count(stiff, count);
    if (stiff.lines.size() < count) return false;
  }
  while (stiff.lines.size() > found && prune(stiff) > 0) stiff.refit();
  Decomposition parabola = supple;
  parabola.set_baseline({Baseline::polynomial, 2});
  parabola.refit();
  return !stiff.lines.empty() && !wandering_explains(stiff, parabola);
}

// Whether the residuals are smooth, and about as large as the lines.
bool may_be_comb(const Decomposition& whole) {
  double of_lines = 0;
  for (std::size_t row = 0; row < whole.signal.size(); ++row)
    of_lines += std::pow(whole.signal[row] * whole.spectrum->precision[row], 2);
  return whole.noise.inflation_at(infinity) > 50 && of_lines < 20 * whole.cost;
}

}  // namespace

bool look_under_noise(Decomposition& best, std::size_t most_added) {
  if (best.noise.white() || best.lines.size() > few_lines) return false;
  Decomposition other = best;
  if (best.baseline_free()) {
    other.set_baseline(straight);
    other.refit(glance);
  }
  const std::size_t usual_most = best.lines.size() + most_added;
  const std::size_t most = std::max(
      usual_most, most_added == few_lines && may_be_comb(best) ? best.spectrum->size() / 8 : 0);
  const auto explains = [&](double share) {
    return other.noise.white() ||
           (other.cost < share * best.cost && other.lines.size() <= usual_most);
  };
  for (int round = 0; round < 5 && grow_boldly(other, most) > 0; ++round) {
    other.refit();
    if (explains(0.01)) break;
  }
  if (other.lines.size() <= best.lines.size() ||
      (other.lines.size() > usual_most && other.cost > 0.1 * best.cost))
    return false;
  choose_baseline(other);
  if (!explains(0.1)) return false;
  prune(other);
  other.refit();
  settle(other, true, most_added < few_lines ? most : most_peaks);
  return !wandering_explains(other, best) && keep_preferred(best, std::move(other));
}

void weigh_broad_lines(Decomposition& best) {
  if (!best.baseline_free()) return;
  if (best.baseline_bends() && best.lines.size() <= few_lines) {
    Decomposition stiff = best;
    stiff.set_baseline(straight);
    stiff.refit({1, 0});
    settle(stiff, false, best.lines.size() + 4);
    if (best.lines.empty() && best.basis->size() > 4 && is_a_hump(best) && fill_hump(stiff, best)) {
      best = std::move(stiff);
      return;
    }
    choose_baseline(stiff);
    if (keep_preferred(best, std::move(stiff))) settle(best, true);
  }
  Decomposition supple = best;
  const double broad = std::max(best.spectrum->extent() / 12, 3 * best.narrowest_fwhm());
  const auto doubtful = [&](const Line& line) {
    const Interval body = best.family.around(line, 0.5);
    return best.family.rough_fwhm(line) > broad || body.lower < best.ends.lower ||
           body.upper > best.ends.upper;
  };
  if (std::erase_if(supple.lines, doubtful) == 0) return;
  supple.coefficients.clear();
  choose_baseline(supple);
  if (keep_preferred(best, std::move(supple))) settle(best, true);
}

void doubt_lines(Decomposition& best) {
  if (best.lines.empty()) return;
  Decomposition bare = best;
  bare.lines.clear();
  bare.refit();
  if (!wandering_explains(best, bare)) return;
  choose_baseline(bare);
  best = std::move(bare);
}

}  // namespace talweg::peak_search
