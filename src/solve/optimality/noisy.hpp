// Functions whose values are noisy: how noisy, and whether a point is as good as that allows.
#pragma once

#include "solve/optimality/verdict.hpp"

namespace talweg::descent {

/// Differences of values with this relative error have only three digits.
inline constexpr double coarsest_precision = 1e-6;

struct Noise {
  double deviation = 0;
  /// The mean of the values that it was measured from.
  double mean = 0;
  /// The size of the objective's terms, as its value and slope show it.
  double terms = 0;
};

/// From values at x + t `spacing` `direction`, for the seven whole t from `first` on.
[[nodiscard]] Noise noise_along(const Task& task, In x, In direction, double spacing, double first);

/// Close to x, for variables of those lengths. It is 0 where the noise is only rounding error.
[[nodiscard]] Noise measure_noise(const Task& task, In x, In lengths);

/// Code that solves equations to a tolerance, rounds its arguments or draws random numbers is less
/// precise than double arithmetic. If the values around x say so, returns true. It has then raised
/// the objective's `precision` or, if no differences can work, set its `noise`.
bool finds_low_precision(const Task& task, In x, In lengths);

/// The same before any difference is taken. For a precise function it costs two calls.
void screen_for_noise(const Task& task, In start);

/// For an objective with `noise`, which it measures again. A minimum is a point from which the
/// values rise clearly on both sides of each of `axes` and of each variable, and promise no
/// decrease beyond the noise.
[[nodiscard]] Verdict judge_in_noise(const Task& task, const Point& point, const Matrix& axes);

/// The message for such a minimum.
[[nodiscard]] std::string as_good_as_noise_allows(double deviation);

}  // namespace talweg::descent
