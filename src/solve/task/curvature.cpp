// The Hessian of a large problem, known only by its products with vectors.
#include "solve/task/curvature.hpp"

#include <array>

#include "core/interrupt.hpp"

namespace talweg::descent {

Curvature::Curvature(const Task& task, const Point& at, In lengths)
    : task_(task),
      at_(at),
      diagonal_(at.x.size()),
      residual_(at.x.size()),
      direction_(at.x.size()),
      product_(at.x.size()) {
  estimate_diagonal(lengths);
}

void Curvature::times(In direction, Out product) const {
  task_.objective.hessian_times(at_.x, at_.gradient, direction, product);
  task_.box.drop_held(at_.x, at_.gradient, product);
  if (!all_finite(product)) zero_if_not_finite(product);
}

void Curvature::scatter(Out direction) {
  // Each byte gives a number whose size lies between 1/2 and 1.
  static constexpr auto entries = [] {
    std::array<double, 256> table{};
    for (std::size_t k = 0; k < table.size(); ++k)
      table[k] = (k % 2 == 0 ? 1 : -1) * (0.5 + k / 512.0);
    return table;
  }();
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < direction.size(); ++i, bits >>= 8) {
    if (i % 8 == 0) bits = random_();
    direction[i] = entries[bits & 255];
  }
  task_.box.drop_held(at_.x, at_.gradient, direction);
}

// Raises each entry of the diagonal to the response to one more random vector, in the variables
// scaled by `units`. Returns the largest and the least entries of the variables that are not held.
Interval Curvature::probe(In units) {
  scatter(direction_);
  for (std::size_t i = 0; i < units.size(); ++i) direction_[i] *= units[i];
  times(direction_, product_);
  Interval range{infinity, 0};
  for (std::size_t i = 0; i < diagonal_.size(); ++i) {
    const double response = units.empty() ? product_[i] : product_[i] / units[i];
    diagonal_[i] = std::max(diagonal_[i], std::abs(response));
    if (direction_[i] == 0) continue;
    range = {std::min(range.lower, diagonal_[i]), std::max(range.upper, diagonal_[i])};
  }
  return range;
}

// Entry i of H u, for a random u, is about H_ii unless its terms happen to cancel or another
// variable is in far smaller units. Rescaling by the estimate halves the decades of that error each
// time (Bradley and Murray, 2011).
void Curvature::estimate_diagonal(In lengths) {
  Interval range;
  uneven_ = true;
  for (int tries = 0; tries < 4 && uneven_; ++tries) {
    range = probe({});
    uneven_ = range.upper >= 1e5 * range.lower;
  }
  for (int round = 0; round < 7 && uneven_; ++round) {
    for (std::size_t i = 0; i < diagonal_.size(); ++i) {
      residual_[i] = 1 / std::sqrt(diagonal_[i] > 1e-290 ? diagonal_[i] : magnitude(range.upper));
      diagonal_[i] = 0;
    }
    for (int tries = 0; tries < (round < 6 ? 2 : 4); ++tries) range = probe(residual_);
  }
  const double faint = epsilon * std::abs(at_.value);
  for (std::size_t i = 0; i < diagonal_.size() && range.lower <= faint + 1e-290; ++i) {
    const double length = std::max(lengths[i], 1.0);
    const double response = (diagonal_[i] * length + std::abs(at_.gradient[i])) * length;
    if (direction_[i] != 0 && response <= faint) idle_.push_back(i);
  }
  if (!uneven_) {
    std::ranges::fill(diagonal_, range.upper);
    return;
  }
  for (std::size_t i = 0; i < diagonal_.size(); ++i) {
    if (!(diagonal_[i] > 1e-290)) diagonal_[i] = std::abs(at_.gradient[i]) / lengths[i];
    if (!(diagonal_[i] > 1e-290)) diagonal_[i] = magnitude(range.upper);
  }
}

double Curvature::inner(In a, In b) const {
  if (!uneven_) return diagonal_[0] * dot(a, b);
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += diagonal_[i] * a[i] * b[i];
  return sum;
}

// Leaves the residual divided by the diagonal in `product_`, and returns the product of the two.
double Curvature::precondition() {
  if (uneven_) {
    for (std::size_t i = 0; i < product_.size(); ++i) product_[i] = residual_[i] / diagonal_[i];
  } else {
    move_along(residual_, -1, residual_, product_);
    move_along(product_, 1 / diagonal_[0], residual_, product_);
  }
  return dot(residual_, product_);
}

Curvature::Solution Curvature::minimize(In slope, const Limits& limits, Out step) {
  Solution solution;
  for (std::size_t i = 0; i < step.size(); ++i) residual_[i] = -slope[i];
  task_.box.drop_held(at_.x, at_.gradient, residual_);
  std::ranges::fill(step, 0);
  double size = precondition();
  direction_.swap(product_);
  const double enough = size * limits.reduction * limits.reduction;

  for (std::size_t k = 0; size > enough && !interrupted(); ++k) {
    solution.finished = k < limits.products;
    if (!solution.finished) break;
    times(direction_, product_);
    const double bend = dot(direction_, product_);
    const double span = inner(direction_, direction_);
    double factor = size / bend;
    if (bend <= 8 * epsilon * span) {
      solution.unbent = direction_;
      factor = infinity;
    }
    double room = infinity;
    if (limits.radius < infinity) {
      const double along = inner(step, direction_) / span;
      const double spare = (limits.radius * limits.radius - inner(step, step)) / span;
      room = std::sqrt(along * along + std::max(spare, 0.0)) - along;
    }
    const bool last = factor >= room;
    factor = std::min(factor, room);
    if (factor == infinity) break;
    move_along(step, factor, direction_, step);
    solution.decrease += factor * (size - factor * bend / 2);
    if (last) break;
    move_along(residual_, -factor, product_, residual_);
    const double before = std::exchange(size, precondition());
    move_along(product_, size / before, direction_, direction_);
  }
  return solution;
}

}  // namespace talweg::descent
