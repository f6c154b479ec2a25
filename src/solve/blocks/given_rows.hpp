// What a Jacobian determines, with no verdict on the point: from residuals, or from rows in memory.
#pragma once

#include <cstddef>
#include <span>

#include "solve/squares/problem.hpp"

namespace talweg::blocks {

/// A column of zeros is undetermined. Empty if the residuals are not finite.
[[nodiscard]] squares::Determination determine_at(squares::Residuals& residuals,
                                                  std::span<const double> point);

/// `rows` has `width` entries for each row in turn.
[[nodiscard]] squares::Determination determine_from_rows(std::span<const double> rows,
                                                         std::size_t width, double resolution);

}  // namespace talweg::blocks
