// The way down from a kink may be a thin wedge. So a small sphere around the point is searched for
// its lowest place: along the axes, then at random, then ever closer around the best direction.
#include "solve/optimality/last_look.hpp"

#include "core/random.hpp"
#include "solve/task/linearization.hpp"

namespace talweg::descent {
namespace {

constexpr double sphere_radius = 1e-3;

class Sphere {
 public:
  Sphere(const Task& task, const Point& centre, In start)
      : task_(task), centre_(centre), lengths_(centre.x.size()), best_(lengths_), x_(lengths_) {
    const double size = magnitude(std::max(largest(centre.x), largest(start)));
    for (std::size_t i = 0; i < lengths_.size(); ++i) {
      // What is left of an answer of zero says nothing of the variable's size.
      const double own = std::max(std::abs(centre.x[i]), std::abs(start[i]));
      lengths_[i] = own > 1e-9 * size ? own : size;
    }
  }

  // Returns whether it is the lowest direction so far.
  bool offer(Out direction) {
    multiply(direction, 1 / norm(direction));
    const double value = value_at(direction, 1);
    if (!(value < lowest_) || violation_at(task_, x_) > 0) return false;
    lowest_ = value;
    copy(direction, best_);
    return true;
  }

  [[nodiscard]] In best() const { return best_; }

  Vector lower(double margin) {
    const double fall = centre_.value - lowest_;
    if (!(fall > margin) || value_at(best_, 0.125) > centre_.value + fall) return {};
    value_at(best_, 1);
    return x_;
  }

 private:
  double value_at(In direction, double share) {
    for (std::size_t i = 0; i < x_.size(); ++i) {
      x_[i] = centre_.x[i] + share * sphere_radius * lengths_[i] * direction[i];
    }
    task_.box.clamp(x_);
    return task_.objective.value(x_);
  }

  const Task& task_;
  const Point& centre_;
  Vector lengths_;
  Vector best_;
  Vector x_;
  double lowest_ = infinity;
};

}  // namespace

Vector lower_nearby(const Task& task, const Point& point, In start, double first_value) {
  const std::size_t size = point.x.size();
  Sphere sphere(task, point, start);
  Vector direction(size);
  for (std::size_t k = 0; k < 2 * size && size <= 32; ++k) {
    std::ranges::fill(direction, 0);
    direction[k / 2] = k % 2 == 0 ? 1 : -1;
    sphere.offer(direction);
  }
  Random random(6);
  const std::size_t trials = size == 1 ? 0 : size <= 8 ? 50 * size : 64;
  double spread = 1;
  for (std::size_t trial = 0; trial < trials; ++trial) {
    for (double& part : direction) part = spread * random.normal();
    const bool closing_in = 4 * trial >= trials;
    if (closing_in) move_along(direction, 1, sphere.best(), direction);
    const bool lower = sphere.offer(direction);
    if (closing_in) spread = std::min(spread * (lower ? 1.5 : 0.85), 1.0);
  }
  return sphere.lower(1e3 * rounding_in(point.value) + std::fmax(1e-15 * std::abs(first_value), 0));
}

}  // namespace talweg::descent
