// Running the interior-point method, where a task allows it.
#include "solve/local/interior.hpp"

#include "core/fail.hpp"
#include "solve/driver/driver.hpp"
#include "solve/task/kkt.hpp"

namespace talweg::descent {

std::optional<Outcome> by_interior_point(const Task& task, In start, Settings settings,
                                         Progress& progress) {
  constexpr std::size_t most_iterations = 3000;
  Vector inside(start.begin(), start.end());
  task.box.clamp(inside);
  const std::unique_ptr<Kkt> kkt = Kkt::of(task, inside);
  if (!kkt && settings.method == Method::interior_point) {
    fail("interior-point needs {}; leave the method to be chosen",
         task.structure.exact_hessian && task.structure.exact_gradient
             ? "to factor the Hessian and the constraints' Jacobian, which are too dense for their "
               "size"
             : "second derivatives, which a callback does not give");
  }
  if (!kkt) return std::nullopt;
  settings.method = Method::interior_point;
  settings.budget = settings.max_iterations.value_or(most_iterations);
  return descend(task.with(*kkt), inside, settings, progress);
}

}  // namespace talweg::descent
