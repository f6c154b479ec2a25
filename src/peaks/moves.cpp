// Adding and removing lines, by local trials.
#include "peaks/moves.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "peaks/baseline_choice.hpp"
#include "peaks/bumps.hpp"
#include "peaks/patch.hpp"

namespace talweg::peak_search {
namespace {

// The scan catches about 0.8 of a line's score, and a line needs about 5.
constexpr double least_bump_score = 3.2;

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

void try_bump(Decomposition& whole, const Bump& bump, RowMarks& changed) {
  const double beneath = std::abs(whole.signal[(bump.rows.first + bump.rows.end) / 2]);
  if (!whole.noise.white() && std::abs(bump.height) < least_visible_share * beneath) return;
  // Only what lies on another line can be worth much more than its bump shows.
  if (beneath < std::abs(bump.height) && !whole.family.doublet &&
      bump.score < 0.65 * std::sqrt(whole.line_charge()))
    return;
  std::optional<Patch> best;
  std::vector<Line> best_lines;
  double best_fall = 0;
  for (const Line& line : lines_for(whole, bump)) {
    const Patch patch(whole, line, true);
    const LineFit without = patch.fit(patch.lines());
    const LineFit with = patch.fit_one_more(without.lines);
    if (!(without.cost - with.cost > best_fall) || !patch.justifies(with, without, 1)) continue;
    const auto too_wide = [&](const Line& found) { return whole.family.too_wide(found); };
    if (whole.baseline_open && std::ranges::any_of(with.lines, too_wide)) continue;
    best_fall = without.cost - with.cost;
    best_lines = with.lines;
    best.emplace(patch);
  }
  if (!best) return;
  for (const Line& line : best_lines)
    changed.mark(whole.spectrum->rows_in(whole.family.around(line, 1)));
  changed.mark(bump.rows);
  best->paste(best_lines, whole);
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
  for (const Line& line : std::span(whole.lines).first(std::min(whole.lines.size(), most_trials)))
    starts.push_back(
        new_line(whole, 0.1 * line[height], line[center], 2 * family.rough_fwhm(line)));
  const double extent = whole.spectrum->extent();
  starts.push_back(new_line(
      whole, (family.direction == PeakDirection::down ? -1 : 1) * whole.spectrum->least_noise,
      whole.ends.lower + extent / 2, extent / 4));

  std::optional<Patch> best;
  std::vector<Line> best_lines;
  double best_fall = -infinity;
  for (const Line& line : starts) {
    const Patch patch(whole, line, false);
    const LineFit with = patch.fit_one_more(patch.lines());
    const double fall = patch.present_cost() - with.cost;
    if (!(fall > best_fall)) continue;
    best_fall = fall;
    best_lines = with.lines;
    best.emplace(patch);
  }
  if (best) best->paste(best_lines, whole);
  return best.has_value();
}

// Removes the lines that the cost misses least, sparing the neighbours of any that has gone.
void remove_least_lines(Decomposition& whole, std::size_t count) {
  std::vector<std::pair<double, Line>> rises;
  for (const Line& line : whole.lines) {
    const Patch patch(whole, line, false);
    const double rise = patch.fit_one_fewer().cost - patch.present_cost();
    rises.emplace_back(std::isnan(rise) ? infinity : rise, line);
  }
  std::ranges::sort(rises);
  for (const auto& [rise, line] : std::span(rises).first(count)) {
    if (std::ranges::count(whole.lines, line) == 0) continue;
    const Patch patch(whole, line, false);
    patch.paste(patch.fit_one_fewer().lines, whole);
  }
}

void sort_by_area(Decomposition& whole) {
  std::ranges::stable_sort(whole.lines, {}, [&](const Line& line) {
    return -std::abs(line[height]) * whole.family.rough_fwhm(line);
  });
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

}  // namespace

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
      whole.refit(glance);
    }
    // Lines that looked like correlated noise may have hidden others.
    if (whole.noise.inflation_at(infinity) < inflation / 4) open.mark(whole.spectrum->all());
    // Broad faults are left until the baseline has been chosen again.
    widest = 4 * whole.usual_fwhm();
  }
  return whole.lines.size() - before;
}

std::size_t grow_boldly(Decomposition& whole, std::size_t most) {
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
  sort_by_area(whole);
  for (std::size_t k = before; k-- > 0 && !interrupted();) {
    const Patch patch(whole, whole.lines[k], true);
    if (patch.is_beyond_doubt()) continue;
    const LineFit without = patch.fit_one_fewer();
    if (!patch.justifies(patch.fit(patch.lines()), without, strictness))
      patch.paste(without.lines, whole);
  }
  return before - whole.lines.size();
}

void settle(Decomposition& whole, bool moves_baseline, std::size_t most, int most_rounds) {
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
    if (last && !(advantage(whole, *last) > 0)) {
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
  while (whole.lines.size() < count && !interrupted() && add_best_line(whole)) {
    whole.refit();
    sort_by_area(whole);
  }
  for (std::size_t trades = 0; trades < 2 * count && !interrupted(); ++trades) {
    Decomposition traded = whole;
    if (!add_best_line(traded)) return;
    traded.refit();
    remove_least_lines(traded, 1);
    traded.refit();
    if (!(traded.cost < whole.cost * (1 - 1 / static_cast<double>(whole.spectrum->size())))) return;
    whole = std::move(traded);
  }
}

}  // namespace talweg::peak_search
