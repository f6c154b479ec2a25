// The trust-region subproblem, by Cholesky factors where they serve and otherwise by eigenvectors.
#include "solve/methods/trust_step.hpp"

#include <cassert>

#include "solve/task/linearization.hpp"

namespace talweg::descent {

void TrustStep::pose(const Matrix& hessian, In gradient, In scale, const Indices& free) {
  const std::size_t size = free.size();
  gradient_.resize(size);
  Vector& units = step_;
  units.resize(size);
  for (std::size_t i = 0; i < size; ++i) {
    units[i] = 1 / scale[free[i]];
    gradient_[i] = gradient[free[i]] * units[i];
  }
  select_scaled(hessian, free, units, hessian_);
  spectrum_.values.clear();
  newton_length_ = solve_shifted(0, 8 * epsilon) ? norm(step_) : unknown;
  newton_ = step_;
  if (!factored_ && !all_finite(hessian_.values)) zero_if_not_finite(hessian_.values);
}

In TrustStep::solve(double radius) {
  assert(!(radius < 0));
  if (newton_length_ <= radius) return newton_;
  // Below this size, eigenvectors cost no more than a search for a definite shift.
  constexpr std::size_t large = 32;
  const bool by_factors = spectrum_.values.empty() && (factored_ || gradient_.size() >= large);
  return by_factors && solve_by_factors(radius) ? step_ : solve_by_eigenvectors(radius);
}

// Sets the step for H + shift I, if that is positive definite.
bool TrustStep::solve_shifted(double shift, double least_pivot) {
  shift_ = shift;
  factor_ = hessian_;
  for (std::size_t i = 0; i < factor_.rows; ++i) factor_(i, i) += shift;
  factored_ = factor_cholesky(factor_, least_pivot);
  if (!factored_) return false;
  step_ = gradient_;
  multiply(step_, -1);
  solve_lower(factor_, step_);
  solve_upper(factor_, step_);
  return true;
}

// Newton's iteration on 1 / length as a function of the shift, kept within a bracket that starts
// from Gershgorin's circles. It fails in the hard case, where the gradient has almost no part along
// the lowest eigenvector.
bool TrustStep::solve_by_factors(double radius) {
  double low = 0;
  double high = 0;
  for (std::size_t i = 0; i < hessian_.rows && std::isnan(newton_length_); ++i) {
    double others = -std::abs(hessian_(i, i));
    for (const double entry : hessian_[i]) others += std::abs(entry);
    low = std::max(low, -hessian_(i, i));
    high = std::max(high, others - hessian_(i, i));
  }
  high += norm(gradient_) / radius;
  for (int round = 0; round <= 12; ++round) {
    const double length = factored_ ? norm(step_) : infinity;
    if (std::abs(length - radius) <= 0.1 * radius) return true;
    if (length > radius) low = std::max(low, shift_);
    if (length < radius) high = std::min(high, shift_);
    double shift = shift_;
    if (factored_) {
      solve_lower(factor_, step_);
      shift += (length / radius - 1) * length * length / dot(step_, step_);
    }
    const bool inside = shift > low && shift <= high;
    solve_shifted(inside ? shift : std::max(std::sqrt(low * high), 0.1 * high), 0);
  }
  return false;
}

// The length of the step for H + shift I.
double TrustStep::shifted_length(double shift) {
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    parts_[k] = slopes_[k] == 0 ? 0 : -slopes_[k] / (spectrum_.values[k] + shift);
  }
  return norm(parts_);
}

In TrustStep::solve_by_eigenvectors(double radius) {
  const std::size_t size = gradient_.size();
  if (spectrum_.values.empty()) {
    spectrum_ = spectrum_of(hessian_);
    slopes_.resize(size);
    parts_.resize(size);
    spectrum_.vectors.times(gradient_, slopes_);
  }
  const double lowest = spectrum_.values.front();
  const double rounding = 8 * epsilon * largest(spectrum_.values);

  // Newton's iteration on 1 / length rises steadily from a shift that is too small.
  double shift = std::max(0.0, rounding - lowest);
  for (std::size_t k = 0; k < size; ++k) {
    shift = std::max(shift, std::abs(slopes_[k]) / radius - spectrum_.values[k]);
  }
  double length = shifted_length(shift);
  for (int round = 0; round < 50 && length > 1.01 * radius; ++round) {
    double rate = 0;
    for (std::size_t k = 0; k < size; ++k) {
      const double share = parts_[k] / length;
      if (share != 0) rate += share * share / (spectrum_.values[k] + shift);
    }
    shift += (length / radius - 1) / rate;
    length = shifted_length(shift);
  }
  // In the hard case, the lowest eigenvector makes up the length.
  if (lowest < -1e4 * rounding && length < 0.9 * radius) {
    const double spare = radius * std::sqrt(1 - (length / radius) * (length / radius));
    parts_[0] = std::copysign(std::hypot(parts_[0], spare), parts_[0]);
  }
  step_.assign(size, 0);
  spectrum_.vectors.add_rows(parts_, step_);
  return step_;
}

}  // namespace talweg::descent
