// The update rules of gradient descent, momentum, Nesterov and Adam. They keep no point and call no
// function, so they serve full gradients and minibatches alike:
//
//   rule.apply(x, gradient_at(rule.look_ahead(x)), step);
#pragma once

#include <span>
#include <vector>

#include "talweg/method.hpp"

namespace talweg {

/// With no step given, the factors on the rate of variance-reduced epochs (Johnson and Zhang,
/// 2013): after one that lowers the objective, and after one that does not and is undone.
inline constexpr double epoch_rate_growth = 1.1;
inline constexpr double epoch_rate_cut = 0.5;

/// Whether `UpdateRule` knows the method: gd, sgd, momentum, nesterov or adam.
[[nodiscard]] bool has_update_rule(Method method);

class UpdateRule {
 public:
  /// `momentum` is the share of the velocity that is kept, and Adam's beta1.
  UpdateRule(Method method, std::size_t size, double momentum = 0.9);

  [[nodiscard]] bool looks_ahead() const { return method_ == Method::nesterov; }

  /// Where the next gradient is to be taken: x + momentum * velocity for Nesterov, and otherwise x.
  [[nodiscard]] std::span<const double> look_ahead(std::span<const double> x);

  /// With h the step, g the gradient and m the momentum:
  ///   gd, sgd              x -= h g
  ///   momentum, nesterov   v = m v - h g,  x += v
  ///   adam                 Algorithm 1 of Kingma and Ba (2015), with beta2 0.999 and epsilon 1e-8
  void apply(std::span<double> x, std::span<const double> gradient, double step);

  /// Drops the velocity if it leads uphill here (O'Donoghue and Candès, 2015). Adam keeps its own.
  void restart_if_uphill(std::span<const double> gradient);
  /// Forgets the velocity and the moments.
  void reset();

 private:
  void apply_adam(std::span<double> x, std::span<const double> gradient, double step);

  Method method_;
  double momentum_;
  std::vector<double> velocity_;  // Adam's first moment.
  std::vector<double> second_moment_;
  std::vector<double> ahead_;
  double first_decay_ = 1;  // beta1 and beta2 to the power of the number of updates.
  double second_decay_ = 1;
};

}  // namespace talweg
