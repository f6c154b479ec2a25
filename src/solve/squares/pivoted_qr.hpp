// Solving with, and judging rank from, the QR factor of [J r]. Columns are scaled to unit length,
// so rank does not depend on units; those within `resolution` of depending on others are held
// still.
#pragma once

#include <span>

#include "solve/squares/problem.hpp"

namespace talweg::squares {

/// The `solve` of a linear model (kernel/lm.hpp).
double solve_with_factor(std::span<const double> factor, std::span<const double> penalty,
                         double resolution, std::span<double> step);

/// Fills in the rank, whitening and null directions of the columns that are not `dead`.
void whiten_factor(std::span<const double> factor, std::span<const char> dead, double resolution,
                   Determination& found);

}  // namespace talweg::squares
