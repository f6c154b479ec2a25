// Fitting other models to the rows of a fit.
#pragma once

#include <functional>
#include <span>

#include "talweg/fit.hpp"

namespace talweg {

using FitModel = std::function<FitResult(const Model&, const FitOptions&)>;

/// Fits the model, and then each of `options.versus` with the same response, x and noise. `data` is
/// the first data set.
[[nodiscard]] FitResult fit_and_compare(const Model& model, const Data& data,
                                        const FitOptions& options, const FitModel& fit_model);

}  // namespace talweg
