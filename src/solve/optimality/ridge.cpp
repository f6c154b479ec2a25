// Finding the way down along a sharp ridge, by gradient sampling (Burke, Lewis and Overton, 2005).
// The gradients on each side of the ridge are gathered until one direction descends for them all,
// or none can.
#include "core/random.hpp"
#include "solve/optimality/verdict.hpp"
#include "solve/task/linearization.hpp"
#include "solve/task/quadratic_program.hpp"

namespace talweg::descent {
namespace {

// Directions and distances are in shares of the variables' lengths.
class GradientSampling {
 public:
  GradientSampling(const Task& task, const Point& at, In lengths, double margin)
      : task_(task), at_(at), lengths_(lengths), margin_(margin), x_(at.x) {}

  Vector lower_within(double radius) {
    constexpr double jitter = 0.05;  // Keeps the samples off the ridge itself.
    const std::size_t size = x_.size();
    const std::size_t samples = 6 * size + 6;
    LinearLimits descent{Matrix(size + samples, size), std::vector<Interval>(size + samples)};
    for (std::size_t i = 0; i < size; ++i) {
      descent.rows(i, i) = 1;
      descent.limits[i] = {task_.box.blocks(i, at_.x[i], -1) ? 0 : -infinity,
                           task_.box.blocks(i, at_.x[i], 1) ? 0 : infinity};
    }
    Vector direction(size);
    for (std::size_t k = size; k < size + samples; ++k) {
      for (double& part : direction) part += jitter * random_.normal();
      if (!sample_gradient(direction, radius, descent.rows[k])) continue;
      descent.limits[k].upper = -1;
      const auto shortest = solve_quadratic(Matrix::identity(size), Vector(size), descent);
      if (!shortest) return {};
      direction = shortest->step;
      multiply(direction, 1 / norm(direction));
      if (feasible_value_at(direction, radius) < at_.value - margin_)
        return follow(direction, radius);
    }
    return {};
  }

 private:
  double value_at(In direction, double distance) {
    for (std::size_t i = 0; i < x_.size(); ++i)
      x_[i] = at_.x[i] + distance * lengths_[i] * direction[i];
    task_.box.clamp(x_);
    return task_.objective.value(x_);
  }

  double feasible_value_at(In direction, double distance) {
    const double value = value_at(direction, distance);
    return violation_at(task_, x_) > 0 ? infinity : value;
  }

  // Of unit length, or false. The differences are so short that they seldom cross a kink.
  bool sample_gradient(In direction, double radius, Out gradient) {
    const double base = value_at(direction, radius);
    for (std::size_t i = 0; i < x_.size(); ++i) {
      const double from = x_[i];
      const double step = 1e-3 * radius * lengths_[i];
      const double sign = excess(from + step, task_.box[i]) == 0 ? 1 : -1;
      x_[i] = std::clamp(from + sign * step, task_.box[i].lower, task_.box[i].upper);
      gradient[i] = sign * (task_.objective.value(x_) - base);
      x_[i] = from;
    }
    const double length = norm(gradient);
    const bool usable = length > tiny && length < infinity;
    for (double& slope : gradient) slope = usable ? slope / length : 0;
    return usable;
  }

  Vector follow(In direction, double distance) {
    double lowest = value_at(direction, distance);
    for (; distance < 1; distance *= 2) {
      const double further = feasible_value_at(direction, 2 * distance);
      if (!(further < lowest)) break;
      lowest = further;
    }
    value_at(direction, distance);
    return x_;
  }

  const Task& task_;
  const Point& at_;
  In lengths_;
  double margin_;  // A smaller decrease may be rounding error.
  Vector x_;
  Random random_{7};
};

}  // namespace

Vector lower_along_ridge(const Task& task, const Point& point, In start, double first_value) {
  Vector lengths(start.size());
  for (std::size_t i = 0; i < lengths.size(); ++i)
    lengths[i] = std::max(std::abs(point.x[i]), magnitude(start[i]));
  const double margin = 1e3 * (rounding_in(point.value) + std::fmax(rounding_in(first_value), 0));
  GradientSampling sampling(task, point, lengths, margin);
  Vector lower = sampling.lower_within(1e-4);
  return lower.empty() ? sampling.lower_within(1e-6) : lower;
}

}  // namespace talweg::descent
