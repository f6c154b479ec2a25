// The update rules of gradient descent, momentum, Nesterov and Adam.
#include "solve/methods/update_rule.hpp"

#include <algorithm>
#include <cmath>

#include "solve/methods/traits.hpp"

namespace talweg {

bool has_update_rule(Method method) {
  return descent::traits_of(method).rule == descent::Rule::update;
}

UpdateRule::UpdateRule(Method method, std::size_t size, double momentum)
    : method_(method),
      momentum_(momentum),
      velocity_(descent::traits_of(method).has_momentum() ? size : 0),
      second_moment_(method == Method::adam ? size : 0),
      ahead_(looks_ahead() ? size : 0) {}

std::span<const double> UpdateRule::look_ahead(std::span<const double> x) {
  if (!looks_ahead()) return x;
  for (std::size_t i = 0; i < x.size(); ++i) ahead_[i] = x[i] + momentum_ * velocity_[i];
  return ahead_;
}

void UpdateRule::apply(std::span<double> x, std::span<const double> gradient, double step) {
  if (method_ == Method::adam) {
    apply_adam(x, gradient, step);
  } else if (velocity_.empty()) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] -= step * gradient[i];
  } else {
    for (std::size_t i = 0; i < x.size(); ++i) {
      velocity_[i] = momentum_ * velocity_[i] - step * gradient[i];
      x[i] += velocity_[i];
    }
  }
}

void UpdateRule::apply_adam(std::span<double> x, std::span<const double> gradient, double step) {
  constexpr double beta2 = 0.999;
  constexpr double epsilon = 1e-8;
  first_decay_ *= momentum_;
  second_decay_ *= beta2;
  const double first_correction = 1 / (1 - first_decay_);
  const double second_correction = 1 / (1 - second_decay_);
  for (std::size_t i = 0; i < x.size(); ++i) {
    velocity_[i] = momentum_ * velocity_[i] + (1 - momentum_) * gradient[i];
    second_moment_[i] = beta2 * second_moment_[i] + (1 - beta2) * gradient[i] * gradient[i];
    x[i] -= step * velocity_[i] * first_correction /
            (std::sqrt(second_moment_[i] * second_correction) + epsilon);
  }
}

void UpdateRule::reset() {
  std::ranges::fill(velocity_, 0);
  std::ranges::fill(second_moment_, 0);
  first_decay_ = 1;
  second_decay_ = 1;
}

}  // namespace talweg
