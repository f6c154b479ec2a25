// Running the interior-point method, where a task allows it.
#include "core/fail.hpp"
#include "solve/driver/driver.hpp"
#include "solve/local/local.hpp"
#include "solve/task/kkt.hpp"
#include "solve/task/units.hpp"

namespace talweg::descent {
namespace {

std::optional<Outcome> follow_central_path(const Task& task, In start, Settings settings,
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

}  // namespace

std::optional<Outcome> by_interior_point(const Task& task, In start, Settings settings,
                                         Progress& progress) {
  const Vector units = settings.textbook() ? Vector() : natural_units(task, start);
  return solve_in_units(task, start, units, progress, [&](const Task& even, In from) {
    return follow_central_path(even, from, settings, progress);
  });
}

}  // namespace talweg::descent
