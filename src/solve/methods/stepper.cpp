// Putting a method together from its recipe.
#include "solve/methods/stepper.hpp"

namespace talweg::descent {

std::unique_ptr<Stepper> make_stepper(const Task& task, const Settings& settings,
                                      std::size_t size) {
  if (task.constrained()) return make_sqp(task);
  if (settings.minibatches != nullptr) return make_epochs(task, settings, size);
  const Recipe& recipe = recipe_of(settings.method);
  if (recipe.rule == Rule::simplex) return make_simplex(task);
  if (recipe.rule == Rule::update && (settings.step || recipe.direction == nullptr)) {
    return make_rule_stepper(task, settings, size);
  }
  if (settings.step) return make_fixed_step(task, recipe.direction(task, size), *settings.step);
  if (recipe.rule == Rule::trust_region) {
    return size <= most_dense_variables ? make_trust_region(task, settings)
                                        : make_truncated_newton(task);
  }
  return make_line_search(task, recipe.direction(task, size), recipe.flatness);
}

double first_step(In x, In direction) {
  const double length = norm(direction);
  double size = 0;
  for (std::size_t i = 0; i < x.size(); ++i) size += std::abs(direction[i]) * magnitude(x[i]);
  return 0.2 * (size / length) / length;
}

}  // namespace talweg::descent
