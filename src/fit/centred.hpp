// What the result of a centred fit holds beyond that of another. See problem/curve/centring.hpp.
#pragma once

#include "problem/curve/quantities.hpp"
#include "problem/noise/scatter.hpp"

namespace talweg {

/// For a block's result that has its estimates: keeps the centred values, from which it predicts,
/// and takes out every number that a double cannot hold. `quantities` may be null.
void add_centred(const FitProblem& problem, const squares::Solution& solution,
                 const Dispersion& scatter, const Quantities* quantities, FitResult& result);

}  // namespace talweg
