// One fit to one set of rows, from its options to its result.
#pragma once

#include "talweg/fit.hpp"

namespace talweg {

/// Refuses options that no data could make right.
void check_options(const FitOptions& options);

/// It pays no heed to `by` and `share`.
[[nodiscard]] FitResult fit_single(const Model& model, const Data& data, const FitOptions& options);

}  // namespace talweg
