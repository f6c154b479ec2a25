// Lawson and Hanson's active-set method (1974), with Stark and Parker's two bounds (1995). The free
// columns are kept triangular: a reflection takes one in, and rotations close up behind one.
#include "linalg/bounded_squares.hpp"

#include <optional>

#include "core/interrupt.hpp"

namespace talweg::linalg {
namespace {

class ActiveSet {
 public:
  ActiveSet(Matrix columns, In target, In lower, In upper)
      : columns_(std::move(columns)),
        lower_(lower),
        upper_(upper),
        x_(columns_.rows),
        norms_(columns_.rows),
        is_free_(columns_.rows),
        residual_(target.begin(), target.end()) {
    for (std::size_t j = 0; j < x_.size(); ++j) {
      x_[j] = std::clamp(0.0, lower[j], upper[j]);
      norms_[j] = norm(columns_[j]);
      if (x_[j] != 0) move_along(residual_, -x_[j], columns_[j], residual_);
    }
    rounding_ = epsilon * norm(residual_);
  }

  BoundedSolution run(std::size_t max_iterations) {
    std::size_t iterations = 0;
    std::optional<std::size_t> next = steepest();
    for (; next && iterations < max_iterations && !interrupted(); next = steepest()) {
      release(*next);
      do {
        ++iterations;
      } while (!reaches_minimum());
    }
    return {std::move(x_), norm(residual_), iterations, !next};
  }

 private:
  // The held variable that lowers the cost fastest, if any does so by more than rounding error.
  [[nodiscard]] std::optional<std::size_t> steepest() const {
    constexpr double dependent = 100 * epsilon;
    const In rest = In(residual_).subspan(free_.size());
    std::optional<std::size_t> found;
    double most = 0;
    for (std::size_t j = 0; j < x_.size(); ++j) {
      if (is_free_[j] != 0) continue;
      const In own = columns_[j].subspan(free_.size());
      const double slope = dot(own, rest);
      if (!(std::abs(slope) > most) || x_[j] == (slope > 0 ? upper_[j] : lower_[j])) continue;
      const double length = norm(own);
      if (length <= dependent * norms_[j] || std::abs(slope) <= 2 * rounding_ * length) continue;
      most = std::abs(slope);
      found = j;
    }
    return found;
  }

  void release(std::size_t chosen) {
    const std::size_t row = free_.size();
    const Out pivot = columns_[chosen].subspan(row);
    const double diagonal = -std::copysign(norm(pivot), pivot[0]);
    pivot[0] -= diagonal;
    multiply(pivot, 1 / norm(pivot));
    const auto reflect = [&](Out part) { move_along(part, -2 * dot(pivot, part), pivot, part); };
    free_.push_back(chosen);
    is_free_[chosen] = 1;
    for (std::size_t j = 0; j < x_.size(); ++j) {
      if (is_free_[j] == 0) reflect(columns_[j].subspan(row));
    }
    reflect(Out(residual_).subspan(row));
    std::ranges::fill(pivot, 0);
    pivot[0] = diagonal;
  }

  // Moves the free variables towards their minimum. If one meets its bound first, it is held there.
  bool reaches_minimum() {
    const Out top = Out(residual_).first(free_.size());
    Vector step(top.begin(), top.end());
    double share = 1;
    std::size_t blocked = free_.size();
    for (std::size_t k = step.size(); k-- > 0;) {
      const std::size_t j = free_[k];
      step[k] /= columns_(j, k);
      move_along(In(step).first(k), -step[k], columns_[j].first(k), Out(step).first(k));
      const double room = (step[k] > 0 ? upper_[j] : lower_[j]) - x_[j];
      if (std::abs(room) >= share * std::abs(step[k])) continue;
      share = room / step[k];
      blocked = k;
    }
    for (std::size_t k = 0; k < step.size(); ++k) {
      const std::size_t j = free_[k];
      const double end = step[k] > 0 ? upper_[j] : lower_[j];
      x_[j] = k == blocked ? end : std::clamp(x_[j] + share * step[k], lower_[j], upper_[j]);
    }
    multiply(top, 1 - share);
    if (blocked == free_.size()) return true;
    hold(blocked);
    return false;
  }

  void hold(std::size_t place) {
    is_free_[free_[place]] = 0;
    free_.erase(free_.begin() + static_cast<std::ptrdiff_t>(place));
    for (std::size_t k = place; k < free_.size(); ++k) {
      const Out own = columns_[free_[k]];
      const double length = std::hypot(own[k], own[k + 1]);
      const auto rotate = [k, cosine = own[k] / length, sine = own[k + 1] / length](Out column) {
        const double above = std::exchange(column[k], cosine * column[k] + sine * column[k + 1]);
        column[k + 1] = cosine * column[k + 1] - sine * above;
      };
      for (std::size_t j = 0; j < x_.size(); ++j) rotate(columns_[j]);
      rotate(residual_);
      own[k + 1] = 0;
    }
  }

  Matrix columns_;  // Turned, as `residual_` is, by the reflections and rotations so far.
  In lower_;
  In upper_;
  Vector x_;
  Vector norms_;
  Indices free_;  // In the order of the triangle.
  std::vector<char> is_free_;
  Vector residual_;  // b - A x
  double rounding_ = 0;
};

}  // namespace

BoundedSolution solve_bounded_squares(Matrix columns, In target, In lower, In upper,
                                      std::size_t max_iterations) {
  return ActiveSet(std::move(columns), target, lower, upper).run(max_iterations);
}

}  // namespace talweg::linalg
