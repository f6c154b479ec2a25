// Evaluating a task at a point, and reporting progress.
#include "solve/task/task.hpp"

#include "core/interrupt.hpp"

namespace talweg::descent {

bool Task::evaluate(Point& point) const {
  point.gradient.resize(point.x.size());
  point.value = objective.gradient(point.x, point.gradient);
  if (!std::isfinite(point.value)) return false;
  if (all_finite(point.gradient)) return true;
  constexpr double huge_slope = 1e100;
  for (std::size_t i = 0; i < point.x.size(); ++i) {
    double& slope = point.gradient[i];
    if (std::isfinite(slope)) continue;
    if (!box.blocks(i, point.x[i], -slope)) return false;
    slope = box.fixes(i) ? 0 : std::copysign(huge_slope, slope);
  }
  return true;
}

double Task::gradient_norm(const Point& point) const {
  if (point.gradient.empty()) return unknown;
  if (box.open()) return norm(point.gradient);
  Vector free = point.gradient;
  box.drop_held(point.x, point.gradient, free);
  return norm(free);
}

void Progress::begin(In x, double value, double gradient_norm) {
  if (!begun_) show(x, value, gradient_norm);
}

void Progress::advance(In x, double value, double gradient_norm) {
  ++iterations_;
  show(x, value, gradient_norm);
}

void Progress::show(In x, double value, double gradient_norm) {
  begun_ = true;
  if (callback_ && !callback_({iterations_, x, value, gradient_norm})) stopped_ = true;
  if (interrupted()) stopped_ = true;
}

bool better(const Point& a, const Point& b) {
  if (std::isnan(a.value) || std::isnan(b.value)) return !std::isnan(a.value);
  if (std::max(a.violation, b.violation) > feasibility_tolerance) return a.violation < b.violation;
  return a.value < b.value;
}

}  // namespace talweg::descent
