// Profile intervals: how far a quantity can be moved, with all else refitted, before the objective
// has risen by more than chance allows (Bates and Watts, 1988). Fits and `minimize` both use it.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "problem/noise/scatter.hpp"
#include "solve/squares/problem.hpp"
#include "talweg/fit_result.hpp"

namespace talweg {

/// The best point and its cost, with the quantity held at a value, from a start. The cost is NaN if
/// there is none.
using PinnedFit = std::function<squares::Solution(double value, std::span<const double> start)>;

/// The minimum from which a profile starts, and the probability of its interval.
struct ProfileOrigin {
  std::span<const double> point;
  double cost;
  const Dispersion& scatter;
  double level;
};

/// Sets the estimate's interval, and appends its profile and any warnings. An end is a bound if it
/// gets there, and infinite if the objective never rises enough.
void add_profile(Estimate& estimate, Interval bounds, const ProfileOrigin& origin,
                 const PinnedFit& refit, std::vector<Profile>& profiles,
                 std::vector<Warning>& warnings);

}  // namespace talweg
