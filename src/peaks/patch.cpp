// Local trials of one line more or fewer.
#include "peaks/patch.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace talweg::peak_search {
namespace {

constexpr Effort trial_effort = {.evaluations = 30, .worth = 0.1};
constexpr std::size_t most_patch_lines = 7;

// How far apart two lines are, in units of their widths added.
double separation(const Family& family, const Line& a, const Line& b) {
  const double distance = std::abs(a[center] - b[center]);
  return std::min(distance, std::abs(distance - std::abs(a[splitting]))) /
         (family.rough_fwhm(a) + family.rough_fwhm(b));
}

Line rescaled(const Family& family, Line line, double widening, double heightening) {
  line[height] *= heightening;
  if (!family.shared[width]) line[width] *= widening;
  if (!family.shared[extra] && family.shape != PeakShape::pseudo_voigt) line[extra] *= widening;
  return line;
}

// The line with the area, mean and spread of two together.
Line merged(const Family& family, const Line& a, const Line& b) {
  const double a_width = family.rough_fwhm(a);
  const double b_width = family.rough_fwhm(b);
  const double area = a[height] * a_width + b[height] * b_width;
  const double share = b[height] * b_width / area;
  const double distance = b[center] - a[center];
  const double fwhm = std::sqrt((1 - share) * a_width * a_width + share * b_width * b_width +
                                5.5 * share * (1 - share) * distance * distance);
  Line line = rescaled(family, a, fwhm / a_width, area / (a[height] * fwhm));
  line[center] += share * distance;
  return line;
}

// Pairs of like lines that lie well within each other's width. With the same `sign` they are more
// often one lopsided line, and with opposite signs they cancel and grow without end.
std::size_t unresolved_pairs(const Family& family, std::span<const Line> lines, double sign) {
  std::size_t pairs = 0;
  for (std::size_t j = 0; j < lines.size(); ++j) {
    for (std::size_t i = 0; i < j; ++i) {
      const double widths = family.rough_fwhm(lines[i]) / family.rough_fwhm(lines[j]);
      if (sign * lines[i][height] * lines[j][height] >= 0 &&
          separation(family, lines[i], lines[j]) < 0.3 && widths > 0.4 && widths < 2.5)
        ++pairs;
    }
  }
  return pairs;
}

void keep_lower(LineFit& best, LineFit other) {
  if (!(best.cost <= other.cost) && !std::isnan(other.cost)) best = std::move(other);
}

}  // namespace

Patch::Patch(const Decomposition& whole, const Line& focus, bool loose_baseline)
    : whole_(whole), family_(whole.family), focus_(focus) {
  const Spectrum& spectrum = *whole.spectrum;
  choose_lines();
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

// A line that is far broader than the focus is, to it, part of the baseline.
void Patch::choose_lines() {
  const auto distance = [&](std::size_t k) {
    return whole_.lines[k] == focus_ ? -1 : separation(family_, whole_.lines[k], focus_);
  };
  for (std::size_t k = 0; k < whole_.lines.size(); ++k) {
    if (distance(k) < 1.4 && family_.rough_fwhm(whole_.lines[k]) < 12 * family_.rough_fwhm(focus_))
      indices_.push_back(k);
  }
  std::ranges::stable_sort(indices_, {}, distance);
  indices_.resize(std::min(indices_.size(), most_patch_lines));
  for (const std::size_t k : indices_) lines_.push_back(whole_.lines[k]);
}

std::optional<std::size_t> Patch::nearest_to_focus(std::span<const Line> lines) const {
  std::optional<std::size_t> nearest;
  double least = 1;
  for (std::size_t k = 0; k < lines.size(); ++k) {
    const double distance = separation(family_, lines[k], focus_);
    if (distance >= least || !(lines[k][height] * focus_[height] > 0)) continue;
    least = distance;
    nearest = k;
  }
  return nearest;
}

double Patch::present_cost() const {
  const std::span<const double> residual = rows_.of(whole_.residual);
  return std::transform_reduce(residual.begin(), residual.end(), residual.begin(), 0.0);
}

bool Patch::is_beyond_doubt() const {
  const RowRange body = whole_.spectrum->rows_in(family_.around(focus_, 0.5));
  const bool stands_alone = std::all_of(lines_.begin() + 1, lines_.end(), [&](const Line& line) {
    return separation(family_, line, focus_) > 0.7 &&
           std::abs(line[height]) < 5 * std::abs(focus_[height]);
  });
  if (!stands_alone || family_.doublet || 6 * body.size() > whole_.spectrum->size() ||
      body.first <= body.size() || body.end + body.size() >= whole_.spectrum->size())
    return false;
  double chi_square = 0;
  for (std::size_t row = body.first; row < body.end; ++row) {
    const double top = focus_[height] * whole_.spectrum->precision[row];
    chi_square += top * top / whole_.noise.variance[row];
  }
  const double inflation = whole_.noise.inflation_at(static_cast<double>(body.size()));
  return family_.shape != PeakShape::emg && chi_square > 40 * inflation * whole_.line_charge();
}

LineFit Patch::fit(std::vector<Line> lines) const {
  const bool others_share = whole_.lines.size() > lines_.size();
  return refine({*whole_.spectrum, family_, basis_, rows_, target_, others_share}, std::move(lines),
                std::array{0.0, 0.0}, trial_effort);
}

LineFit Patch::fit_one_more(const std::vector<Line>& lines) const {
  std::vector<Line> more = lines;
  more.push_back(focus_);
  if (!lines.empty()) family_.share_slots(lines[0], more.back());
  LineFit best = fit(more);
  if (const std::optional<std::size_t> parent = nearest_to_focus(lines)) {
    const double shift = 0.22 * family_.rough_fwhm(lines[*parent]);
    more.back() = more[*parent] = rescaled(family_, lines[*parent], 0.8, 0.62);
    more.back()[center] += shift;
    more[*parent][center] -= shift;
    keep_lower(best, fit(more));
  }
  return best;
}

LineFit Patch::fit_one_fewer() const {
  std::vector<Line> fewer(lines_.begin() + 1, lines_.end());
  LineFit best = fit(fewer);
  if (const std::optional<std::size_t> heir = nearest_to_focus(fewer)) {
    fewer[*heir] = merged(family_, fewer[*heir], focus_);
    keep_lower(best, fit(fewer));
  }
  return best;
}

bool Patch::justifies(const LineFit& with, const LineFit& without, double strictness) const {
  // A line that is on trial is not held to the noise that it brings itself.
  std::vector<double> own(rows_.size());
  if (!lines_.empty() && lines_[0] == focus_) {
    for (std::size_t k = 0; k < own.size(); ++k)
      own[k] =
          (without.residual[k] - with.residual[k]) / whole_.spectrum->precision[rows_.first + k];
  }
  const double gain = chi_square_gain(with, without, whole_.noise.without(rows_, own));
  const double charge = strictness * whole_.line_charge();
  if (!(gain > charge)) return false;

  const std::span<const double> precision = rows_.of(whole_.spectrum->precision);
  double largest_change = 0;
  double squared_change = 0;
  for (std::size_t row = 0; row < precision.size(); ++row) {
    const double change = std::abs(with.residual[row] - without.residual[row]) / precision[row];
    largest_change = std::max(largest_change, change);
    squared_change += change * change;
  }
  // Small counts clump more often than normal noise would. Their deviance is near the chi-square
  // with a third of the excess added to the variance.
  const double clumping = whole_.spectrum->step * largest_change / (3 * squared_change);
  if (!(1 / (1 / gain + clumping) > charge)) return false;

  const auto adds_pair = [&](double sign) {
    return unresolved_pairs(family_, with.lines, sign) >
           unresolved_pairs(family_, without.lines, sign);
  };
  if (family_.direction == PeakDirection::both && adds_pair(-1)) return false;
  const double caution = adds_pair(1) ? 2.5 : 1;
  double tallest = 0;
  for (const Line& line : without.lines) tallest = std::max(tallest, std::abs(line[height]));
  if (largest_change > caution * strictness * least_visible_share * tallest) return true;
  const std::span<const double> variance = rows_.of(whole_.noise.variance);
  const double scatter = 4 / std::sqrt(static_cast<double>(variance.size()));
  return gain > 2 * caution * charge &&
         with.cost < (1 + scatter / strictness) * std::reduce(variance.begin(), variance.end());
}

void Patch::paste(const std::vector<Line>& lines, Decomposition& whole) const {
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

Line new_line(const Decomposition& whole, double top, double position, double fwhm) {
  Line line = whole.family.line_like(top, position, fwhm);
  if (!whole.lines.empty()) whole.family.share_slots(whole.lines[0], line);
  return line;
}

}  // namespace talweg::peak_search
