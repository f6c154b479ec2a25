// The update rules of gradient descent, momentum, Nesterov and Adam.
#include "solve/methods/update_rule.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/vectors.hpp"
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
  // As locals, these are known not to change, and the loop becomes vector code.
  const double beta1 = momentum_;
  const double rate = step / (1 - first_decay_);
  const double correction = 1 / (1 - second_decay_);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double slope = gradient[i];
    const double first = velocity_[i] = beta1 * velocity_[i] + (1 - beta1) * slope;
    const double second = second_moment_[i] =
        beta2 * second_moment_[i] + (1 - beta2) * slope * slope;
    x[i] -= rate * first / (std::sqrt(second * correction) + epsilon);
  }
}

void UpdateRule::restart_if_uphill(std::span<const double> gradient) {
  if (method_ != Method::adam && linalg::dot(velocity_, gradient) > 0) reset();
}

void UpdateRule::reset() {
  std::ranges::fill(velocity_, 0);
  std::ranges::fill(second_moment_, 0);
  first_decay_ = 1;
  second_decay_ = 1;
}

}  // namespace talweg
