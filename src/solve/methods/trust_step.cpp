// The trust-region subproblem, by Cholesky factors where they serve and otherwise by eigenvectors.
#include "solve/methods/trust_step.hpp"

#include "talweg/result.hpp"

namespace talweg::descent {

void TrustStep::pose(const Matrix& hessian, In gradient, In scale, const Indices& free) {
  const std::size_t size = free.size();
  hessian_.reset(size, size);
  gradient_.resize(size);
  for (std::size_t i = 0; i < size; ++i) {
    gradient_[i] = gradient[free[i]] / scale[free[i]];
    for (std::size_t j = 0; j < size; ++j) {
      const double entry = hessian(free[i], free[j]);
      if (entry != 0) hessian_(i, j) = entry / scale[free[i]] / scale[free[j]];
    }
  }
  if (!all_finite(hessian_.values)) zero_if_not_finite(hessian_.values);
  spectrum_.values.clear();
  factor_ = hessian_;
  newton_length_ = unknown;
  if (!factor_cholesky(factor_, 8 * epsilon)) return;
  newton_ = gradient_;
  multiply(newton_, -1);
  solve_lower(factor_, newton_);
  solve_upper(factor_, newton_);
  newton_length_ = norm(newton_);
}

// Newton's iteration on 1 / length, as a function of the shift in H + shift I.
bool TrustStep::solve_by_factors(double radius) {
  step_ = newton_;
  double length = newton_length_;
  double shift = 0;
  for (int round = 0; round < 8 && length > 1.1 * radius; ++round) {
    solve_lower(round == 0 ? factor_ : shifted_, step_);
    shift += (length / radius - 1) * length * length / dot(step_, step_);
    if (!solve_shifted(shift)) return false;
    length = norm(step_);
  }
  return length <= 1.1 * radius && length >= 0.9 * radius;
}

// Sets the step for H + shift I, if that is positive definite.
bool TrustStep::solve_shifted(double shift) {
  shifted_ = hessian_;
  for (std::size_t i = 0; i < shifted_.rows; ++i) shifted_(i, i) += shift;
  if (!factor_cholesky(shifted_, 0)) return false;
  step_ = gradient_;
  multiply(step_, -1);
  solve_lower(shifted_, step_);
  solve_upper(shifted_, step_);
  return true;
}

// The same iteration for an indefinite Hessian, kept within a bracket that starts from Gershgorin's
// circles. It fails where the gradient has almost no part along the lowest eigenvector.
bool TrustStep::solve_by_search(double radius) {
  double low = 0;
  double high = 0;
  for (std::size_t i = 0; i < hessian_.rows; ++i) {
    double others = -std::abs(hessian_(i, i));
    for (const double entry : hessian_[i]) others += std::abs(entry);
    low = std::max(low, -hessian_(i, i));
    high = std::max(high, others - hessian_(i, i));
  }
  high += norm(gradient_) / radius;
  double shift = low;
  for (int round = 0; round < 12; ++round) {
    if (!(shift > low && shift < high)) shift = std::max(std::sqrt(low * high), 0.1 * high);
    if (!solve_shifted(shift)) {
      low = shift;
      continue;
    }
    const double length = norm(step_);
    if (length <= 1.1 * radius && length >= 0.9 * radius) return true;
    (length > radius ? low : high) = shift;
    solve_lower(shifted_, step_);
    shift += (length / radius - 1) * length * length / dot(step_, step_);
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

In TrustStep::solve(double radius) {
  if (newton_length_ <= radius) return newton_;
  if (newton_length_ < infinity && solve_by_factors(radius)) return step_;
  const std::size_t size = gradient_.size();
  if (spectrum_.values.empty()) {
    // Below this size, eigenvectors cost no more than a few factors.
    constexpr std::size_t large = 32;
    if (size >= large && std::isnan(newton_length_) && solve_by_search(radius)) return step_;
    spectrum_ = spectrum_of(hessian_);
    slopes_.resize(size);
    parts_.resize(size);
    spectrum_.vectors.times(gradient_, slopes_);
  }
  const double lowest = spectrum_.values.front();
  const double blur = 8 * epsilon * largest(spectrum_.values);

  // Newton's iteration on 1 / length rises steadily from a shift that is too small.
  double shift = std::max(0.0, blur - lowest);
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
  if (lowest < -1e4 * blur && length < 0.9 * radius) {
    const double spare = radius * std::sqrt(1 - (length / radius) * (length / radius));
    parts_[0] = std::copysign(std::hypot(parts_[0], spare), parts_[0]);
  }
  step_.assign(size, 0);
  spectrum_.vectors.add_rows(parts_, step_);
  return step_;
}

}  // namespace talweg::descent
