// Forward selection and backward elimination of lines, each by a trial on a subproblem; and the
// choice of baseline, by a short fit of all the lines on each.
#include "peaks/stepwise.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/interrupt.hpp"
#include "peaks/bumps.hpp"
#include "peaks/subproblem.hpp"

namespace talweg::peak_search {
namespace {

// The scan catches about 0.8 of a line's score, and a line needs about 5.
constexpr double least_bump_score = 3.2;

// A spline's knots stay this many line widths apart, and this many rows.
constexpr double widths_in_interval = 5;
constexpr double rows_in_interval = 25;
constexpr std::size_t highest_usual_degree = 5;

// From the stiffest to the most flexible.
std::vector<Baseline> baselines_for(const Decomposition& whole) {
  std::vector<Baseline> candidates;
  for (std::size_t degree = 0; degree <= highest_usual_degree && !whole.splines_only; ++degree)
    candidates.push_back({Baseline::polynomial, degree});
  const double most = std::min(whole.spectrum->extent() / (widths_in_interval * whole.usual_fwhm()),
                               static_cast<double>(whole.spectrum->size()) / rows_in_interval);
  for (const std::size_t intervals : {3, 4, 6, 8, 12, 16, 24, 32}) {
    if (static_cast<double>(intervals) <= most) candidates.push_back({Baseline::spline, intervals});
  }
  if (candidates.empty()) candidates.push_back({Baseline::spline, 1});
  if (!whole.splines_only && !whole.lines.empty() && whole.lines.size() <= few_lines / 2)
    candidates.insert(candidates.begin() + 2, {Baseline::shirley});
  for (const std::size_t degree : {6, 7, 8, 10}) {
    if (!whole.splines_only && whole.lines.size() <= few_lines &&
        static_cast<double>(degree) <= 2.5 * most)
      candidates.push_back({Baseline::polynomial, degree});
  }
  // With many lines each try is costly, so once a spline is chosen it moves a little at a time.
  if (whole.lines.size() > few_lines && whole.baseline.kind == Baseline::spline &&
      whole.baseline.order > 4) {
    const auto present =
        std::min(std::ranges::find(candidates, whole.baseline), candidates.end() - 1);
    return {present - std::min<std::ptrdiff_t>(present - candidates.begin(), 2),
            present + std::min<std::ptrdiff_t>(candidates.end() - present, 2)};
  }
  return candidates;
}

// A high degree follows a steep end better than a spline does, but is costly to try in vain.
bool is_unlikely(const Baseline& baseline, const Decomposition& best) {
  return baseline.kind == Baseline::polynomial && baseline.order > highest_usual_degree &&
         curve_count(baseline) > curve_count(best.baseline) + 2;
}

Decomposition best_of(std::vector<Baseline> candidates, Decomposition start) {
  Effort effort = start.lines.size() <= few_lines ? Effort{10, 1} : brief_effort;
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
  const bool may_stay = std::ranges::count(candidates, start.baseline) > 0;
  Decomposition best = on(may_stay ? start.baseline : candidates[0]);
  best.refit(effort);
  const Baseline first = best.baseline;
  if (best.noise.white() && best.lines.size() == start.lines.size()) start = best;
  bool sound = is_sound(best);
  // Where the residuals are white, the more flexible ones are given up after a run of losers.
  constexpr int most_losers = 5;
  int losers = 0;
  for (const Baseline& baseline : candidates) {
    if (baseline == first || is_unlikely(baseline, best)) continue;
    if ((losers >= most_losers && best.noise.white()) || interrupted()) break;
    Decomposition other = on(baseline);
    if (4 * other.parameter_count() > 3 * start.spectrum->size()) continue;
    effort.goal = sound ? cost_to_beat(other, best) : infinity;
    if (other.refit(effort) && (!sound || criterion_gain(other, best) > 0) && is_sound(other)) {
      best = std::move(other);
      sound = true;
      losers = 0;
    } else if (other.basis->size() >= best.basis->size()) {
      ++losers;
    }
  }
  return best;
}

Line new_line(const Decomposition& whole, double top, double position, double fwhm) {
  Line line = whole.family.line_like(top, position, fwhm);
  if (!whole.lines.empty()) whole.family.share_slots(whole.lines[0], line);
  return line;
}

// A bump may be either peak of a doublet.
std::vector<Line> lines_for(const Decomposition& whole, const Bump& bump) {
  std::vector<Line> lines = {new_line(whole, bump.height, bump.center, bump.fwhm)};
  const double other = bump.center - lines[0][splitting];
  if (whole.family.doublet && other > whole.ends.lower && other < whole.ends.upper)
    lines.push_back(new_line(whole, bump.height / lines[0][ratio], other, bump.fwhm));
  return lines;
}

class RowMarks {
 public:
  RowMarks(std::size_t size, bool marked) : marks_(size, static_cast<char>(marked)) {}

  void mark(RowRange rows) { std::ranges::fill(part(rows), 1); }
  [[nodiscard]] bool any_in(RowRange rows) { return std::ranges::count(part(rows), 1) > 0; }

 private:
  std::span<char> part(RowRange rows) { return std::span(marks_).subspan(rows.first, rows.size()); }

  std::vector<char> marks_;
};

// The best of some trials of one more line.
struct Addition {
  std::optional<Subproblem> part;
  std::vector<Line> lines;
  double fall = -infinity;

  void offer(const Subproblem& other, const LineFit& with, double cost_without) {
    if (!(cost_without - with.cost > fall)) return;
    fall = cost_without - with.cost;
    lines = with.lines;
    part.emplace(other);
  }
};

void try_bump(Decomposition& whole, const Bump& bump, RowMarks& changed) {
  const double beneath = std::abs(whole.signal[(bump.rows.first + bump.rows.end) / 2]);
  if (!whole.noise.white() && std::abs(bump.height) < least_visible_share * beneath) return;
  // Only what lies on another line, or has a partner, can be worth much more than its bump shows.
  constexpr double least_share_of_score = 0.65;
  if (beneath < std::abs(bump.height) && !whole.family.doublet &&
      bump.score < least_share_of_score * std::sqrt(whole.line_penalty()))
    return;
  const auto too_wide = [&](const Line& line) { return whole.family.too_wide(line); };
  Addition best;
  for (const Line& line : lines_for(whole, bump)) {
    const Subproblem part(whole, line, true);
    const LineFit without = part.fit(part.lines());
    const LineFit with = part.fit_one_more(without.lines);
    if (part.justifies(with, without, 1) &&
        !(whole.baseline_open && std::ranges::any_of(with.lines, too_wide)))
      best.offer(part, with, without.cost);
  }
  if (!best.part) return;
  for (const Line& line : best.lines)
    changed.mark(whole.spectrum->rows_in(whole.family.around(line, 1)));
  changed.mark(bump.rows);
  best.part->paste(best.lines, whole);
}

bool has_room(const Decomposition& whole, std::size_t most) {
  const std::size_t next = whole.parameter_count() + whole.family.parameter_count(false);
  return whole.lines.size() < std::min(most, most_peaks / whole.family.peaks_in_line()) &&
         3 * next <= 2 * whole.spectrum->size() && !interrupted();
}

// Returns false if there is nowhere to put one.
bool add_best_line(Decomposition& whole) {
  constexpr std::size_t most_trials = 12;
  const Family& family = whole.family;
  std::vector<Bump> bumps =
      find_bumps(*whole.spectrum, whole.residual, whole.noise.as_white(), family.direction, 0);
  const auto energy = [](const Bump& bump) {
    return -bump.height * bump.height * static_cast<double>(bump.rows.size());
  };
  std::ranges::stable_sort(bumps, {}, energy);
  bumps.resize(std::min(bumps.size(), most_trials));
  std::vector<Line> starts;
  for (const Bump& bump : bumps)
    std::ranges::copy(lines_for(whole, bump), std::back_inserter(starts));
  // Exact data may have no bumps.
  const double extent = whole.spectrum->extent();
  starts.push_back(new_line(
      whole, (family.direction == PeakDirection::down ? -1 : 1) * whole.spectrum->least_noise,
      whole.ends.lower + extent / 2, extent / 4));

  Addition best;
  for (const Line& line : starts) {
    const Subproblem part(whole, line, false);
    best.offer(part, part.fit_one_more(part.lines()), part.present_cost());
  }
  if (best.part) best.part->paste(best.lines, whole);
  return best.part.has_value();
}

// Removes the lines that the cost misses least, sparing the neighbours of any that has gone.
void remove_least_lines(Decomposition& whole, std::size_t count) {
  std::vector<std::pair<double, Line>> rises;
  for (const Line& line : whole.lines) {
    const Subproblem part(whole, line, false);
    const double rise = part.fit_one_fewer().cost - part.present_cost();
    rises.emplace_back(std::isnan(rise) ? infinity : rise, line);
  }
  std::ranges::sort(rises);
  for (const auto& [rise, line] : std::span(rises).first(count)) {
    if (std::ranges::count(whole.lines, line) == 0) continue;
    const Subproblem part(whole, line, false);
    part.paste(part.fit_one_fewer().lines, whole);
  }
}

// Tries the bumps that lie on open rows, and returns the rows that were changed.
RowMarks try_bumps(Decomposition& whole, std::span<const Bump> bumps, RowMarks& open,
                   std::size_t most) {
  const Spectrum& spectrum = *whole.spectrum;
  RowMarks changed(spectrum.size(), false);
  for (const Bump& bump : bumps) {
    if (!has_room(whole, most)) break;
    const RowRange seen =
        spectrum.rows_in({bump.center - 1.5 * bump.fwhm, bump.center + 1.5 * bump.fwhm});
    if (open.any_in(seen) && !changed.any_in(seen)) try_bump(whole, bump, changed);
  }
  return changed;
}

std::vector<Bump> bumps_of(const Decomposition& whole) {
  return find_bumps(*whole.spectrum, whole.residual, whole.noise, whole.family.direction,
                    least_bump_score);
}

// Adds each line that is worth its penalty, up to `most` in all. Returns how many were added.
std::size_t grow(Decomposition& whole, std::size_t most) {
  const std::size_t before = whole.lines.size();
  // A pass looks only where the last one changed something, and leaves its own changes to the next.
  RowMarks open(whole.spectrum->size(), true);
  double widest = infinity;
  while (has_room(whole, most)) {
    std::vector<Bump> bumps = bumps_of(whole);
    std::erase_if(bumps, [&](const Bump& bump) { return bump.fwhm > widest; });
    open = try_bumps(whole, bumps, open, most);
    if (!open.any_in(whole.spectrum->all())) break;
    const double inflation = whole.noise.inflation_at(infinity);
    if (whole.noise.white() || widest < infinity) {
      whole.measure_noise();
    } else {
      whole.refit(brief_effort);
    }
    // Lines that looked like correlated noise may have hidden others.
    if (whole.noise.inflation_at(infinity) < inflation / 4) open.mark(whole.spectrum->all());
    // Broad bumps are left until the baseline has been chosen again.
    widest = 4 * whole.usual_fwhm();
  }
  return whole.lines.size() - before;
}

}  // namespace

bool choose_baseline(Decomposition& whole) {
  const Baseline before = whole.baseline;
  if (whole.baseline_open) whole = best_of(baselines_for(whole), whole);
  whole.refit();
  return whole.baseline != before;
}

std::size_t grow_as_if_white(Decomposition& whole, std::size_t most) {
  const std::size_t before = whole.lines.size();
  // What is lower still is more likely the misfit of the lines that are there.
  const auto [lowest, highest] = whole.spectrum->y_range;
  double least_height = 1e-3 * (highest - lowest);
  RowMarks open(whole.spectrum->size(), true);
  while (open.any_in(whole.spectrum->all()) && has_room(whole, most)) {
    whole.noise.inflation.clear();
    std::vector<Bump> bumps = bumps_of(whole);
    if (!bumps.empty()) least_height = std::max(least_height, 0.2 * std::abs(bumps[0].height));
    std::erase_if(bumps, [&](const Bump& bump) { return std::abs(bump.height) < least_height; });
    open = try_bumps(whole, bumps, open, most);
    whole.measure_noise();
  }
  return whole.lines.size() - before;
}

std::size_t prune(Decomposition& whole) {
  // Asking less of a line that is there than of a new one keeps the search from going in circles.
  constexpr double strictness = 0.92;
  const std::size_t before = whole.lines.size();
  std::ranges::stable_sort(whole.lines, {}, [&](const Line& line) {
    return -std::abs(line[height]) * whole.family.rough_fwhm(line);
  });
  for (std::size_t k = before; k-- > 0 && !interrupted();) {
    const Subproblem part(whole, whole.lines[k], true);
    if (part.is_beyond_doubt()) continue;
    const LineFit without = part.fit_one_fewer();
    if (!part.justifies(part.fit(part.lines()), without, strictness))
      part.paste(without.lines, whole);
  }
  return before - whole.lines.size();
}

void select_stepwise(Decomposition& whole, bool moves_baseline, std::size_t most, int most_rounds) {
  std::optional<Decomposition> last;
  std::size_t removed = 1;
  for (int round = 0; round < most_rounds && !interrupted(); ++round) {
    const std::size_t added = grow(whole, most);
    if (added + removed == 0) return;
    const std::size_t grown = whole.lines.size();
    const bool moved = moves_baseline && choose_baseline(whole);
    if (!moves_baseline) whole.refit();
    if (prune(whole) > 0) whole.refit();
    removed = grown - whole.lines.size();
    // Marginal lines can come and go for ever.
    if (last && !(criterion_gain(whole, *last) > 0)) {
      if (whole.lines.size() >= last->lines.size()) whole = std::move(*last);
      return;
    }
    const std::size_t slight = whole.lines.size() / few_lines;
    if (!moved && added <= slight && removed <= slight) return;
    if (removed > 0 || round > 0) last = whole;
  }
}

void impose_count(Decomposition& whole, std::size_t count) {
  while (whole.lines.size() > count && !interrupted()) {
    remove_least_lines(whole, (whole.lines.size() - count + 2) / 3);
    whole.refit();
  }
  while (whole.lines.size() < count && !interrupted() && add_best_line(whole)) whole.refit();
}

}  // namespace talweg::peak_search
