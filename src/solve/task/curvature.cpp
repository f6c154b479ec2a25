// The Hessian of a large problem, known only by its products with vectors.
#include "solve/task/curvature.hpp"

#include <array>

#include "core/interrupt.hpp"
#include "linalg/conjugate_gradients.hpp"

namespace talweg::descent {

// Entry i of H u, for a random u, is about H_ii unless its terms happen to cancel or another
// variable is in far smaller units. Rescaling by the estimate halves the decades of that error each
// time (Bradley and Murray, 2011).
Curvature::Curvature(const Task& task, const Point& at, In lengths)
    : task_(task), at_(at), diagonal_(at.x.size()) {
  constexpr double uneven_ratio = 1e5;
  constexpr int rounds = 7;
  Vector direction(diagonal_.size());
  Vector product(diagonal_.size());
  Interval range;
  for (int tries = 0; tries < 4 && uneven_; ++tries) {
    range = probe({}, direction, product);
    uneven_ = range.upper >= uneven_ratio * range.lower;
  }
  for (int round = 1; round <= rounds && uneven_; ++round) {
    Vector units = std::exchange(diagonal_, Vector(diagonal_.size()));
    for (double& unit : units) unit = 1 / std::sqrt(unit > tiny ? unit : magnitude(range.upper));
    for (int tries = 0; tries < (round < rounds ? 2 : 4); ++tries)
      range = probe(units, direction, product);
  }
  const double rounding = epsilon * std::abs(at.value);
  for (std::size_t i = 0; i < diagonal_.size() && range.lower <= rounding + tiny; ++i) {
    const double length = std::max(lengths[i], 1.0);
    const double response = (diagonal_[i] * length + std::abs(at.gradient[i])) * length;
    if (direction[i] != 0 && response <= rounding) idle_.push_back(i);
  }
  if (!uneven_) std::ranges::fill(diagonal_, range.upper);
  for (std::size_t i = 0; i < diagonal_.size() && uneven_; ++i) {
    if (!(diagonal_[i] > tiny)) diagonal_[i] = std::abs(at.gradient[i]) / lengths[i];
    if (!(diagonal_[i] > tiny)) diagonal_[i] = magnitude(range.upper);
  }
}

void Curvature::times(In direction, Out product) const {
  task_.objective.hessian_times(at_.x, at_.gradient, direction, product);
  task_.box.drop_held(at_.x, at_.gradient, product);
  if (!all_finite(product)) zero_if_not_finite(product);
}

void Curvature::fill_randomly(Out direction) {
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
Interval Curvature::probe(In units, Out direction, Out product) {
  fill_randomly(direction);
  for (std::size_t i = 0; i < units.size(); ++i) direction[i] *= units[i];
  times(direction, product);
  Interval range{infinity, 0};
  for (std::size_t i = 0; i < diagonal_.size(); ++i) {
    const double response = units.empty() ? product[i] : product[i] / units[i];
    diagonal_[i] = std::max(diagonal_[i], std::abs(response));
    if (direction[i] == 0) continue;
    range = {std::min(range.lower, diagonal_[i]), std::max(range.upper, diagonal_[i])};
  }
  return range;
}

double Curvature::inner(In a, In b) const {
  if (!uneven_) return diagonal_[0] * dot(a, b);
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += diagonal_[i] * a[i] * b[i];
  return sum;
}

Curvature::Solution Curvature::minimize(In slope, const Limits& limits) const {
  Vector downhill(slope.begin(), slope.end());
  multiply(downhill, -1);
  task_.box.drop_held(at_.x, at_.gradient, downhill);
  // An even diagonal is a mere factor, which changes no iterate.
  ConjugateGradients::Preconditioner precondition;
  if (uneven_) {
    precondition = [&](In residual, Out scaled) {
      for (std::size_t i = 0; i < scaled.size(); ++i) scaled[i] = residual[i] / diagonal_[i];
    };
  }
  ConjugateGradients solver(std::move(downhill), std::move(precondition));
  Vector& step = solver.solution;
  const In direction = solver.direction;
  const double goal = solver.left() * limits.reduction * limits.reduction;
  Solution found;
  for (std::size_t k = 0; solver.left() > goal && !interrupted(); ++k) {
    found.finished = k < limits.products;
    if (!found.finished) break;
    times(direction, solver.product);
    const double curvature = solver.curvature();
    const double squared = inner(direction, direction);
    const bool positive = curvature > 8 * epsilon * squared;
    if (!positive) found.nonpositive = solver.direction;
    double to_edge = infinity;
    if (limits.radius < infinity) {
      const double along = inner(step, direction) / squared;
      const double spare = (limits.radius * limits.radius - inner(step, step)) / squared;
      to_edge = std::sqrt(along * along + std::max(spare, 0.0)) - along;
    }
    const double length = std::min(positive ? solver.left() / curvature : infinity, to_edge);
    if (length == infinity) break;
    found.decrease += length * (solver.left() - length * curvature / 2);
    if (length == to_edge) {
      move_along(step, length, direction, step);
      break;
    }
    solver.advance();
  }
  found.step = std::move(step);
  return found;
}

}  // namespace talweg::descent
