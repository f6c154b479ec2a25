// Ending a run on an objective that gives only values, where each gradient costs a call for each
// variable. The method runs on quick gradients until it is near; the Hessian that the verdict needs
// in any case then gives the last digits. Whatever is not a plain bowl is left to the full verdict.
#include "solve/driver/run.hpp"
#include "solve/optimality/terrain.hpp"

namespace talweg::descent {
namespace {

constexpr int most_attempts = 3;
constexpr int most_newton_steps = 6;

// Above this, products with the Hessian cost fewer calls than its entries.
constexpr std::size_t most_finished_variables = 150;

// Code that solves equations to a tolerance, or rounds its arguments, is less precise than double
// arithmetic. Raises the objective's precision, if the roughness of its values along a line says
// so. It must be there in two stretches, since one kink or jump is no noise.
bool finds_noise(const Task& task, const Point& at) {
  constexpr double spacing = 1.37e-6;
  constexpr double noisiest = 1e-6;
  Vector x(at.x.size());
  double precision = infinity;
  for (const double side : {1.0, -1.0}) {
    Vector samples(7);
    for (std::size_t k = 0; k < samples.size(); ++k) {
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double length = magnitude(at.x[i]) / (1 + i % 3) * (i % 2 == 0 ? side : -side);
        const bool room = excess(at.x[i] + 20 * spacing * length, task.box[i]) == 0;
        x[i] = at.x[i] + (room ? length : -length) * spacing * (k + 10.0);
      }
      task.box.clamp(x);
      samples[k] = task.objective.value(x);
    }
    const double terms = std::abs(samples[0]) + std::abs(samples[6] - samples[0]) / (6 * spacing);
    precision = std::min(precision, 4 * roughness(samples) / terms);
    if (!(precision > 300 * task.objective.precision && precision < noisiest)) return false;
  }
  task.objective.precision = precision;
  return true;
}

}  // namespace

bool Run::hasty() const { return task_.objective.care == Care::quick; }

// Returns whether the run is over. `stuck` is cleared if closer gradients may help.
bool Run::ends_in_haste(bool& stuck) {
  const double nearness = (task_.constrained() ? 3e-3 : 1e-3) * std::pow(0.03, attempts_);
  const bool near = has_stepped_ && current_.violation <= 1e-6 &&
                    moved_less_than(nearness / flattening_, 1.0 / 16);
  if (!stuck && !near) return false;
  if (reach_.size() <= most_finished_variables && finishes_by_newton()) return true;
  has_stepped_ = false;
  task_.objective.care = Care::quick;
  if (finds_noise(task_, current_)) {
    take_care(Care::quick);
    restart();
    stuck = false;
  } else if (stuck || ++attempts_ == most_attempts) {
    take_care(Care::close);
    stuck = stuck && !uses_gradient_;
  }
  return false;
}

void Run::take_care(Care care) {
  task_.objective.care = care;
  if (!uses_gradient_) return;
  task_.evaluate(current_);
  stagnation_.forgive();
}

bool Run::finishes_by_newton() {
  task_.objective.care = Care::brief;
  const bool may_move = !settings_.out_of_iterations(progress_);
  Point point = current_;
  double before = infinity;
  for (int steps = 0; steps <= most_newton_steps && task_.evaluate(point); ++steps) {
    Verdict verdict = verdict_on(point, false, true);
    const bool found = verdict.finding == Finding::minimum;
    // Near a degenerate minimum Newton's steps shrink slowly, and each needs a new Hessian.
    const bool last = !may_move || verdict.lower.empty() || steps == most_newton_steps ||
                      !(verdict.fall < 0.05 * before);
    if (!found && !last) {
      before = verdict.fall;
      point.x = std::move(verdict.lower);
      continue;
    }
    // A simplex, and SQP, cannot go on from a point that they did not choose.
    if (found || (uses_gradient_ && !task_.constrained())) {
      point.violation = verdict.violation;
      current_ = std::move(point);
      if (steps > 0) arrive();
    }
    return found && accept(std::move(verdict));
  }
  return false;
}

}  // namespace talweg::descent
