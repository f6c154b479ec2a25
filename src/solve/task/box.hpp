// Bounds on the variables. Iterates lie exactly on the bounds that they reach.
#pragma once

#include <cstddef>

#include "linalg/vectors.hpp"
#include "talweg/result.hpp"

namespace talweg::descent {

using namespace linalg;

class Box {
 public:
  Box() = default;
  /// One interval for each variable, or none. Equal ends fix a variable.
  explicit Box(std::vector<Interval> sides) : sides_(std::move(sides)) {
    const auto open = [](Interval side) {
      return side.lower == -infinity && side.upper == infinity;
    };
    if (std::ranges::all_of(sides_, open)) sides_.clear();
  }
  Box(In lower, In upper) {
    std::vector<Interval> sides(lower.size());
    for (std::size_t i = 0; i < sides.size(); ++i) sides[i] = {lower[i], upper[i]};
    *this = Box(std::move(sides));
  }

  /// Whether there is no bound at all.
  [[nodiscard]] bool open() const { return sides_.empty(); }
  [[nodiscard]] Interval operator[](std::size_t i) const { return open() ? Interval{} : sides_[i]; }
  [[nodiscard]] bool fixes(std::size_t i) const { return (*this)[i].lower == (*this)[i].upper; }

  void clamp(Out x) const {
    for (std::size_t i = 0; i < sides_.size(); ++i) {
      x[i] = std::clamp(x[i], sides_[i].lower, sides_[i].upper);
    }
  }

  [[nodiscard]] bool contains(In x) const {
    for (std::size_t i = 0; i < sides_.size(); ++i) {
      if (!(x[i] >= sides_[i].lower && x[i] <= sides_[i].upper)) return false;
    }
    return true;
  }

  /// Whether variable i, at x, can go no further in the direction of `move`.
  [[nodiscard]] bool blocks(std::size_t i, double x, double move) const {
    if (open()) return false;
    // The sign of a move is a coin toss, so it is tested last, and only on a bound.
    const Interval side = sides_[i];
    if (x > side.lower && x < side.upper) return false;
    const bool down = move < 0 && x <= side.lower;
    return down || (move > 0 && x >= side.upper) || side.lower == side.upper;
  }

  /// Zeroes the parts of `values` along which going downhill is blocked.
  void drop_held(In x, In gradient, Out values) const {
    for (std::size_t i = 0; i < sides_.size(); ++i) {
      if (blocks(i, x[i], -gradient[i])) values[i] = 0;
    }
  }

 private:
  std::vector<Interval> sides_;
};

/// How far `value` lies above its limits, or (negative) below them.
[[nodiscard]] inline double excess(double value, Interval limits) {
  return value - std::clamp(value, limits.lower, limits.upper);
}

}  // namespace talweg::descent
