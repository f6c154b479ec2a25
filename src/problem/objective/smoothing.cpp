// The widths over which a graph's kinks are rounded off.
#include "problem/objective/smoothing.hpp"

#include "core/random.hpp"

namespace talweg {
GraphSmoothing::GraphSmoothing(Tape& tape, const Rounded& rounded)
    : switches_(rounded.switches),
      units_(rounded.sizes.size()),
      widths_(units_),
      sizes_(tape, rounded.sizes, widths_, 1) {}

// The start may lie on a kink, so points around it are looked at too.
void GraphSmoothing::measure(linalg::In x) {
  constexpr int probes = 4;
  constexpr double spread = 0.01;
  set_width(0);
  std::ranges::fill(units_, 0);
  Random random(5);
  linalg::Vector point(x.begin(), x.end());
  linalg::Vector squares(units_.size());
  for (int probe = 0; probe < probes; ++probe) {
    sizes_.values(point, squares);
    linalg::zero_if_not_finite(squares);
    for (std::size_t k = 0; k < units_.size(); ++k) {
      units_[k] = std::max(units_[k], std::sqrt(squares[k]));
    }
    for (std::size_t i = 0; i < x.size(); ++i) {
      point[i] = x[i] + spread * descent::magnitude(x[i]) * random.normal();
    }
  }
  for (double& unit : units_) unit = descent::magnitude(unit);
}

void GraphSmoothing::set_width(double width) {
  for (std::size_t k = 0; k < units_.size(); ++k) {
    widths_[k] = switches_[k] && !rounds_switches ? 0 : width * units_[k];
  }
}

}  // namespace talweg
