// What the data, a penalty and the active constraints together determine.
#pragma once

#include <span>
#include <vector>

#include "solve/squares/problem.hpp"

namespace talweg {

/// The norms of the first columns of a packed QR factor; 1 for a column that is zero.
[[nodiscard]] std::vector<double> column_norms(std::span<const double> factor, std::size_t size);

/// Rows whose Gram matrix is half of a Hessian, leaving out any curvature that is negative. The
/// norms give the parameters their units.
[[nodiscard]] std::vector<double> curvature_rows(std::span<const double> curvature,
                                                 std::span<const double> norms);

/// Keeps the combinations of the whitening's columns that leave every constraint unchanged.
void keep_along(std::span<const double> normals, squares::Determination& found);

/// `normals` has a row for the gradient of each active constraint: the whitening spans only the
/// directions along them. `curvature` is the penalty's Hessian, or empty.
[[nodiscard]] squares::Determination determine_restricted(squares::Residuals& residuals,
                                                          std::span<const double> point,
                                                          std::span<const double> normals,
                                                          std::span<const double> curvature);

}  // namespace talweg
