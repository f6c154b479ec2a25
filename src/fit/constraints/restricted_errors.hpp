// What the data, a penalty and the active constraints together determine.
#pragma once

#include <span>

#include "solve/squares/problem.hpp"

namespace talweg {

/// `normals` has a row for the gradient of each active constraint: the whitening spans only the
/// directions along them. `curvature` is the penalty's Hessian, or empty.
[[nodiscard]] squares::Determination determine_restricted(squares::Residuals& residuals,
                                                          std::span<const double> point,
                                                          std::span<const double> normals,
                                                          std::span<const double> curvature);

}  // namespace talweg
