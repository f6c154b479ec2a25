// The operations that need whole columns: cumsum, convolve and interp.
#pragma once

#include <span>

#include "talweg/operations.hpp"

namespace talweg {

/// `out` is as long as `a`.
void cross_rows(Op op, std::span<const double> a, std::span<const double> b,
                std::span<const double> c, std::span<double> out);

}  // namespace talweg
