// The search: stepwise selection, and then the moves that leave its local optimum. That is done
// first with pseudo-Voigt lines, which can stand in for any symmetric shape, and the other shapes
// then challenge the result.
#include "peaks/search.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "peaks/bumps.hpp"
#include "peaks/moves.hpp"
#include "peaks/shape_choice.hpp"
#include "peaks/stepwise.hpp"

namespace talweg::peak_search {
namespace {

constexpr Effort close_effort = {.evaluations = 150, .worth = 1e-7};

Decomposition search_from(Decomposition best) {
  select_stepwise(best, true);
  improve(best);
  return best;
}

Decomposition select_model(Decomposition empty, const PeaksOptions& options) {
  if (options.count == 0) {
    choose_baseline(empty);
    return empty;
  }
  Decomposition best = search_from(empty);
  if (facts_of(best.family.shape).symmetry == ShapeFacts::one_sided) {
    empty.family.tail_side = -1;
    keep_preferred(best, search_from(empty));
  }
  if (!options.shape && choose_shape(best, options.share, true)) best = search_from(best);
  if (!options.count) noise_for_lines(best);
  if (share_slots(best, options.share)) select_stepwise(best, true);
  if (!options.at.empty()) place_lines(best, options.at);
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
  whole.family = {options.shape.value_or(PeakShape::pseudo_voigt), direction, options.doublet,
                  options.partner_widths};
  BaselineForm baseline = {options.baseline.value_or(straight)};
  const bool has_integral = std::ranges::count(usual_shapes, whole.family.shape) > 0;
  if (baseline.kind > Baseline::shirley || (baseline.kind == Baseline::shirley && !has_integral))
    baseline = inelastic_background(baseline.kind, ends, spectrum);
  whole.splines_only = options.baseline == Baseline{Baseline::spline};
  whole.baseline_open = !options.baseline || whole.splines_only;
  whole.set_baseline(baseline);
  whole.refit();
  return whole;
}

// A close fit can show that a line was drifting into another, or into the baseline.
void polish(Decomposition& best, bool may_remove) {
  best.refit(close_effort);
  for (int round = 0; may_remove && round < 3; ++round) {
    const std::size_t lost = std::erase_if(best.lines, [&](const Line& line) {
      return !is_placed(line) &&
             (line[height] == 0 ||
              (best.baseline_open && best.baseline_bends() && best.family.too_wide(line)));
    });
    if (lost > 0) choose_baseline(best);
    if (lost + prune(best) == 0) return;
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
    best.baseline = {{Baseline::polynomial, 0}};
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
    if (whole.lines.size() < most) lines_for_noise(whole, most);
    return whole;
  };
  const Decomposition down = brief_search(PeakDirection::down, few_lines);
  if (down.lines.empty()) return PeakDirection::up;
  const Decomposition up = brief_search(PeakDirection::up, down.lines.size() + 1);
  const double margin = up.lines.size() < down.lines.size() ? 0 : up.line_penalty();
  return criterion_gain(down, up) > margin ? PeakDirection::down : PeakDirection::up;
}

}  // namespace talweg::peak_search
