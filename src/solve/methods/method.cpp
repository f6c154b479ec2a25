// From a name to a method, and from a method to its stepper.
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "solve/methods/stepper.hpp"

namespace talweg {

std::string_view to_string(Method method) { return descent::traits_of(method).name; }

Method method_named(std::string_view name) {
  if (name.empty()) return Method::automatic;
  const std::span<const descent::MethodTraits> all = descent::method_table();
  const auto found = std::ranges::find(all, lower_case(name), &descent::MethodTraits::name);
  if (found != all.end()) return found->method;
  std::vector<std::string> names;
  for (const descent::MethodTraits& traits : all.subspan(1)) names.emplace_back(traits.name);
  fail("there is no method '{}'{}\nThe methods are {}", name, suggestion(name, names),
       fmt::join(names, ", "));
}

namespace descent {

std::unique_ptr<Stepper> make_stepper(const Task& task, const Settings& settings,
                                      std::size_t size) {
  const MethodTraits& traits = traits_of(settings.method);
  if (task.kkt != nullptr) return make_interior_point(task);
  if (task.constrained()) return make_sqp(task);
  if (traits.rule == Rule::simplex) return make_simplex(task, settings);
  if (traits.rule == Rule::interpolation) return make_quadratic_models(task, settings);
  if (settings.step || settings.minibatches != nullptr) return make_updates(task, settings, size);
  if (traits.rule == Rule::trust_region || traits.rule == Rule::interior)
    return make_trust_region(task, settings, size);
  if (traits.direction == nullptr) return make_updates(task, settings, size);
  return make_line_search(task, traits.direction(task, size), traits.flatness);
}

double first_step(In x, In direction) {
  constexpr double share = 0.2;
  const double length = norm(direction);
  double size = 0;
  for (std::size_t i = 0; i < x.size(); ++i) size += std::abs(direction[i]) * magnitude(x[i]);
  return share * (size / length) / length;
}

}  // namespace descent
}  // namespace talweg
