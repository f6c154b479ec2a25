// Refitting and comparing decompositions.
#include "peaks/decomposition.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/vectors.hpp"

namespace talweg::peak_search {
namespace {

// The value of the lines that hold the middle of the total height.
template <class Value>
double of_usual_line(std::span<const Line> lines, const Value& value_of) {
  std::vector<std::pair<double, double>> values;
  double remaining = 0;
  for (const Line& line : lines) {
    values.emplace_back(value_of(line), std::abs(line[height]));
    remaining += std::abs(line[height]) / 2;
  }
  std::ranges::sort(values);
  for (const auto& [value, top] : values) {
    remaining -= top;
    if (remaining <= 0) return value;
  }
  return 0;
}

// The size of the residuals on a line beyond what noise could leave, as a share of its height.
double misfit_share(const Decomposition& whole, const Line& line) {
  const Spectrum& spectrum = *whole.spectrum;
  const RowRange rows = spectrum.rows_in(whole.family.around(line, 1.5));
  const double chance = 1 + 2 / std::sqrt(static_cast<double>(rows.size() + 1));
  double excess = 0;
  double scale = 0;
  for (std::size_t row = rows.first; row < rows.end; ++row) {
    excess += whole.residual[row] * whole.residual[row] - chance * whole.noise.variance[row];
    scale += std::pow(line[height] * spectrum.precision[row], 2);
  }
  return excess > 0 && scale > 0 ? std::sqrt(excess / scale) : 0;
}

// Whether the baseline lies far behind all the data, so that lines make up the difference.
bool baseline_sinks(const Decomposition& whole) {
  constexpr double deepest_share = 0.2;
  const Interval allowed = near_data(*whole.spectrum, whole.family.direction, deepest_share);
  const auto [lowest, highest] = whole.baseline_range();
  return lowest < allowed.lower || highest > allowed.upper;
}

// Whether the baseline is a hump with both its ends at the foot of the data, as a band is.
bool baseline_is_band(const Decomposition& whole) {
  constexpr double near_the_foot = 0.3;
  const auto [lowest, highest] = whole.spectrum->y_range;
  const double foot = whole.family.direction == PeakDirection::down ? highest : lowest;
  const double ends = std::max(std::abs(whole.curve_at(0) - foot),
                               std::abs(whole.curve_at(whole.signal.size() - 1) - foot));
  return whole.lines.empty() && whole.basis->size() > cubic + 1 &&
         ends < near_the_foot * (highest - lowest);
}

}  // namespace

void Decomposition::set_baseline(const BaselineForm& other) {
  if (other != baseline) coefficients.clear();
  baseline = other;
  family.shirley = other.kind == Baseline::shirley && other.profile.empty();
  const auto order = static_cast<double>(other.order);
  const double given = other.kind == Baseline::spline ? 1.5 * order : std::min(order, 1.5);
  const double bends = baseline_open && baseline_bends() ? 3 : given;
  family.widest = (ends.upper - ends.lower) / std::max(bends, 1.0);
  make_curves();
}

void Decomposition::make_curves() {
  basis = std::make_shared<Basis>(make_basis(baseline, ends, *spectrum, family.direction));
}

bool Decomposition::refit(Effort effort) {
  static_cast<LineFit&>(*this) =
      refine({*spectrum, family, *basis, spectrum->all(), spectrum->weighted_y}, std::move(lines),
             coefficients, effort);
  if (cost > effort.goal) return false;
  signal.resize(residual.size());
  linalg::subtract(spectrum->weighted_y, residual, signal);
  for (std::size_t k = 0; k < coefficients.size(); ++k)
    add_multiple((*basis)[k].values, -coefficients[k], signal.data() + (*basis)[k].rows.first);
  std::ranges::transform(signal, spectrum->precision, signal.begin(), std::divides());
  if (lines.empty()) std::ranges::fill(signal, 0.0);
  constexpr double slight_change = 0.02;
  if (!(std::abs(cost - measured_cost) < slight_change * cost) ||
      noise.variance.size() != signal.size())
    measure_noise();
  return true;
}

void Decomposition::measure_noise() {
  noise = estimate_noise(*spectrum, residual, signal);
  // Misfit comes to a few times its root mean square at its highest, and a line must stand clear.
  constexpr double clear_of_misfit = 8;
  const double misfit =
      of_usual_line(lines, [&](const Line& line) { return misfit_share(*this, line); });
  // Misfit cannot be measured among correlated noise.
  visible_share =
      std::min(noise.white() ? clear_of_misfit * misfit : infinity, greatest_visible_share);
  if (assumes_white) noise.inflation.clear();
  measured_cost = cost;
}

Interval Decomposition::baseline_range() const {
  Interval range = {infinity, -infinity};
  for (std::size_t row = 0; row < signal.size(); ++row) {
    const double level = curve_at(row) - signal[row];
    range = {std::min(range.lower, level), std::max(range.upper, level)};
  }
  return range;
}

std::size_t Decomposition::parameter_count() const {
  return lines.size() * family.parameter_count(false) + basis->size() +
         (lines.empty() ? 0 : family.parameter_count(true));
}

double Decomposition::line_penalty() const {
  const auto own = static_cast<double>(family.parameter_count(false));
  const auto rows = static_cast<double>(spectrum->size());
  return (std::max(own - 1, 2.0) * std::log(rows) + 10) * std::min(1 + 35 / rows, 2.0);
}

double Decomposition::curve_penalty() const {
  return std::log(static_cast<double>(spectrum->size()));
}

double Decomposition::polynomial_penalty(std::size_t degree) const {
  constexpr double curves_in_power = 2;
  const std::size_t plain = std::min(degree, cubic);
  return (static_cast<double>(plain + 1) + curves_in_power * static_cast<double>(degree - plain)) *
         curve_penalty();
}

double Decomposition::knot_penalty(double knot, double gap, double usual) const {
  constexpr double curves_in_knot = 2.5;
  constexpr double widths_apart = 4;
  constexpr double greatest_weight = 4;
  // An edge lies within this share of the range from an end, and takes several knots.
  constexpr double edge_share = 0.07;
  constexpr double least_edge_weight = 0.4;
  const double to_end = std::min(knot - ends.lower, ends.upper - knot);
  const double safe_gap = std::min(widths_apart * usual, to_end / 2);
  return curves_in_knot * curve_penalty() * std::clamp(safe_gap / gap, 1.0, greatest_weight) *
         std::clamp(to_end / (edge_share * spectrum->extent()), least_edge_weight, 1.0);
}

double Decomposition::knots_penalty(std::span<const double> knots, double usual) const {
  double total = 0;
  for (std::size_t k = 0; k < knots.size(); ++k)
    total += knot_penalty(knots[k], k > 0 ? knots[k] - knots[k - 1] : infinity, usual);
  return total;
}

double Decomposition::usual_fwhm() const {
  return of_usual_line(lines, [&](const Line& line) { return family.rough_fwhm(line); });
}

double Decomposition::weight_of(const Line& line, double usual) const {
  constexpr double greatest_weight = 10;
  if (!baseline_open || is_placed(line)) return 1;
  const auto lies_within = [&](Interval span) {
    return span.lower > ends.lower && span.upper < ends.upper;
  };
  const Interval top = family.around(line, 0.05);
  if (top.upper < ends.lower || top.lower > ends.upper) return greatest_weight;
  // No background has quite the shape of a baseline, and what is left of it is low and broad.
  constexpr double slight_share = 2e-3;
  const auto [lowest, highest] = spectrum->y_range;
  if (baseline_bends() && std::abs(line[height]) < slight_share * (highest - lowest) &&
      family.rough_fwhm(line) > spectrum->extent() / 20)
    return greatest_weight;
  // A few lines say little of what width is usual.
  if (lines.size() <= few_lines / 2 && !baseline_bends() && lies_within(family.around(line, 1)))
    return 1;
  const double wide = std::max(4 * usual, spectrum->extent() / 15);
  return std::clamp(std::pow(family.rough_fwhm(line) / wide, 2), 1.0, greatest_weight);
}

double Decomposition::penalty() const {
  constexpr double most_added_for_sinking = 10;
  const double usual = usual_fwhm();
  double count = 0;
  for (const Line& line : lines) count += weight_of(line, usual);
  const std::span<const double> knots = baseline.inner_knots();
  const std::size_t shared = lines.empty() ? 0 : family.parameter_count(true);
  double of_curves = static_cast<double>(shared) * curve_penalty() + knots_penalty(knots, usual);
  if (!basis->empty()) of_curves += polynomial_penalty(basis->size() - knots.size() - 1);
  if (baseline_open) {
    // Either pays for doing the other's work, and a step that is not asked for is a line.
    if (baseline_sinks(*this)) count += std::min(count, most_added_for_sinking);
    if (baseline_is_band(*this)) count = 2;
    if (family.shirley) ++count;
  }
  return count * line_penalty() + of_curves;
}

double chi_square_gain(const LineFit& fit, const LineFit& other, const Noise& noise) {
  std::vector<double> change(fit.residual.size());
  linalg::subtract(fit.residual, other.residual, change);
  return (other.cost - fit.cost) / noise.variance_along(change);
}

double criterion_gain(const Decomposition& challenger, const Decomposition& holder) {
  const bool is_closer = challenger.cost < holder.cost;
  const Decomposition& closer = is_closer ? challenger : holder;
  const Decomposition& other = is_closer ? holder : challenger;
  double gain = chi_square_gain(closer, other, closer.noise.with_misfit(closer.residual));
  if (closer.lines.size() > other.lines.size())
    gain = std::clamp(gain_over_wandering(closer, other), 0.0, std::max(gain, 0.0));
  return (is_closer ? gain : -gain) + holder.penalty() - challenger.penalty();
}

double cost_to_beat(const Decomposition& challenger, const Decomposition& holder, double margin) {
  const double allowance = holder.penalty() - challenger.penalty() - margin;
  const Noise& noise = holder.noise;
  if (allowance <= 0) return holder.cost + allowance * 0.9 * std::ranges::min(noise.variance);
  return holder.cost + allowance * noise.inflation_at(infinity) *
                           std::ranges::max(noise.with_misfit(holder.residual).variance);
}

double gain_over_wandering(const Decomposition& fit, const Decomposition& other) {
  return wandering_deviance(other.residual, fit.noise.variance) -
         wandering_deviance(fit.residual, fit.noise.variance);
}

bool keep_preferred(Decomposition& holder, Decomposition challenger) {
  const bool preferred = criterion_gain(challenger, holder) > 0;
  if (preferred) holder = std::move(challenger);
  return preferred;
}

}  // namespace talweg::peak_search
