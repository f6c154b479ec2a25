// Forward selection and backward elimination of lines, each by a trial on a subproblem; and the
// choice of baseline between them.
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
  if (!whole.noise.white() && std::abs(bump.height) < whole.visible_share * beneath) return;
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
    // On a straight baseline, a broad line may have to stand in for a bend at first.
    const double weight =
        whole.baseline_bends() ? whole.weight_of(with.lines.back(), whole.usual_fwhm()) : 1;
    if (part.justifies(with, without, weight) &&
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
    if (is_placed(line)) continue;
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

// Adds each line that is worth its penalty, up to `most` in all. Returns how many were added.
std::size_t grow(Decomposition& whole, std::size_t most) {
  // Where the noise is only assumed to be white, what is far lower than the tallest bump may be the
  // misfit that it causes.
  constexpr double least_share_of_tallest = 0.15;
  const std::size_t before = whole.lines.size();
  // A pass looks only where the last one changed something, and leaves its own changes to the next.
  RowMarks open(whole.spectrum->size(), true);
  double widest = infinity;
  double lowest = 0;
  while (has_room(whole, most)) {
    std::vector<Bump> bumps = find_bumps(*whole.spectrum, whole.residual, whole.noise,
                                         whole.family.direction, least_bump_score);
    if (whole.assumes_white && lowest == 0 && !bumps.empty())
      lowest = least_share_of_tallest * std::abs(bumps[0].height);
    std::erase_if(bumps, [&](const Bump& bump) {
      return bump.fwhm > widest || std::abs(bump.height) < lowest;
    });
    open = try_bumps(whole, bumps, open, most);
    if (!open.any_in(whole.spectrum->all())) break;
    whole.measure_noise();
    // Broad bumps are left until the baseline has been chosen again.
    widest = 4 * whole.usual_fwhm();
  }
  return whole.lines.size() - before;
}

}  // namespace

Line new_line(const Decomposition& whole, double top, double position, double fwhm) {
  Line line = whole.family.line_like(top, position, fwhm);
  if (!whole.lines.empty()) whole.family.share_slots(whole.lines[0], line);
  return line;
}

std::vector<Bump> bumps_under_lines(const Decomposition& whole) {
  std::vector<double> rest = whole.spectrum->weighted_y;
  for (std::size_t row = 0; row < rest.size(); ++row)
    rest[row] -= whole.signal[row] * whole.spectrum->precision[row];
  std::vector<Bump> bumps = find_bumps(*whole.spectrum, rest, whole.noise.as_white(),
                                       whole.family.direction, least_bump_score);
  std::ranges::stable_sort(bumps, {}, [](const Bump& bump) { return -bump.score; });
  return bumps;
}

bool choose_baseline(Decomposition& whole) {
  const BaselineForm proposed = whole.baseline_open ? propose_baseline(whole) : whole.baseline;
  if (proposed == whole.baseline) {
    whole.refit();
    return false;
  }
  Decomposition other = whole;
  other.set_baseline(proposed);
  other.refit();
  const double gain =
      whole.refit({usual_effort.evaluations, usual_effort.worth, cost_to_beat(whole, other)})
          ? criterion_gain(other, whole)
          : infinity;
  if (gain > 0) whole = std::move(other);
  return gain > whole.curve_penalty();
}

std::size_t prune(Decomposition& whole) {
  // Asking less of a line that is there than of a new one keeps the search from going in circles.
  constexpr double strictness = 0.92;
  const std::size_t before = whole.lines.size();
  std::ranges::stable_sort(whole.lines, {}, [&](const Line& line) {
    return -std::abs(line[height]) * whole.family.rough_fwhm(line);
  });
  for (std::size_t k = before; k-- > 0 && !interrupted();) {
    if (is_placed(whole.lines[k])) continue;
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
  bool moved = false;
  for (int round = 0; round < most_rounds && !interrupted(); ++round) {
    const std::size_t added = grow(whole, most);
    if (added + removed == 0 && !moved) return;
    const std::size_t grown = whole.lines.size();
    moved = moves_baseline && choose_baseline(whole);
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

void place_lines(Decomposition& whole, std::span<const double> positions) {
  const Spectrum& spectrum = *whole.spectrum;
  const Family& family = whole.family;
  const std::vector<Bump> bumps = bumps_under_lines(whole);
  const double usual = whole.lines.empty() ? spectrum.extent() / 50 : whole.usual_fwhm();
  for (const double at : positions) {
    const double spacing = spectrum.spacing_at(at);
    const auto widths_away = [&](const Line& line) {
      return is_placed(line) ? infinity
                             : std::abs(line[center] - at) / (family.rough_fwhm(line) + spacing);
    };
    auto line = std::ranges::min_element(whole.lines, {}, widths_away);
    if (line == whole.lines.end() || widths_away(*line) > 0.5) {
      const auto bump = std::ranges::find_if(
          bumps, [&](const Bump& near) { return std::abs(near.center - at) < near.fwhm / 2; });
      const double slight = (family.direction == PeakDirection::down ? -0.01 : 0.01) *
                            (spectrum.y_range.upper - spectrum.y_range.lower);
      line = whole.lines.insert(whole.lines.end(),
                                bump != bumps.end() ? new_line(whole, bump->height, at, bump->fwhm)
                                                    : new_line(whole, slight, at, usual));
    }
    double room = family.rough_fwhm(*line) + spacing;
    for (const double other : positions) {
      if (other != at) room = std::min(room, std::abs(other - at) / 2);
    }
    (*line)[anchor] = at;
    (*line)[leeway] = room;
  }
  choose_baseline(whole);
  select_stepwise(whole, true);
}

void impose_count(Decomposition& whole, std::size_t count) {
  while (whole.lines.size() > count && !interrupted()) {
    remove_least_lines(whole, (whole.lines.size() - count + 2) / 3);
    whole.refit();
  }
  while (whole.lines.size() < count && !interrupted() && add_best_line(whole)) whole.refit();
}

}  // namespace talweg::peak_search
