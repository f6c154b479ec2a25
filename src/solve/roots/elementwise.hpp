// Many equations in one unknown each, real or complex, of which one call evaluates all.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <span>
#include <vector>

#include "linalg/vectors.hpp"

namespace talweg::descent {

enum class ElementState { running, converged, no_slope, not_finite };

/// Newton's steps, or secant steps if there is no `slopes`. A step that leaves the domain is
/// halved.
template <class Number>
struct ElementwiseRoots {
  using Code = std::function<void(std::span<const Number>, std::span<Number>)>;

  Code values;
  Code slopes;
  /// A root is found at a step within `absolute` + `relative` |x|, which is also within `share` of
  /// the largest of |x| and the start.
  double absolute = 0;
  double relative = 0;
  double share = 1;
  std::size_t max_iterations = 0;

  std::vector<ElementState> states;
  std::size_t iterations = 0;

  /// Moves x from the starts to the roots. `second` are the other starts of the secants.
  void solve(std::span<Number> x, std::span<const Number> second) {
    const std::vector<Number> start(x.begin(), x.end());
    std::vector<Number> before(second.begin(), second.end());
    std::vector<Number> here(x.size());
    std::vector<Number> earlier(x.size());
    std::vector<Number> slope(x.size());
    if (!slopes) values(before, earlier);
    states.assign(x.size(), ElementState::running);
    for (; iterations < max_iterations && std::ranges::count(states, ElementState::running) > 0;
         ++iterations) {
      values(x, here);
      if (slopes) slopes(x, slope);
      for (std::size_t k = 0; k < x.size(); ++k) {
        if (states[k] != ElementState::running) continue;
        if (!std::isfinite(std::abs(here[k]))) {
          if (iterations == 0) states[k] = ElementState::not_finite;
          if (iterations > 0) x[k] = (x[k] + before[k]) / 2.0;
          continue;
        }
        const Number chord = slopes ? Number() : x[k] - before[k];
        if (!slopes) slope[k] = (here[k] - earlier[k]) / chord;
        before[k] = x[k];
        earlier[k] = here[k];
        states[k] = step(x[k], here[k], slope[k], std::abs(chord), std::abs(start[k]));
      }
    }
  }

 private:
  ElementState step(Number& x, Number value, Number slope, double chord, double start) const {
    constexpr double local = 1e5;  // A chord of this many tolerances gives the slope at x.
    if (value == Number()) return ElementState::converged;
    const Number move = -value / slope;
    const double length = std::abs(move);
    if (!(length > 0 && std::isfinite(length))) return ElementState::no_slope;
    const double size = std::abs(x);
    const double tolerance = std::min(absolute, share * std::max(size, start)) +
                             std::max(relative, 4 * linalg::epsilon) * size;
    // A chord from far up a wall gives a tiny step anywhere, so a short one is taken to check it.
    const bool trusted = chord <= local * tolerance;
    x += length < tolerance && !trusted ? move / length * tolerance : move;
    return length <= tolerance && trusted ? ElementState::converged : ElementState::running;
  }
};

}  // namespace talweg::descent
