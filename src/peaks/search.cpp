// The search. Lines and baseline are improved in turn until neither changes. That is done first
// with pseudo-Voigt lines, which can stand in for any symmetric shape, and the others then
// challenge the result.
#include "peaks/search.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "peaks/baseline_choice.hpp"
#include "peaks/bumps.hpp"
#include "peaks/moves.hpp"
#include "peaks/second_looks.hpp"
#include "peaks/shape_choice.hpp"

namespace talweg::peak_search {
namespace {

constexpr Effort closely = {.evaluations = 150, .worth = 1e-7};

Decomposition search_from(Decomposition whole) {
  settle(whole, true);
  if (look_under_noise(whole)) look_under_noise(whole);
  weigh_broad_lines(whole);
  return whole;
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
    if (!options_.shape && choose_shape(best, options_.share))
      settle(best, best.baseline_bends() || !best.noise.white() || best.family.shirley);
    if (!options_.count) doubt_lines(best);
    if (share_slots(best, options_.share)) settle(best, true);
    absorb_flanks(best, options_.count.value_or(0));
    if (options_.count) meet_count(best, empty);
    return best;
  }

 private:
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
std::size_t bin_factor(const Spectrum& spectrum, PeakDirection direction) {
  std::size_t factor = spectrum.size() / 3000;
  if (factor < 2) return 1;
  const Decomposition bare = bare_baseline(spectrum, spectrum.ends(), {}, direction);
  const double clear = std::sqrt(2 * std::log(static_cast<double>(spectrum.size())) + 12);
  for (const Bump& bump :
       find_bumps(spectrum, bare.residual, bare.noise.as_white(), direction, clear))
    factor = std::min(factor, bump.rows.size() / 16);
  return std::max<std::size_t>(factor, 1);
}

}  // namespace

Decomposition decompose(const Spectrum& spectrum, const PeaksOptions& options) {
  const PeakDirection direction = options.direction.value();
  const std::size_t factor = bin_factor(spectrum, direction);
  const Spectrum coarse = factor > 1 ? spectrum.binned(factor) : Spectrum();
  Decomposition best = Search(options).run(
      bare_baseline(factor > 1 ? coarse : spectrum, spectrum.ends(), options, direction));
  best.spectrum = &spectrum;
  if (factor > 1) best.make_curves();
  polish(best, !options.count);
  if (best.lines.empty() && best.family.shirley && !options.baseline)
    best.baseline = {Baseline::polynomial, 0};
  std::ranges::stable_sort(best.lines, {}, [](const Line& line) { return line[center]; });
  return best;
}

PeakDirection choose_direction(const Spectrum& spectrum, const PeaksOptions& options) {
  if (options.count == 0 || !leans_down(spectrum)) return PeakDirection::up;
  const Spectrum coarse = spectrum.binned(bin_factor(spectrum, PeakDirection::both));
  const auto sketch = [&](PeakDirection direction, std::size_t most) {
    Decomposition whole =
        bare_baseline(coarse, spectrum.ends(), {.baseline = options.baseline}, direction);
    settle(whole, true, most, 2);
    if (whole.lines.size() < most) look_under_noise(whole, most - whole.lines.size());
    return whole;
  };
  const Decomposition down = sketch(PeakDirection::down, few_lines);
  if (down.lines.empty()) return PeakDirection::up;
  const Decomposition up = sketch(PeakDirection::up, down.lines.size() + 1);
  const bool dips = advantage(down, up) > 0 &&
                    (up.lines.size() < down.lines.size() ? !wandering_explains(down, up)
                                                         : advantage(down, up) > up.line_charge());
  return dips ? PeakDirection::down : PeakDirection::up;
}

}  // namespace talweg::peak_search
