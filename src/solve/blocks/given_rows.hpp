// What a few rows of a Jacobian, already in memory, determine.
#pragma once

#include <cstddef>
#include <span>

#include "solve/squares/problem.hpp"

namespace talweg::blocks {

/// `rows` has `width` entries for each row in turn.
[[nodiscard]] squares::Determination determine_from_rows(std::span<const double> rows,
                                                         std::size_t width, double resolution);

}  // namespace talweg::blocks
