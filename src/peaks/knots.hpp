// Choosing how a baseline bends: as a polynomial, or as a cubic spline with chosen knots.
#pragma once

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// The form that the criterion would prefer, if the lines were linear in their parameters.
[[nodiscard]] BaselineForm propose_baseline(const Decomposition& whole);

}  // namespace talweg::peak_search
