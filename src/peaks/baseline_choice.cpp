// Trying baselines in turn, each with a short fit of all the lines.
#include "peaks/baseline_choice.hpp"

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
  for (const std::size_t degree : {6, 7, 8, 10}) {
    if (!whole.splines_only && whole.lines.size() <= few_lines &&
        static_cast<double>(degree) <= 2.5 * most)
      ladder.push_back({Baseline::polynomial, degree});
  }
  // With many lines each try is dear, so once a spline is chosen it moves a little at a time.
  if (whole.lines.size() > few_lines && whole.baseline.kind == Baseline::spline &&
      whole.baseline.order > 4) {
    const auto present = std::min(std::ranges::find(ladder, whole.baseline), ladder.end() - 1);
    return {present - std::min<std::ptrdiff_t>(present - ladder.begin(), 2),
            present + std::min<std::ptrdiff_t>(ladder.end() - present, 2)};
  }
  return ladder;
}

// A high degree follows a steep end better than a spline does, but is dear to try in vain.
bool is_far_fetched(const Baseline& baseline, const Decomposition& best) {
  return baseline.kind == Baseline::polynomial && baseline.order > 5 &&
         curve_count(baseline) > curve_count(best.baseline) + 2;
}

Decomposition best_of(std::vector<Baseline> ladder, Decomposition start) {
  Effort effort = start.lines.size() <= few_lines ? Effort{10, 1} : glance;
  const auto is_sound = [](const Decomposition& whole) {
    return whole.baseline.kind != Baseline::polynomial || !whole.baseline_bends() ||
           !whole.baseline_sinks();
  };
  const auto on = [&](const Baseline& baseline) {
    Decomposition other = start;
    other.set_baseline(baseline);
    return other;
  };
  // The present one is the likeliest, and once it is fitted the others can be given up early.
  const bool may_stay = std::ranges::count(ladder, start.baseline) > 0;
  Decomposition best = on(may_stay ? start.baseline : ladder[0]);
  best.refit(effort);
  const Baseline first = best.baseline;
  if (best.noise.white() && best.lines.size() == start.lines.size()) start = best;
  bool sound = is_sound(best);
  int losers = 0;
  for (const Baseline& baseline : ladder) {
    if (baseline == first || is_far_fetched(baseline, best)) continue;
    if ((losers >= 5 && best.noise.white()) || interrupted()) break;
    Decomposition other = on(baseline);
    if (4 * other.parameter_count() > 3 * start.spectrum->size()) continue;
    effort.goal = sound ? cost_to_beat(other, best) : infinity;
    if (other.refit(effort) && (!sound || advantage(other, best) > 0) && is_sound(other)) {
      best = std::move(other);
      sound = true;
      losers = 0;
    } else if (other.basis->size() >= best.basis->size()) {
      ++losers;
    }
  }
  return best;
}

}  // namespace

bool choose_baseline(Decomposition& whole) {
  const Baseline before = whole.baseline;
  if (whole.baseline_open) whole = best_of(baselines_for(whole), whole);
  whole.refit();
  return whole.baseline != before;
}

}  // namespace talweg::peak_search
