// Trying baselines in turn, each with a short fit of all the lines.
#include "fit/peaks/baseline_choice.hpp"

#include <algorithm>

#include "core/interrupt.hpp"

namespace talweg::peak_search {
namespace {

// From the stiffest to the most supple. A spline's knots stay several line widths apart.
std::vector<Baseline> baselines_for(const Decomposition& whole) {
  std::vector<Baseline> ladder;
  for (std::size_t degree = 0; degree <= 5 && !whole.splines_only; ++degree)
    ladder.push_back({Baseline::polynomial, degree});
  const double most = std::min(whole.spectrum->extent() / (5 * whole.usual_fwhm()),
                               static_cast<double>(whole.spectrum->size()) / 25);
  for (const std::size_t intervals : {3, 4, 6, 8, 12, 16, 24, 32}) {
    if (static_cast<double>(intervals) <= most) ladder.push_back({Baseline::spline, intervals});
  }
  if (ladder.empty()) ladder.push_back({Baseline::spline, 1});
  if (!whole.splines_only && !whole.lines.empty() && whole.lines.size() <= few_lines / 2)
    ladder.insert(ladder.begin() + 2, {Baseline::shirley});
  // With many lines each try is dear, so once a spline is chosen it moves a little at a time.
  if (whole.lines.size() > few_lines && whole.baseline.kind == Baseline::spline &&
      whole.baseline.order > 4) {
    const auto present = std::min(std::ranges::find(ladder, whole.baseline), ladder.end() - 1);
    return {present - std::min<std::ptrdiff_t>(present - ladder.begin(), 2),
            present + std::min<std::ptrdiff_t>(ladder.end() - present, 2)};
  }
  return ladder;
}

}  // namespace

bool choose_baseline(Decomposition& whole) {
  std::optional<Decomposition> best;
  const Baseline before = whole.baseline;
  int losers = 0;
  for (const Baseline& baseline :
       whole.baseline_open ? baselines_for(whole) : std::vector<Baseline>()) {
    Decomposition other = whole;
    other.set_baseline(baseline);
    if (best && (4 * other.parameter_count() > 3 * whole.spectrum->size() || interrupted())) break;
    other.refit(whole.lines.size() <= few_lines ? Effort{10, 1} : glance);
    const bool wins = !best || advantage(other, *best) > 0;
    if (wins) best = std::move(other);
    losers = wins ? 0 : losers + 1;
    if (losers == 5 && best->noise.white()) break;
  }
  if (best) whole = std::move(*best);
  whole.refit();
  return whole.baseline != before;
}

}  // namespace talweg::peak_search
