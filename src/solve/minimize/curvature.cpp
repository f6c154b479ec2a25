// The Hessian of a large problem, known only by its products with vectors.
#include "solve/minimize/curvature.hpp"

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

void Curvature::scatter(In sizes, Out direction) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < direction.size(); ++i, bits >>= 1) {
    if (i % 64 == 0) bits = random_();
    direction[i] = sizes[i] * (static_cast<double>(static_cast<int>(bits & 1) * 2) - 1);
  }
  task_.box.drop_held(at_.x, at_.gradient, direction);
}

// Entry i of H u, for u of random signs and the variables' own sizes, is about H_ii u_i unless its
// terms happen to cancel. So an uneven outcome is checked with further signs.
void Curvature::estimate_diagonal(In lengths) {
  constexpr double even_enough = 1e4;
  double most = 0;
  for (int probe = 0; probe < 4 && (probe == 0 || uneven_); ++probe) {
    scatter(lengths, direction_);
    times(direction_, product_);
    double least = infinity;
    for (std::size_t i = 0; i < diagonal_.size(); ++i) {
      if (direction_[i] == 0) continue;
      const double response = std::abs(product_[i]) + std::abs(at_.gradient[i]);
      diagonal_[i] = std::max(diagonal_[i], response / lengths[i]);
      least = std::min(least, diagonal_[i]);
      most = std::max(most, diagonal_[i]);
    }
    uneven_ = most >= even_enough * least;
  }
  most = magnitude(most);
  if (!uneven_) {
    std::ranges::fill(diagonal_, most);
    return;
  }
  for (std::size_t i = 0; i < diagonal_.size(); ++i) {
    const double response = diagonal_[i] * lengths[i] * lengths[i];
    if (direction_[i] != 0 && response <= epsilon * std::abs(at_.value)) idle_.push_back(i);
    if (!(diagonal_[i] > 1e-290)) diagonal_[i] = most;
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
