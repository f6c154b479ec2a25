// Local trials of one line more or fewer.
#include "peaks/subproblem.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>

#include "linalg/vectors.hpp"

namespace talweg::peak_search {
namespace {

constexpr Effort trial_effort = {.evaluations = 30, .worth = 0.1};
constexpr std::size_t most_lines = 7;
// A neighbour is refitted if its separation from the focus is less than this, unless it is so many
// times as wide as to be part of the baseline.
constexpr double greatest_separation = 1.4;
constexpr double greatest_width_ratio = 12;

// How far apart two lines are, in units of their widths added.
double separation(const Family& family, const Line& a, const Line& b) {
  const double distance = std::abs(a[center] - b[center]);
  return std::min(distance, std::abs(distance - std::abs(a[splitting]))) /
         (family.rough_fwhm(a) + family.rough_fwhm(b));
}

// Pairs of like lines that lie well within each other's width. With the same `sign` they are more
// often one lopsided line, and with opposite signs they cancel and grow without end.
std::size_t unresolved_pairs(const Family& family, std::span<const Line> lines, double sign) {
  constexpr double resolution = 0.3;
  constexpr double like_widths = 4;
  std::size_t pairs = 0;
  for (std::size_t j = 0; j < lines.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const double widths = family.rough_fwhm(lines[i]) / family.rough_fwhm(lines[j]);
      if (sign * lines[i][height] * lines[j][height] >= 0 &&
          separation(family, lines[i], lines[j]) < resolution &&
          std::max(widths, 1 / widths) < like_widths)
        ++pairs;
    }
  }
  return pairs;
}

}  // namespace

Subproblem::Subproblem(const Decomposition& whole, const Line& focus, bool loose_baseline)
    : whole_(whole), family_(whole.family), focus_(focus) {
  const Spectrum& spectrum = *whole.spectrum;
  const auto distance = [&](std::size_t k) {
    return whole.lines[k] == focus ? -1 : separation(family_, whole.lines[k], focus);
  };
  for (std::size_t k = 0; k < whole.lines.size(); ++k) {
    if (distance(k) < greatest_separation &&
        family_.rough_fwhm(whole.lines[k]) < greatest_width_ratio * family_.rough_fwhm(focus))
      indices_.push_back(k);
  }
  std::ranges::stable_sort(indices_, {}, distance);
  indices_.resize(std::min(indices_.size(), most_lines));
  for (const std::size_t k : indices_) lines_.push_back(whole.lines[k]);

  Interval span = family_.around(focus, 4);
  for (const Line& line : lines_) {
    const Interval own = family_.around(line, 2.5);
    span = {std::min(span.lower, own.lower), std::max(span.upper, own.upper)};
  }
  const RowRange inside = spectrum.rows_in(span);
  const std::size_t margin = 6 + lines_.size();
  rows_ = {std::max(inside.first, margin) - margin, std::min(inside.end + margin, spectrum.size())};
  target_.assign(rows_.of(whole.residual).begin(), rows_.of(whole.residual).end());
  add_lines(family_, lines_, 1, spectrum, rows_, target_);
  const std::size_t freedom = family_.shirley ? 2 : std::min<std::size_t>(whole.basis->size(), 2);
  basis_ = local_basis(spectrum, rows_, loose_baseline ? freedom : 0);
}

double Subproblem::present_cost() const {
  return linalg::dot(rows_.of(whole_.residual), rows_.of(whole_.residual));
}

bool Subproblem::is_beyond_doubt() const {
  constexpr double clear_separation = 0.7;
  constexpr double like_heights = 5;
  constexpr std::size_t fewest_bodies = 6;
  constexpr double many_penalties = 40;
  const Spectrum& spectrum = *whole_.spectrum;
  const RowRange body = spectrum.rows_in(family_.around(focus_, 0.5));
  const auto leaves_clear = [&](const Line& line) {
    return separation(family_, line, focus_) > clear_separation &&
           std::abs(line[height]) < like_heights * std::abs(focus_[height]);
  };
  if (family_.doublet || family_.shape == PeakShape::emg ||
      !std::all_of(lines_.begin() + 1, lines_.end(), leaves_clear) ||
      fewest_bodies * body.size() > spectrum.size() || body.first <= body.size() ||
      body.end + body.size() >= spectrum.size())
    return false;
  double chi_square = 0;
  for (std::size_t row = body.first; row < body.end; ++row) {
    const double top = focus_[height] * spectrum.precision[row];
    chi_square += top * top / whole_.noise.variance[row];
  }
  return chi_square > many_penalties * whole_.line_penalty() *
                          whole_.noise.inflation_at(static_cast<double>(body.size()));
}

LineFit Subproblem::fit(std::vector<Line> lines) const {
  const bool others_share = whole_.lines.size() > lines_.size();
  return refine({*whole_.spectrum, family_, basis_, rows_, target_, others_share}, std::move(lines),
                std::array{0.0, 0.0}, trial_effort);
}

LineFit Subproblem::fit_one_more(const std::vector<Line>& lines) const {
  std::vector<Line> more = lines;
  more.push_back(focus_);
  if (!lines.empty()) family_.share_slots(lines[0], more.back());
  LineFit added = fit(more);
  const auto distance = [&](const Line& line) {
    return line[height] * focus_[height] > 0 ? separation(family_, line, focus_) : infinity;
  };
  const auto nearest = std::ranges::min_element(lines, {}, distance);
  if (nearest == lines.end() || !(distance(*nearest) < 1)) return added;
  // Two lines of these proportions add up to nearly the nearest one.
  constexpr double shift = 0.22;
  constexpr double narrowing = 0.8;
  constexpr double lowering = 0.62;
  Line& half = more[nearest - lines.begin()];
  half[height] *= lowering;
  if (!family_.shared[width]) half[width] *= narrowing;
  if (!family_.shared[extra] && family_.shape != PeakShape::pseudo_voigt) half[extra] *= narrowing;
  more.back() = half;
  more.back()[leeway] = 0;
  more.back()[center] += shift * family_.rough_fwhm(*nearest);
  half[center] -= shift * family_.rough_fwhm(*nearest);
  LineFit split = fit(more);
  return std::move(added.cost <= split.cost || std::isnan(split.cost) ? added : split);
}

LineFit Subproblem::fit_one_fewer() const {
  assert(!lines_.empty() && lines_[0] == focus_);
  return fit({lines_.begin() + 1, lines_.end()});
}

bool Subproblem::justifies(const LineFit& with, const LineFit& without, double strictness) const {
  const std::span<const double> precision = rows_.of(whole_.spectrum->precision);
  std::vector<double> change(rows_.size());
  for (std::size_t k = 0; k < change.size(); ++k)
    change[k] = (without.residual[k] - with.residual[k]) / precision[k];
  const double largest_change = linalg::largest(change);
  const double squared_change = linalg::dot(change, change);
  // A line that is there already is not held to the counting noise that it brings itself.
  if (lines_.empty() || lines_[0] != focus_) std::ranges::fill(change, 0);
  const double gain = chi_square_gain(with, without, whole_.noise.without(rows_, change));
  const double penalty = strictness * whole_.line_penalty();
  // Small counts clump more often than normal noise would. Their deviance is near the chi-square
  // with a third of the excess added to the variance.
  const double clumping = whole_.spectrum->step * largest_change / (3 * squared_change);
  if (!(gain > 0 && 1 / (1 / gain + clumping) > penalty)) return false;

  const auto adds_pair = [&](double sign) {
    return unresolved_pairs(family_, with.lines, sign) >
           unresolved_pairs(family_, without.lines, sign);
  };
  if (family_.direction == PeakDirection::both && adds_pair(-1)) return false;
  // It must be visible on the lines that are there, or else leave nothing but noise.
  const double caution = adds_pair(1) ? 2.5 : 1;
  double tallest = 0;
  for (const Line& line : without.lines) tallest = std::max(tallest, std::abs(line[height]));
  if (largest_change > caution * strictness * whole_.visible_share * tallest) return true;
  const std::span<const double> variance = rows_.of(whole_.noise.variance);
  const double scatter = 4 / std::sqrt(static_cast<double>(variance.size()));
  return gain > 2 * caution * penalty &&
         with.cost < (1 + scatter / strictness) * std::reduce(variance.begin(), variance.end());
}

void Subproblem::paste(const std::vector<Line>& lines, Decomposition& whole) const {
  const Spectrum& spectrum = *whole.spectrum;
  // The next refit takes in the rest of their tails.
  RowRange rows = rows_;
  const double negligible =
      0.01 * std::sqrt(whole.noise.variance[rows.first]) / spectrum.precision[rows.first];
  for (const std::vector<Line>* group : {&lines_, &lines}) {
    for (const Line& line : *group) {
      const RowRange reached = spectrum.rows_in(family_.reach(line, negligible));
      rows = {std::min(rows.first, reached.first), std::max(rows.end, reached.end)};
    }
  }
  std::vector<double> change(rows.size());
  add_lines(family_, lines_, -1, spectrum, rows, change);
  add_lines(family_, lines, 1, spectrum, rows, change);
  for (std::size_t row = rows.first; row < rows.end; ++row) {
    const double rise = change[row - rows.first];
    whole.signal[row] += rise / spectrum.precision[row];
    whole.cost += rise * (rise - 2 * whole.residual[row]);
    whole.residual[row] -= rise;
  }
  const std::size_t kept = std::min(lines.size(), indices_.size());
  // The focus, if it is one of the lines, comes first, and it is the one that goes.
  const std::span<const std::size_t> places = std::span(indices_).last(kept);
  for (std::size_t k = 0; k < kept; ++k) whole.lines[places[k]] = lines[k];
  if (kept < indices_.size()) whole.lines.erase(whole.lines.begin() + indices_[0]);
  if (kept < lines.size()) whole.lines.push_back(lines.back());
}

}  // namespace talweg::peak_search
