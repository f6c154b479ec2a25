// Bounds on the variables. Iterates lie exactly on the bounds that they reach.
#pragma once

#include <cstddef>

#include "linalg/vectors.hpp"
#include "talweg/result.hpp"

namespace talweg::descent {

using namespace linalg;

/// How far `value` lies above its limits, or (negative) below them.
[[nodiscard]] inline double excess(double value, Interval limits) {
  return value - std::clamp(value, limits.lower, limits.upper);
}

class Box {
 public:
  Box() = default;
  /// An end for each variable, or none. Equal ends fix a variable.
  Box(In lower, In upper) : lower_(lower.begin(), lower.end()), upper_(upper.begin(), upper.end()) {
    forget_if_open();
  }
  explicit Box(const std::vector<Interval>& sides) : lower_(sides.size()), upper_(sides.size()) {
    std::ranges::transform(sides, lower_.begin(), &Interval::lower);
    std::ranges::transform(sides, upper_.begin(), &Interval::upper);
    forget_if_open();
  }

  /// Whether there is no bound at all.
  [[nodiscard]] bool open() const { return lower_.empty(); }
  [[nodiscard]] Interval operator[](std::size_t i) const {
    return open() ? Interval{} : Interval{lower_[i], upper_[i]};
  }
  [[nodiscard]] bool fixes(std::size_t i) const { return !open() && lower_[i] == upper_[i]; }

  void clamp(Out x) const {
    for (std::size_t i = 0; i < lower_.size(); ++i) x[i] = std::clamp(x[i], lower_[i], upper_[i]);
  }

  [[nodiscard]] bool contains(In x) const {
    for (std::size_t i = 0; i < lower_.size(); ++i) {
      if (!(x[i] >= lower_[i] && x[i] <= upper_[i])) return false;
    }
    return true;
  }

  /// Whether variable i, at x, can go no further in the direction of `move`.
  [[nodiscard]] bool blocks(std::size_t i, double x, double move) const {
    // The sign of a move is a coin toss, so it is tested last, and only on a bound.
    if (open() || (x > lower_[i] && x < upper_[i])) return false;
    return (move < 0 && x <= lower_[i]) || (move > 0 && x >= upper_[i]) || fixes(i);
  }

  /// Zeroes the parts of `values` along which a move of `sign` times `moves` is blocked.
  void drop_blocked(In x, double sign, In moves, Out values) const {
    // Written without branches, so that the compiler makes vector code of it.
    for (std::size_t i = 0; i < lower_.size(); ++i) {
      const double move = sign * moves[i];
      const double value = values[i];
      const bool low = x[i] <= lower_[i];
      const bool high = x[i] >= upper_[i];
      // NOLINTNEXTLINE(readability-implicit-bool-conversion)
      values[i] = (low & (move < 0)) | (high & (move > 0)) | (low & high) ? 0 : value;
    }
  }
  /// The same for the way downhill.
  void drop_held(In x, In gradient, Out values) const { drop_blocked(x, -1, gradient, values); }

  /// The variables that no bound holds against the way downhill.
  void find_free(In x, In gradient, std::vector<std::size_t>& free) const {
    free.clear();
    free.reserve(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (!blocks(i, x[i], -gradient[i])) free.push_back(i);
    }
  }

  /// Moves x towards `target` until it meets a bound, and returns the variables that do. If there
  /// are none, x stays.
  std::vector<std::size_t> advance_to_bound(Out x, In target) const {
    const auto share_of = [&](std::size_t i) {
      const double over = excess(target[i], (*this)[i]);
      return over == 0 ? infinity : 1 - over / (target[i] - x[i]);
    };
    double share = infinity;
    for (std::size_t i = 0; i < x.size(); ++i) share = std::min(share, share_of(i));
    std::vector<std::size_t> stopped;
    for (std::size_t i = 0; i < x.size() && share < infinity; ++i) {
      const bool stops = share_of(i) <= share;
      x[i] = stops ? target[i] : x[i] + share * (target[i] - x[i]);
      if (stops) stopped.push_back(i);
    }
    clamp(x);
    return stopped;
  }

 private:
  void forget_if_open() {
    const auto open_ends =
        std::ranges::count(lower_, -infinity) + std::ranges::count(upper_, infinity);
    if (open_ends == 2 * std::ssize(lower_)) lower_ = upper_ = {};
  }

  Vector lower_;
  Vector upper_;
};

}  // namespace talweg::descent
