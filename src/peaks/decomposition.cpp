// Refitting and comparing decompositions.
#include "peaks/decomposition.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/vectors.hpp"

namespace talweg::peak_search {
namespace {

// How far a baseline may lie behind all the data, as a share of their range.
constexpr double deepest_share = 0.1;

}  // namespace

void Decomposition::set_baseline(const Baseline& other) {
  // The coefficients of one polynomial are a start for another.
  if (other != baseline &&
      (other.kind != Baseline::polynomial || baseline.kind != other.kind || !flanks.empty()))
    coefficients.clear();
  baseline = other;
  family.shirley = other.kind == Baseline::shirley;
  const auto order = static_cast<double>(other.order);
  const double bends =
      other.kind == Baseline::spline ? 1.5 * order : std::min(order, baseline_open ? 3 : 1.5);
  family.widest = (ends.upper - ends.lower) / std::max(bends, 1.0);
  if (baseline_open && other.kind == Baseline::spline && !lines.empty())
    family.widest = std::clamp(6 * usual_fwhm(), family.widest / 4, family.widest);
  const auto too_wide = [&](const Line& line) { return family.too_wide(line); };
  if (baseline_open && bends > 1 && std::erase_if(lines, too_wide) > 0) coefficients.clear();
  make_curves();
}

void Decomposition::make_curves() {
  Basis curves = make_basis(baseline, flanks, ends, *spectrum, family.direction);
  // Lines can spread out over a sinking level, to fit a little better. A few broad bands may truly
  // lie well above it, but not a crowd that leaves some misfit.
  if (baseline_open && lines.size() > few_lines / 2 && !noise.white()) {
    const bool stiff_spline = baseline.kind == Baseline::spline && baseline.order < 8;
    std::size_t levels = baseline.kind == Baseline::polynomial ? 1 : 0;
    if (stiff_spline) levels = curve_count(baseline);
    for (BasisCurve& curve : std::span(curves).first(levels))
      curve.limits = near_data(*spectrum, family.direction, deepest_share);
  }
  basis = std::make_shared<Basis>(std::move(curves));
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
  measured_cost = cost;
}

bool Decomposition::baseline_sinks() const {
  const Interval allowed = near_data(*spectrum, family.direction, deepest_share);
  for (std::size_t row = 0; row < signal.size() && !lines.empty(); ++row) {
    const double level = curve_at(row) - signal[row];
    if (level < allowed.lower || level > allowed.upper) return true;
  }
  return false;
}

bool Decomposition::is_flank(const Line& line) const {
  const Interval top = family.around(line, 0.05);
  return baseline_open && !family.doublet && (top.upper < ends.lower || top.lower > ends.upper);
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

double Decomposition::usual_fwhm() const {
  std::vector<std::pair<double, double>> sizes;
  double remaining = 0;
  for (const Line& line : lines) {
    sizes.emplace_back(family.rough_fwhm(line), std::abs(line[height]));
    remaining += std::abs(line[height]) / 2;
  }
  std::ranges::sort(sizes);
  for (const auto& [fwhm, top] : sizes) {
    remaining -= top;
    if (remaining <= 0) return fwhm;
  }
  return 0;
}

double Decomposition::narrowest_fwhm() const {
  double narrowest = infinity;
  for (const Line& line : lines) narrowest = std::min(narrowest, family.rough_fwhm(line));
  return narrowest;
}

double Decomposition::penalty() const {
  const std::size_t others = parameter_count() - lines.size() * family.parameter_count(false);
  const double extent = spectrum->extent();
  const double wide = !baseline_open ? infinity
                                     : std::min(std::max(extent / 4, 5 * narrowest_fwhm()),
                                                std::max(extent / 15, 12 * usual_fwhm()));
  const std::size_t wide_count = std::ranges::count_if(lines, [&](const Line& line) {
    const Interval body = family.around(line, 1);
    return family.rough_fwhm(line) > wide &&
           (baseline_bends() || body.lower < ends.lower || body.upper > ends.upper);
  });
  const std::size_t step = baseline_open && family.shirley ? 1 : 0;
  return static_cast<double>(lines.size() + 2 * wide_count + step) * line_penalty() +
         static_cast<double>(others) * std::log(static_cast<double>(spectrum->size()));
}

double chi_square_gain(const LineFit& fit, const LineFit& other, const Noise& noise) {
  std::vector<double> change(fit.residual.size());
  linalg::subtract(fit.residual, other.residual, change);
  return (other.cost - fit.cost) / noise.variance_along(change);
}

double criterion_gain(const Decomposition& challenger, const Decomposition& holder) {
  const Decomposition& closer = challenger.cost < holder.cost ? challenger : holder;
  return chi_square_gain(challenger, holder, closer.noise.with_misfit(closer.residual)) +
         holder.penalty() - challenger.penalty();
}

double cost_to_beat(const Decomposition& challenger, const Decomposition& holder, double margin) {
  const double allowance = holder.penalty() - challenger.penalty() - margin;
  const Noise& noise = holder.noise;
  if (allowance <= 0) return holder.cost + allowance * 0.9 * std::ranges::min(noise.variance);
  return holder.cost + allowance * noise.inflation_at(infinity) *
                           std::ranges::max(noise.with_misfit(holder.residual).variance);
}

bool autocorrelation_explains(const Decomposition& challenger, const Decomposition& holder) {
  const std::vector<double>& variance = challenger.noise.variance;
  const auto log_innovations = [&](const std::vector<double>& residual) {
    double square = 0;
    double product = 0;
    for (std::size_t row = 0; row < residual.size(); ++row) {
      square += residual[row] * residual[row] / variance[row];
      if (row > 0)
        product += residual[row] * residual[row - 1] / std::sqrt(variance[row] * variance[row - 1]);
    }
    return std::log(square - (product > 0 ? product * product / square : 0));
  };
  const double gain = static_cast<double>(variance.size()) *
                      (log_innovations(holder.residual) - log_innovations(challenger.residual));
  const auto extra_lines =
      static_cast<double>(std::ssize(challenger.lines) - std::ssize(holder.lines));
  return gain < 0.85 * extra_lines * challenger.line_penalty();
}

bool keep_preferred(Decomposition& holder, Decomposition challenger) {
  const bool preferred = criterion_gain(challenger, holder) > 0;
  if (preferred) holder = std::move(challenger);
  return preferred;
}

}  // namespace talweg::peak_search
