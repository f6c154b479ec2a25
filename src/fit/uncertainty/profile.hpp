// Profile intervals: how far a quantity can be moved, with all else refitted, before the objective
// has risen by more than chance allows (Bates and Watts, 1988).
#pragma once

#include <functional>
#include <span>

#include "problem/curve/curve_values.hpp"

namespace talweg {

/// The best fit with the quantity held at a value, from a start. Its cost is NaN if there is none.
using PinnedFit = std::function<squares::Solution(double value, std::span<const double> start)>;

/// Sets the estimate's interval, and adds its profile and any warnings to the result, whose
/// objective and level it reads. An end is a bound if it gets there, and infinite if the objective
/// never rises enough.
void add_profile(Estimate& estimate, Interval bounds, std::span<const double> optimum,
                 const Dispersion& scatter, const PinnedFit& refit, FitResult& result);

}  // namespace talweg
