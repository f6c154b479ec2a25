// The search. Lines and baseline are improved in turn until neither changes. That is done first
// with pseudo-Voigt lines, which can stand in for any symmetric shape, and the others then
// challenge the result. Lines, baseline and correlated noise can each pass for another, so each
// is also tried in the place of the others.
#include "peaks/search.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "peaks/bumps.hpp"
#include "peaks/shape_choice.hpp"
#include "peaks/stepwise.hpp"

namespace talweg::peak_search {
namespace {

constexpr Effort close_effort = {.evaluations = 150, .worth = 1e-7};

// Whether the baseline rises to a top well above both its ends, as bands that fill the range do.
bool is_a_hump(const Decomposition& whole) {
  std::vector<double> curve(whole.spectrum->size());
  for (std::size_t row = 0; row < curve.size(); ++row) curve[row] = whole.curve_at(row);
  const auto [lowest, highest] = std::ranges::minmax(curve);
  const auto [low_end, high_end] = std::minmax(curve.front(), curve.back());
  const double margin = 0.4 * (highest - lowest);
  return (whole.family.direction != PeakDirection::down && highest - high_end > margin &&
          low_end - lowest < margin / 2) ||
         (whole.family.direction != PeakDirection::up && low_end - lowest > margin &&
          highest - high_end < margin / 2);
}

// Broad bands that overlap may pay only when they are all there, so lines are forced in until they
// fit as well as the `flexible` baseline does. Returns whether they do better than a mere bend.
bool fill_hump(Decomposition& stiff, const Decomposition& flexible) {
  constexpr std::size_t most_bands = 5;
  constexpr double as_well = 1.2;
  // The baseline stays straight from here on, or it would take the hump back.
  stiff.baseline_open = false;
  stiff.make_curves();
  const std::size_t found = stiff.lines.size();
  while (stiff.lines.size() < most_bands && stiff.cost > as_well * flexible.cost) {
    const std::size_t count = stiff.lines.size() + 1;
    impose_count(stiff, count);
    if (stiff.lines.size() < count) return false;
  }
  while (stiff.lines.size() > found && prune(stiff) > 0) stiff.refit();
  Decomposition parabola = flexible;
  parabola.set_baseline({Baseline::polynomial, 2});
  parabola.refit();
  return !stiff.lines.empty() && !autocorrelation_explains(stiff, parabola);
}

bool has_smooth_residuals(const Decomposition& whole) {
  constexpr double smooth_inflation = 50;
  return whole.noise.inflation_at(infinity) > smooth_inflation;
}

// Whether the residuals are smooth, and about as large as the lines.
bool may_be_comb(const Decomposition& whole) {
  double of_lines = 0;
  for (std::size_t row = 0; row < whole.signal.size(); ++row)
    of_lines += std::pow(whole.signal[row] * whole.spectrum->precision[row], 2);
  constexpr double greatest_ratio = 20;
  return has_smooth_residuals(whole) && of_lines < greatest_ratio * whole.cost;
}

// Lines that cover most of the rows look like correlated noise. They are told from it by leaving
// white noise, or very little of anything, once they are fitted. How many of a crowd stand out
// from the rest is a matter of chance, so it is the residuals that say whether to try.
void try_lines_for_noise(Decomposition& best, std::size_t most_added = few_lines) {
  // The share of the cost that the new lines may leave, and at which no more are sought.
  constexpr double little = 0.1;
  constexpr double very_little = 0.01;
  if (best.noise.white()) return;
  const bool crowded = most_added == few_lines && may_be_comb(best);
  if (best.lines.size() > few_lines && !crowded) return;
  Decomposition other = best;
  if (best.baseline_free()) {
    other.set_baseline(straight);
    other.refit(brief_effort);
  }
  const std::size_t usual_most = best.lines.size() + most_added;
  const std::size_t most = std::max(usual_most, crowded ? best.spectrum->size() / 8 : 0);
  const auto explains = [&](double share) {
    return other.noise.white() ||
           (other.cost < share * best.cost &&
            (other.lines.size() <= usual_most || !has_smooth_residuals(other)));
  };
  for (int round = 0; round < 5 && grow_as_if_white(other, most) > 0; ++round) {
    other.refit();
    if (explains(very_little)) break;
  }
  if (other.lines.size() <= best.lines.size() ||
      (other.lines.size() > usual_most && other.cost > little * best.cost))
    return;
  choose_baseline(other);
  if (!explains(little)) return;
  prune(other);
  other.refit();
  select_stepwise(other, true, most_added < few_lines ? most : most_peaks);
  if (!autocorrelation_explains(other, best)) keep_preferred(best, std::move(other));
}

// A line that is broad, or cut off by an end, and a bend in the baseline can each stand in for the
// other.
void trade_lines_and_baseline(Decomposition& best) {
  if (!best.baseline_free()) return;
  if (best.baseline_bends() && best.lines.size() <= few_lines) {
    Decomposition stiff = best;
    stiff.set_baseline(straight);
    stiff.refit({1, 0});
    select_stepwise(stiff, false, best.lines.size() + 4);
    if (best.lines.empty() && best.basis->size() > 4 && is_a_hump(best) && fill_hump(stiff, best)) {
      best = std::move(stiff);
      return;
    }
    choose_baseline(stiff);
    if (keep_preferred(best, std::move(stiff))) select_stepwise(best, true);
  }
  Decomposition flexible = best;
  const double broad = std::max(best.spectrum->extent() / 12, 3 * best.narrowest_fwhm());
  const auto doubtful = [&](const Line& line) {
    const Interval body = best.family.around(line, 0.5);
    return best.family.rough_fwhm(line) > broad || body.lower < best.ends.lower ||
           body.upper > best.ends.upper;
  };
  if (std::erase_if(flexible.lines, doubtful) == 0) return;
  flexible.coefficients.clear();
  choose_baseline(flexible);
  if (keep_preferred(best, std::move(flexible))) select_stepwise(best, true);
}

// In a short spectrum, correlation in the noise may not show until the lines are taken away.
void try_noise_for_lines(Decomposition& best) {
  if (best.lines.empty()) return;
  Decomposition bare = best;
  bare.lines.clear();
  bare.refit();
  if (!autocorrelation_explains(best, bare)) return;
  choose_baseline(bare);
  best = std::move(bare);
}

Decomposition search_from(Decomposition whole) {
  select_stepwise(whole, true);
  try_lines_for_noise(whole);
  trade_lines_and_baseline(whole);
  return whole;
}

// Hands the lines that are only flanks to the baseline, if at least `fewest` others are left.
bool absorb_flanks(Decomposition& whole, std::size_t fewest) {
  const auto is_flank = [&](const Line& line) { return whole.is_flank(line); };
  const std::size_t count = std::ranges::count_if(whole.lines, is_flank);
  if (count == 0 || whole.lines.size() - count < fewest) return false;
  whole.refit(close_effort);
  for (const Line& line : whole.lines) {
    if (is_flank(line) && line[height] != 0) whole.flanks.push_back(flank_of(whole.family, line));
  }
  std::erase_if(whole.lines, is_flank);
  whole.coefficients.clear();
  whole.make_curves();
  whole.refit();
  return true;
}

Decomposition select_model(Decomposition empty, const PeaksOptions& options) {
  if (options.count == 0) {
    choose_baseline(empty);
    return empty;
  }
  Decomposition best = search_from(empty);
  if (best.family.shape == PeakShape::emg) {
    empty.family.tail_side = -1;
    keep_preferred(best, search_from(empty));
  }
  if (!options.shape && choose_shape(best, options.share, true))
    select_stepwise(best, best.baseline_bends() || !best.noise.white() || best.family.shirley);
  if (!options.count) try_noise_for_lines(best);
  if (share_slots(best, options.share)) select_stepwise(best, true);
  absorb_flanks(best, options.count.value_or(0));
  const std::size_t count = options.count.value_or(0) / best.family.peaks_in_line();
  if (!options.count || best.lines.size() == count) return best;
  // The baseline is not chosen again: with too few lines, a flexible one would replace the rest.
  impose_count(best, count);
  if (!options.shape) choose_shape(best, options.share, false);
  return best;
}

Decomposition bare_baseline(const Spectrum& spectrum, Interval ends, const PeaksOptions& options,
                            PeakDirection direction) {
  Decomposition whole;
  whole.spectrum = &spectrum;
  whole.ends = ends;
  whole.family = {options.shape.value_or(PeakShape::pseudo_voigt), direction, options.doublet};
  Baseline baseline = options.baseline.value_or(straight);
  if (baseline.kind == Baseline::spline) baseline.order = std::max<std::size_t>(baseline.order, 1);
  whole.baseline_open = !options.baseline || options.baseline != baseline;
  whole.splines_only = options.baseline.has_value();
  whole.set_baseline(baseline);
  whole.refit();
  return whole;
}

// A close fit can show that a line was drifting into another, or into the baseline.
void polish(Decomposition& best, bool may_remove) {
  best.refit(close_effort);
  for (int round = 0; may_remove && round < 3; ++round) {
    const std::size_t lost = std::erase_if(best.lines, [&](const Line& line) {
      return line[height] == 0 ||
             (best.baseline_open && best.baseline_bends() && best.family.too_wide(line));
    });
    if (lost > 0) best.refit();
    if (lost + prune(best) == 0 && !absorb_flanks(best, 0)) return;
    best.refit(close_effort);
  }
}

// How many rows can be averaged into one, with every clear bump still well resolved.
std::size_t bin_factor(const Spectrum& spectrum, PeakDirection direction) {
  constexpr std::size_t fewest_bins = 3000;
  constexpr std::size_t bins_in_bump = 16;
  std::size_t factor = spectrum.size() / fewest_bins;
  if (factor < 2) return 1;
  const Decomposition bare = bare_baseline(spectrum, spectrum.ends(), {}, direction);
  const double clear = std::sqrt(2 * std::log(static_cast<double>(spectrum.size())) + 12);
  for (const Bump& bump :
       find_bumps(spectrum, bare.residual, bare.noise.as_white(), direction, clear))
    factor = std::min(factor, bump.rows.size() / bins_in_bump);
  return std::max<std::size_t>(factor, 1);
}

}  // namespace

Decomposition decompose(const Spectrum& spectrum, const PeaksOptions& options) {
  assert(options.direction && std::ranges::is_sorted(spectrum.x));
  const PeakDirection direction = *options.direction;
  const std::size_t factor = bin_factor(spectrum, direction);
  const Spectrum coarse = factor > 1 ? spectrum.binned(factor) : Spectrum();
  Decomposition best = select_model(
      bare_baseline(factor > 1 ? coarse : spectrum, spectrum.ends(), options, direction), options);
  polish(best, !options.count);
  best.spectrum = &spectrum;
  if (factor > 1) {
    best.make_curves();
    best.refit(close_effort);
  }
  if (best.lines.empty() && best.family.shirley && !options.baseline)
    best.baseline = {Baseline::polynomial, 0};
  std::ranges::stable_sort(best.lines, {}, [](const Line& line) { return line[center]; });
  return best;
}

PeakDirection choose_direction(const Spectrum& spectrum, const PeaksOptions& options) {
  if (options.count == 0 || !leans_down(spectrum)) return PeakDirection::up;
  const Spectrum coarse = spectrum.binned(bin_factor(spectrum, PeakDirection::both));
  const auto brief_search = [&](PeakDirection direction, std::size_t most) {
    Decomposition whole =
        bare_baseline(coarse, spectrum.ends(), {.baseline = options.baseline}, direction);
    select_stepwise(whole, true, most, 2);
    if (whole.lines.size() < most) try_lines_for_noise(whole, most - whole.lines.size());
    return whole;
  };
  const Decomposition down = brief_search(PeakDirection::down, few_lines);
  if (down.lines.empty()) return PeakDirection::up;
  const Decomposition up = brief_search(PeakDirection::up, down.lines.size() + 1);
  const double margin = up.lines.size() < down.lines.size() ? 0 : up.line_penalty();
  return criterion_gain(down, up) > margin ? PeakDirection::down : PeakDirection::up;
}

}  // namespace talweg::peak_search
