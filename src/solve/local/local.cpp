// Finding the minimum that a start leads to, without constraints.
#include "solve/local/local.hpp"

#include "core/random.hpp"
#include "solve/driver/driver.hpp"
#include "solve/methods/traits.hpp"
#include "solve/optimality/noisy.hpp"
#include "solve/task/curvature.hpp"

namespace talweg::descent {
namespace {

// A simplex search shows something about a point only in this many variables or fewer.
constexpr std::size_t simplex_variables = 12;

// In more variables, quadratic models are no more frugal than L-BFGS on differences.
bool suits_models(const Task& task, std::size_t size) {
  constexpr std::size_t most_variables = 30;
  return !task.structure.exact_gradient && size <= most_variables;
}

// L-BFGS depends on the variables' units, and LM on small residuals, so Newton's method takes over
// if either struggles. From values alone a Hessian costs 4n² calls, and quadratic models do
// instead.
Outcome then_newton(const Task& task, In start, Settings settings, Progress& progress) {
  if (settings.method == Method::newton) return descend(task, start, settings, progress);
  const bool models = suits_models(task, start.size());
  settings.budget = std::min<std::size_t>((models ? 10 : 20) * (start.size() + 5), 1000);
  Outcome outcome = descend(task, start, settings, progress);
  settings.budget.reset();
  settings.first_value = outcome.first_value;
  if (is_final(outcome, settings, progress)) return outcome;
  if (start.size() > dense_variables && !task.structure.opaque && outcome.status != Status::flat) {
    std::optional<Outcome> found = by_interior_point(task, outcome.point.x, settings, progress);
    if (found && is_final(*found, settings, progress)) return std::move(*found);
  }
  if (outcome.status == Status::iteration_limit && start.size() > dense_variables &&
      !Curvature(task, outcome.point, magnitudes(outcome.point.x)).uneven()) {
    outcome = descend(task, outcome.point.x, settings, progress);
  }
  if (is_final(outcome, settings, progress) || outcome.status == Status::flat) return outcome;
  settings.method = models ? Method::quadratic : Method::newton;
  return descend(task, outcome.point.x, settings, progress);
}

Vector lower_by_values(const Task& task, const Point& point, In start, double first_value) {
  Vector lower = lower_nearby(task, point, start, first_value);
  return lower.empty() ? lower_along_ridge(task, point, start, first_value) : lower;
}

// Differences across a kink can pass for a minimum. So one that needed the full verdict is
// checked by values too.
bool hides_kink(const Task& task, const Outcome& outcome, In start) {
  return outcome.converged() && task.objective.care == Care::sharp &&
         !task.structure.exact_gradient && task.objective.precision == epsilon &&
         start.size() <= simplex_variables &&
         !lower_by_values(task, outcome.point, start, outcome.first_value).empty();
}

// At a kink that only the values show, derivatives prove nothing. The point stands as a minimum
// once several fresh simplex searches, each turned another way, have failed to better it.
Outcome settle_by_simplex(const Task& task, In first, Outcome outcome, Settings settings,
                          Progress& progress) {
  settings.method = Method::nelder_mead;
  settings.named = settings.impatient = true;
  constexpr int enough = 3;
  constexpr double least_gain = 1e-13;  // As a share of the whole decrease.
  int failures = 0;
  for (std::uint64_t round = 0; round < 40; ++round) {
    Random random(settings.seed, round);
    Vector start = outcome.point.x;
    const double spread = round == 0 ? 0 : std::pow(0.03, 1 + round % 3);
    for (double& x : start) x += spread * magnitude(x) * random.normal();
    task.objective.counts.idle = 0;
    Outcome next = descend(task, start, settings, progress);
    if (next.status == Status::not_finite) continue;
    const double gain = outcome.point.value - next.point.value;
    const double scale = settings.first_value - outcome.point.value;
    failures = gain > rounding_in(outcome.point.value) + least_gain * scale ? 0 : failures + 1;
    const bool over = next.status != Status::stalled && (gain >= 0 || settings.must_stop(progress));
    if (gain >= 0) outcome = next;
    if (over) {
      outcome.end(next.status, next.message);
      return outcome;
    }
    if (failures < enough) continue;
    Point lower{lower_by_values(task, outcome.point, first, settings.first_value)};
    if (lower.x.empty()) {
      outcome.end(Status::converged,
                  "The objective has a kink here, and repeated searches found nothing better.");
      break;
    }
    lower.value = task.objective.value(lower.x);
    outcome.point = std::move(lower);
    failures = 0;
  }
  return outcome;
}

// Quadratic models take fewer calls than differences do, and far more work for each. So they lead
// where a tight limit shows that calls are costly.
bool calls_are_costly(const Task& task, const Settings& settings, std::size_t size) {
  constexpr std::size_t ample_gradients = 500;
  return suits_models(task, size) && !settings.textbook() && settings.max_evaluations &&
         *settings.max_evaluations <= ample_gradients * (size + 1);
}

Outcome minimize_unconstrained(const Task& task, In start, Settings settings, Progress& progress) {
  if (settings.method == Method::interior_point)
    return by_interior_point(task, start, settings, progress).value_or(Outcome());
  if (settings.method == Method::automatic) {
    settings.method = calls_are_costly(task, settings, start.size())
                          ? Method::quadratic
                          : local_method(task, start.size());
  }
  const bool by_values = !traits_of(settings.method).uses_gradient();

  const bool helped = !settings.named && !settings.textbook();
  settings.impatient = helped;
  Outcome outcome = helped && !by_values ? then_newton(task, start, settings, progress)
                                         : descend(task, start, settings, progress);
  if (!settings.retries || settings.textbook() || task.objective.noise > 0) return outcome;
  if (hides_kink(task, outcome, start)) outcome.end(Status::stalled);
  if (is_final(outcome, settings, progress)) return outcome;
  settings.first_value = outcome.first_value;

  if (outcome.status == Status::stalled && task.structure.opaque && (helped || by_values) &&
      start.size() <= simplex_variables) {
    return settle_by_simplex(task, start, std::move(outcome), settings, progress);
  }
  // One method's path may end on a plateau that another's passes by.
  if (helped && start.size() <= dense_variables && !std::ranges::equal(start, outcome.point.x)) {
    const Method tried = settings.method;
    for (const Method method : {Method::newton, Method::lbfgs}) {
      if (method == tried || is_final(outcome, settings, progress) ||
          task.has_stopped_gaining(start.size()))
        continue;
      settings.method = method;
      Outcome other = then_newton(task, start, settings, progress);
      if (other.converged() || other.point.value < outcome.point.value) outcome = std::move(other);
    }
  }
  return outcome;
}

}  // namespace

Method local_method(const Task& task, std::size_t size) {
  if (size > dense_variables || !task.structure.exact_hessian) return Method::lbfgs;
  return task.structure.squares ? Method::lm : Method::newton;
}

Outcome minimize_locally(const Task& task, In start, Settings settings, Progress& progress) {
  const bool by_differences = task.objective.care == Care::quick && !settings.textbook();
  const bool may_switch = by_differences && start.size() <= traits_of(Method::quadratic).most;
  if (by_differences) screen_for_noise(task, start);
  if (may_switch && task.objective.noise > 0)
    return minimize_in_noise(task, start, settings, progress);
  Outcome outcome = task.constrained() ? minimize_constrained(task, start, settings, progress)
                                       : minimize_unconstrained(task, start, settings, progress);
  if (!may_switch || !outcome.too_noisy || settings.must_stop(progress)) return outcome;
  return minimize_in_noise(task, outcome.point.x, settings, progress);
}

}  // namespace talweg::descent
