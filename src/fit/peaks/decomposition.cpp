// Refitting and comparing decompositions.
#include "fit/peaks/decomposition.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::peak_search {

void Decomposition::set_baseline(const Baseline& other) {
  baseline = other;
  family.shirley = other.kind == Baseline::shirley;
  const auto order = static_cast<double>(other.order);
  const double bends = other.kind == Baseline::spline ? 1.5 * order : std::min(order, 3.0);
  family.widest = (ends.upper - ends.lower) / std::max(bends, 1.0);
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
  return std::max(own - 1, 2.0) * std::log(static_cast<double>(spectrum->size())) + 10;
}

double Decomposition::charge() const {
  const std::size_t others = parameter_count() - lines.size() * family.parameter_count(false);
  return static_cast<double>(lines.size()) * line_charge() +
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

bool keep_preferred(Decomposition& holder, Decomposition challenger) {
  const bool preferred = advantage(challenger, holder) > 0;
  if (preferred) holder = std::move(challenger);
  return preferred;
}

}  // namespace talweg::peak_search
