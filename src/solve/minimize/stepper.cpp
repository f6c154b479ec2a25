// Which direction and which step rule make up each method.
#include "solve/minimize/stepper.hpp"

#include "solve/minimize/update_rule.hpp"

namespace talweg::descent {

std::unique_ptr<Stepper> make_stepper(const Task& task, const Settings& settings,
                                      std::size_t size) {
  const Method method = settings.method;
  if (task.constrained()) return make_sqp(task);
  if (settings.minibatches != nullptr) return make_epochs(task, settings, size);
  if (method == Method::lm) return make_trust_region(task, settings);
  if (method == Method::nelder_mead) return make_simplex(task);
  if (has_update_rule(method) && (settings.step || method != Method::gd)) {
    return make_rule_stepper(task, settings, size);
  }
  if (settings.step) {
    return make_fixed_step(task, make_direction(task, method, size), *settings.step);
  }
  if (method == Method::newton) {
    return size <= most_dense_variables ? make_trust_region(task, settings)
                                        : make_truncated_newton(task);
  }
  const bool quasi_newton = method == Method::bfgs || method == Method::lbfgs;
  return make_line_search(task, make_direction(task, method, size), quasi_newton ? 0.9 : 0.1);
}

double first_step(In x, In direction) {
  const double length = norm(direction);
  double size = 0;
  for (std::size_t i = 0; i < x.size(); ++i) size += std::abs(direction[i]) * magnitude(x[i]);
  return 0.2 * (size / length) / length;
}

}  // namespace talweg::descent
