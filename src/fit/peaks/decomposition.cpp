// Refitting and comparing decompositions.
#include "fit/peaks/decomposition.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::peak_search {

void Decomposition::set_baseline(const Baseline& other) {
  baseline = other;
  family.shirley = other.kind == Baseline::shirley;
  const auto order = static_cast<double>(other.order);
  const double bends =
      other.kind == Baseline::spline ? 1.5 * order : std::min(order, baseline_open ? 3 : 1.5);
  family.widest = (ends.upper - ends.lower) / std::max(bends, 1.0);
  if (baseline_open && other.kind == Baseline::spline && !lines.empty())
    family.widest = std::clamp(6 * usual_fwhm(), family.widest / 4, family.widest);
  if (baseline_open && bends > 1)
    std::erase_if(lines, [&](const Line& line) { return family.too_wide(line); });
  basis = std::make_shared<Basis>(make_basis(other, ends, *spectrum, family.direction));
}

void Decomposition::refit(Effort effort) {
  static_cast<LineFit&>(*this) =
      refine({*spectrum, family, *basis, spectrum->all(), spectrum->y}, std::move(lines), effort);
  signal.assign(spectrum->size(), 0);
  add_lines(family, lines, 1, *spectrum, spectrum->all(), signal);
  noise = estimate_noise(*spectrum, residual, signal);
}

std::size_t Decomposition::parameter_count() const {
  return lines.size() * family.parameter_count(false) + basis->size() +
         (lines.empty() ? 0 : family.parameter_count(true));
}

double Decomposition::line_charge() const {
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

double Decomposition::charge() const {
  const std::size_t others = parameter_count() - lines.size() * family.parameter_count(false);
  const double extent = spectrum->extent();
  const double wide = !baseline_open ? infinity
                                     : std::min(std::max(extent / 4, 5 * narrowest_fwhm()),
                                                std::max(extent / 15, 12 * usual_fwhm()));
  const std::size_t wide_count = std::ranges::count_if(
      lines, [&](const Line& line) { return family.rough_fwhm(line) > wide; });
  const std::size_t step = baseline_open && family.shirley ? 1 : 0;
  return static_cast<double>(lines.size() + 2 * wide_count + step) * line_charge() +
         static_cast<double>(others) * std::log(static_cast<double>(spectrum->size()));
}

double chi_square_gain(const LineFit& fit, const LineFit& other, const Noise& noise,
                       std::size_t first) {
  std::vector<double> change(fit.residual.size());
  std::ranges::transform(fit.residual, other.residual, change.begin(), std::minus());
  return (other.cost - fit.cost) / noise.variance_along(change, first);
}

double advantage(const Decomposition& challenger, const Decomposition& holder) {
  const Decomposition& closer = challenger.cost < holder.cost ? challenger : holder;
  return chi_square_gain(challenger, holder, closer.noise.with_misfit(closer.residual), 0) +
         holder.charge() - challenger.charge();
}

bool wandering_explains(const Decomposition& challenger, const Decomposition& holder) {
  const std::vector<double>& variance = challenger.noise.variance;
  const auto log_surprise = [&](const std::vector<double>& residual) {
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
                      (log_surprise(holder.residual) - log_surprise(challenger.residual));
  const auto extra_lines =
      static_cast<double>(std::ssize(challenger.lines) - std::ssize(holder.lines));
  return gain < 0.55 * extra_lines * challenger.line_charge();
}

bool keep_preferred(Decomposition& holder, Decomposition challenger) {
  const bool preferred = advantage(challenger, holder) > 0;
  if (preferred) holder = std::move(challenger);
  return preferred;
}

}  // namespace talweg::peak_search
