// The search. Lines and baseline are improved in turn until neither changes. That is done first
// with pseudo-Voigt lines, which can stand in for any symmetric shape, and the others then
// challenge the result.
#include "fit/peaks/search.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "fit/peaks/baseline_choice.hpp"
#include "fit/peaks/bumps.hpp"
#include "fit/peaks/moves.hpp"
#include "fit/peaks/shape_choice.hpp"

namespace talweg::peak_search {
namespace {

constexpr Baseline straight = {Baseline::polynomial, 1};
constexpr Effort closely = {.evaluations = 150, .worth = 1e-7};

// Whether the baseline rises to a top well above both its ends, as one band that fills the range
// does.
bool is_one_hump(const Decomposition& whole) {
  const Spectrum& spectrum = *whole.spectrum;
  std::vector<double> curve(spectrum.size());
  for (std::size_t row = 0; row < curve.size(); ++row)
    curve[row] = spectrum.y[row] - whole.residual[row] / spectrum.precision[row];
  const auto [lowest, highest] = std::ranges::minmax(curve);
  const auto [low_end, high_end] = std::minmax(curve.front(), curve.back());
  const double margin = 0.5 * (highest - lowest);
  return (whole.family.direction != PeakDirection::down && highest - high_end > margin &&
          low_end - lowest < 0.2 * margin) ||
         (whole.family.direction != PeakDirection::up && low_end - lowest > margin &&
          highest - high_end < 0.2 * margin);
}

void settle(Decomposition& whole, bool moves_baseline, std::size_t most = most_peaks) {
  constexpr int most_rounds = 6;
  most = std::min(most, most_peaks / whole.family.peaks_in_line());
  std::size_t removed = 1;
  for (int round = 0; round < most_rounds && !interrupted(); ++round) {
    const std::size_t added = grow(whole, most);
    if (added + removed == 0) return;
    bool moved = false;
    if (moves_baseline) {
      moved = choose_baseline(whole);
    } else {
      whole.refit();
    }
    removed = prune(whole);
    if (removed > 0) whole.refit();
    // In a crowded spectrum a few marginal lines come and go for ever.
    const std::size_t slight = whole.lines.size() / few_lines;
    if (!moved && added <= slight && removed <= slight) return;
  }
}

// Hands the lines that are only flanks to the baseline, if at least `fewest` others are left.
bool absorb_flanks(Decomposition& whole, std::size_t fewest) {
  const auto is_flank = [&](const Line& line) { return whole.is_flank(line); };
  const std::size_t count = std::ranges::count_if(whole.lines, is_flank);
  if (count == 0 || whole.lines.size() - count < fewest) return false;
  whole.refit(closely);
  for (const Line& line : whole.lines) {
    if (is_flank(line) && line[height] != 0) whole.flanks.push_back(flank_of(whole.family, line));
  }
  std::erase_if(whole.lines, is_flank);
  whole.coefficients.clear();
  whole.make_curves();
  whole.refit();
  return true;
}

class Search {
 public:
  explicit Search(const PeaksOptions& options) : options_(options) {}

  Decomposition run(Decomposition empty) const {
    if (options_.count == 0) {
      choose_baseline(empty);
      return empty;
    }
    Decomposition best = search_from(empty);
    if (best.family.shape == PeakShape::emg) {
      empty.family.tail_side = -1;
      keep_preferred(best, search_from(empty));
    }
    if (!options_.shape && choose_shape(best, options_.share)) settle(best, true);
    if (!options_.count) doubt_lines(best);
    if (share_slots(best, options_.share)) settle(best, true);
    absorb_flanks(best, options_.count.value_or(0));
    if (options_.count) meet_count(best, empty);
    return best;
  }

 private:
  // Lines that cover most of the rows look like correlated noise. They are told from it by leaving
  // white noise, or very little of anything, once they are fitted.
  void look_under_noise(Decomposition& best) const {
    if (best.noise.white() || best.lines.size() > few_lines) return;
    Decomposition other = best;
    if (!options_.baseline) {
      other.set_baseline(straight);
      other.refit(glance);
    }
    const std::size_t most = best.lines.size() + few_lines;
    for (int round = 0; round < 3 && grow(other, most, true) > 0; ++round) other.refit();
    choose_baseline(other);
    if (!other.noise.white() && other.cost > 0.1 * best.cost) return;
    prune(other);
    other.refit();
    settle(other, true);
    if (!wandering_explains(other, best)) keep_preferred(best, std::move(other));
  }

  // A line that is broad, or cut off by an end, and a bend in the baseline can each stand in for
  // the other, so both are tried.
  void weigh_broad_lines(Decomposition& best) const {
    if (options_.baseline) return;
    if (best.baseline_bends() && best.lines.size() <= few_lines) {
      Decomposition stiff = best;
      stiff.set_baseline(straight);
      stiff.refit({1, 0});
      settle(stiff, false, best.lines.size() + 4);
      if (best.lines.empty() && best.basis->size() > 4 && !stiff.lines.empty() &&
          is_one_hump(best)) {
        // The baseline stays straight from here on, or it would take the hump back.
        best = std::move(stiff);
        best.baseline_open = false;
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
    choose_baseline(supple);
    if (keep_preferred(best, std::move(supple))) settle(best, true);
  }

  [[nodiscard]] Decomposition search_from(Decomposition whole) const {
    settle(whole, true);
    look_under_noise(whole);
    weigh_broad_lines(whole);
    return whole;
  }

  // In a short spectrum, correlation in the noise may not show until the lines are taken away.
  void doubt_lines(Decomposition& best) const {
    if (best.lines.empty()) return;
    Decomposition bare = best;
    bare.lines.clear();
    bare.refit();
    if (!wandering_explains(best, bare)) return;
    choose_baseline(bare);
    best = std::move(bare);
  }

  // The baseline is not chosen again: with too few lines, a supple one would take the place of the
  // rest.
  void meet_count(Decomposition& best, Decomposition empty) const {
    const std::size_t count = *options_.count / best.family.peaks_in_line();
    const std::size_t found = best.lines.size();
    if (found == count) return impose_count(best, count);
    Decomposition other = best;
    impose_count(best, count);
    const auto challenge = [&](Decomposition challenger) {
      impose_count(challenger, count);
      keep_preferred(best, std::move(challenger));
    };
    if (found < count && !options_.baseline && other.baseline_bends()) {
      // The missing lines may be what bends the baseline.
      other.set_baseline(straight);
      other.refit();
      challenge(std::move(other));
    }
    if (!options_.shape) {
      compare_shapes(best, options_.share);
      impose_count(best, count);
    } else if (options_.shape != PeakShape::pseudo_voigt && count <= few_lines) {
      // The given shape may not suit the lines, and so have misled the search as to where they are.
      empty.family.shape = PeakShape::pseudo_voigt;
      Decomposition supple = search_from(std::move(empty));
      impose_count(supple, count);
      Decomposition changed = reshaped(supple, {best.family.shape, best.family.tail_side});
      if (!share_slots(changed, options_.share)) changed.refit();
      challenge(std::move(changed));
    }
  }

  const PeaksOptions& options_;
};

Decomposition bare_baseline(const Spectrum& spectrum, Interval ends, const PeaksOptions& options) {
  Decomposition whole;
  whole.spectrum = &spectrum;
  whole.ends = ends;
  whole.family = {options.shape.value_or(PeakShape::pseudo_voigt), options.direction,
                  options.doublet};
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
  best.refit(closely);
  for (int round = 0; may_remove && round < 3; ++round) {
    const std::size_t lost = std::erase_if(best.lines, [&](const Line& line) {
      return line[height] == 0 ||
             (best.baseline_open && best.baseline_bends() && best.family.too_wide(line));
    });
    if (lost > 0) best.refit();
    if (lost + prune(best) == 0 && !absorb_flanks(best, 0)) return;
    best.refit(closely);
  }
}

// How many rows can be averaged into one, with every clear bump still sixteen rows wide.
std::size_t bin_factor(const Decomposition& whole) {
  const std::size_t size = whole.spectrum->size();
  std::size_t factor = size / 3000;
  if (factor < 2) return 1;
  const double clear = std::sqrt(2 * std::log(static_cast<double>(size)) + 12);
  for (const Bump& bump : find_bumps(*whole.spectrum, whole.residual, whole.noise.as_white(),
                                     whole.family.direction, clear))
    factor = std::min(factor, bump.rows.size() / 16);
  return std::max<std::size_t>(factor, 1);
}

}  // namespace

Decomposition decompose(const Spectrum& spectrum, const PeaksOptions& options) {
  const Interval ends = {spectrum.x.front(), spectrum.x.back()};
  Decomposition best = bare_baseline(spectrum, ends, options);
  const std::size_t factor = bin_factor(best);
  const Spectrum coarse = factor > 1 ? spectrum.binned(factor) : Spectrum();
  if (factor > 1) best = bare_baseline(coarse, ends, options);
  best = Search(options).run(std::move(best));
  best.spectrum = &spectrum;
  if (factor > 1) best.make_curves();
  polish(best, !options.count);
  if (best.lines.empty() && best.family.shirley && !options.baseline)
    best.baseline = {Baseline::polynomial, 0};
  std::ranges::stable_sort(best.lines, {}, [](const Line& line) { return line[center]; });
  return best;
}

}  // namespace talweg::peak_search
