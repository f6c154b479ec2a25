// One fit to one set of rows, from its options to its result.
#pragma once

#include "talweg/fit.hpp"

namespace talweg {

/// It pays no heed to `by`, and `share` must be empty.
[[nodiscard]] FitResult fit_single(const Model& model, const Data& data, const FitOptions& options);

}  // namespace talweg
