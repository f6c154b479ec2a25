// Each move changes a copy of the decomposition, and the copy is kept if the criterion prefers it.
#include "peaks/moves.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interrupt.hpp"
#include "peaks/stepwise.hpp"

namespace talweg::peak_search {
namespace {

// Refits a changed copy of `best`, which takes its place if the criterion prefers it.
bool challenge(Decomposition& best, Decomposition other, const BaselineForm& baseline) {
  other.set_baseline(baseline);
  // The penalty depends on the fit, so the goal allows for a line more.
  const double goal = cost_to_beat(other, best, -best.line_penalty());
  return other.refit({usual_effort.evaluations, usual_effort.worth, goal}) &&
         keep_preferred(best, std::move(other));
}

// Lines that are not yet fitted look like correlated noise, and so hide one another. This selects
// as if the noise were white, for as long as that does better than wandering noise would.
void select_as_if_white(Decomposition& whole, bool moves_baseline, std::size_t most) {
  constexpr int most_rounds = 12;
  // The first lines of a crowd gain least, since the others still count as noise. Any less would
  // let smoothed noise pass for a crowd.
  constexpr double share_to_earn = 0.85;
  for (int round = 0; round < most_rounds && !interrupted(); ++round) {
    const Decomposition before = whole;
    whole.assumes_white = true;
    whole.noise.inflation.clear();
    const std::size_t batch = std::max(few_lines, whole.lines.size());
    select_stepwise(whole, moves_baseline, std::min(most, whole.lines.size() + batch), 1);
    whole.assumes_white = false;
    whole.measure_noise();
    const double price = std::max(whole.penalty() - before.penalty(), whole.line_penalty());
    if (whole.noise.white() || !(gain_over_wandering(whole, before) > share_to_earn * price))
      return;
  }
}

// Whether the residuals are about as large as the lines.
bool may_hide_many(const Decomposition& whole) {
  constexpr double greatest_ratio = 20;
  double of_lines = 0;
  for (std::size_t row = 0; row < whole.signal.size(); ++row)
    of_lines += std::pow(whole.signal[row] * whole.spectrum->precision[row], 2);
  return of_lines < greatest_ratio * whole.cost;
}

std::size_t knots_in(const Decomposition& whole, Interval span) {
  return std::ranges::count_if(whole.baseline.inner_knots(),
                               [&](double knot) { return knot > span.lower && knot < span.upper; });
}

// Lines that do the baseline's work lean on one another, so they are offered to it all at once.
template <class Test>
bool baseline_for_all(Decomposition& best, const Test& is_doubtful) {
  Decomposition other = best;
  if (std::erase_if(other.lines, is_doubtful) == 0) return false;
  other.set_baseline(propose_baseline(other));
  other.refit();
  select_stepwise(other, true, best.lines.size(), 2);
  return keep_preferred(best, std::move(other));
}

// Whether it costs as much as several lines, for looking like a part of the baseline.
bool is_dear(const Decomposition& whole, const Line& line) {
  constexpr double several = 2;
  return whole.weight_of(line, whole.usual_fwhm()) > several;
}

bool baseline_for_dear_lines(Decomposition& best) {
  return baseline_for_all(best, [&](const Line& line) { return is_dear(best, line); });
}

bool baseline_for_broad_lines(Decomposition& best) {
  // In usual widths. A true band that went with them would be hard to win back from the knots.
  constexpr double widest_band = 3.5;
  const double least = std::min(best.spectrum->extent() / 12, widest_band * best.usual_fwhm());
  const auto is_broad = [&](const Line& line) { return best.family.rough_fwhm(line) > least; };
  const auto is_untried = [&](const Line& line) { return is_broad(line) && !is_dear(best, line); };
  return std::ranges::any_of(best.lines, is_untried) && baseline_for_all(best, is_broad);
}

// A pile of lines near an end may be one line on an edge.
bool baseline_for_piles(Decomposition& best) {
  constexpr double overlapping = 0.6;
  const double margin = best.spectrum->extent() / 10;
  const Family& family = best.family;
  return baseline_for_all(best, [&](const Line& line) {
    const auto covers = [&](const Line& other) {
      return std::abs(other[height]) > std::abs(line[height]) &&
             std::abs(other[center] - line[center]) <
                 overlapping * (family.rough_fwhm(line) + family.rough_fwhm(other));
    };
    return (line[center] < best.ends.lower + margin || line[center] > best.ends.upper - margin) &&
           std::ranges::any_of(best.lines, covers);
  });
}

// Offers the baseline each line that is broad, cut off by an end, or among knots.
bool baseline_for_lines(Decomposition& best) {
  constexpr std::size_t most_refusals = 8;
  const Family& family = best.family;
  const double broad = std::min(best.spectrum->extent() / 12, 3 * best.usual_fwhm());
  const auto is_doubtful = [&](const Line& line) {
    const Interval body = family.around(line, 1.5);
    return family.rough_fwhm(line) > broad || body.lower < best.ends.lower ||
           body.upper > best.ends.upper || knots_in(best, body) > 1;
  };
  std::ranges::stable_sort(best.lines, {},
                           [&](const Line& line) { return -family.rough_fwhm(line); });
  const std::size_t before = best.lines.size();
  std::size_t refusals = 0;
  for (std::size_t k = 0; k < best.lines.size() && refusals < most_refusals && !interrupted();) {
    if (is_doubtful(best.lines[k])) {
      Decomposition other = best;
      other.lines.erase(other.lines.begin() + static_cast<std::ptrdiff_t>(k));
      if (challenge(best, other, propose_baseline(other))) continue;
      ++refusals;
    }
    ++k;
  }
  return best.lines.size() < before;
}

// Offers a line for each bump that the baseline spends knots on.
bool lines_for_knots(Decomposition& best) {
  constexpr std::size_t most_trials = 8;
  if (best.baseline.inner_knots().empty()) return false;
  bool changed = false;
  std::size_t trials = 0;
  for (const Bump& bump : bumps_under_lines(best)) {
    const Line line = new_line(best, bump.height, bump.center, bump.fwhm);
    if (knots_in(best, best.family.around(line, 1.2)) < 2) continue;
    Decomposition other = best;
    other.lines.push_back(line);
    if (is_dear(other, line)) continue;
    if (++trials > most_trials || interrupted()) break;
    changed = challenge(best, other, propose_baseline(other)) || changed;
  }
  return changed;
}

// Bands that fill the range can replace the bends of a baseline only when they are all there. They
// would be dear beside narrow lines that hold most of the height.
bool lines_for_bends(Decomposition& best) {
  constexpr std::size_t most_added = 5;
  constexpr double nearly_as_well = 2;
  if (!best.baseline_free() || !best.baseline_bends() ||
      (curve_count(best.baseline) <= cubic + 1 && best.noise.white()))
    return false;
  const auto [lowest, highest] = best.baseline_range();
  double of_lines = 0;
  for (const Line& line : best.lines) of_lines += std::abs(line[height]);
  if (of_lines / 2 > highest - lowest) return false;
  Decomposition other = best;
  other.set_baseline({straight});
  other.refit({1, 0});
  select_as_if_white(other, false, best.lines.size() + most_added);
  if (!(other.cost < nearly_as_well * best.cost)) return false;
  select_stepwise(other, true);
  return keep_preferred(best, std::move(other));
}

// Where the noise is slight, knots that share a line's work hold it too far from its place for a
// linear model to see that a polynomial would do.
bool powers_for_knots(Decomposition& best) {
  constexpr std::size_t degree = 8;
  if (!best.baseline_free() || best.baseline.inner_knots().size() <= best.lines.size())
    return false;
  Decomposition other = best;
  other.set_baseline({{Baseline::polynomial, degree}});
  other.refit();
  if (other.lines.empty()) impose_count(other, 1);
  choose_baseline(other);
  select_stepwise(other, true);
  return keep_preferred(best, std::move(other));
}

bool step_for_bends(Decomposition& best) {
  return best.baseline_free() && !best.family.shirley && !best.lines.empty() &&
         best.lines.size() <= few_lines / 2 && curve_count(best.baseline) > 1 &&
         std::ranges::count(usual_shapes, best.family.shape) > 0 &&
         challenge(best, best, {{Baseline::shirley}});
}

}  // namespace

// Enough lines can follow any smooth noise. True ones leave white noise, or very little of
// anything.
bool lines_for_noise(Decomposition& best, std::size_t most) {
  constexpr double little = 0.1;
  constexpr double smooth_inflation = 50;
  if (best.noise.white()) return false;
  const bool hides_many = may_hide_many(best);
  if (!hides_many && best.lines.size() > few_lines) return false;
  Decomposition other = best;
  select_as_if_white(other, true, hides_many ? most : std::min(most, 2 * few_lines));
  const bool plausible = other.lines.size() <= best.lines.size() + few_lines ||
                         other.noise.inflation_at(infinity) < smooth_inflation;
  if (!other.noise.white() && !(other.cost < little * best.cost && plausible)) return false;
  select_stepwise(other, true, most);
  return keep_preferred(best, std::move(other));
}

void noise_for_lines(Decomposition& best) {
  // Lines that leave less of the cost than this are more than noise, however smooth the data.
  constexpr double least_share = 0.05;
  if (best.lines.empty()) return;
  Decomposition bare = best;
  bare.lines.clear();
  if (!bare.refit({usual_effort.evaluations, usual_effort.worth, best.cost / least_share})) return;
  // Knots can follow a drift, and so hide it.
  if (!(criterion_gain(bare, best) > 0) && best.baseline_open && best.baseline_bends()) {
    bare.set_baseline({straight});
    bare.refit();
  }
  if (keep_preferred(best, std::move(bare))) choose_baseline(best);
}

void improve(Decomposition& best) {
  constexpr auto moves = std::to_array<bool (*)(Decomposition&)>(
      {[](Decomposition& whole) { return lines_for_noise(whole); }, baseline_for_dear_lines,
       baseline_for_broad_lines, baseline_for_piles, baseline_for_lines, lines_for_knots,
       powers_for_knots, lines_for_bends, step_for_bends});
  // All but the first change the baseline.
  const std::size_t count = best.baseline_open ? moves.size() : 1;
  const std::size_t turns = count * (best.lines.size() <= few_lines ? 4 : 2);
  std::size_t refusals = 0;
  for (std::size_t turn = 0; turn < turns && refusals < count && !interrupted(); ++turn) {
    refusals = moves[turn % count](best) ? 0 : refusals + 1;
    if (refusals == 0) select_stepwise(best, true);
  }
}

}  // namespace talweg::peak_search
