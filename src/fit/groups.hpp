// Fits to several data sets, or to the groups of rows that a column marks.
#pragma once

#include <span>

#include "talweg/fit.hpp"

namespace talweg {

[[nodiscard]] FitResult fit_groups(const Model& model, std::span<const Data> sets,
                                   const FitOptions& options);

}  // namespace talweg
