// The trust-region subproblem, by Cholesky factors where the Hessian is positive definite and by
// eigenvectors where it is not.
#include "solve/minimize/trust_step.hpp"

#include "talweg/result.hpp"

namespace talweg::descent {

void TrustStep::pose(const Matrix& hessian, In gradient, In scale, const Indices& free) {
  const std::size_t size = free.size();
  hessian_.reset(size, size);
  gradient_.resize(size);
  for (std::size_t i = 0; i < size; ++i) {
    gradient_[i] = gradient[free[i]] / scale[free[i]];
    for (std::size_t j = 0; j < size; ++j) {
      hessian_(i, j) = hessian(free[i], free[j]) / scale[free[i]] / scale[free[j]];
    }
  }
  zero_if_not_finite(hessian_.values);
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
    shifted_ = hessian_;
    for (std::size_t i = 0; i < step_.size(); ++i) {
      shifted_(i, i) += shift;
      step_[i] = -gradient_[i];
    }
    if (!factor_cholesky(shifted_, 0)) return false;
    solve_lower(shifted_, step_);
    solve_upper(shifted_, step_);
    length = norm(step_);
  }
  return length <= 1.1 * radius && length >= 0.9 * radius;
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
