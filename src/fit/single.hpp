// One fit to one set of rows, from its options to its result.
#pragma once

#include "fit/search/misfit.hpp"
#include "talweg/fit.hpp"

namespace talweg {

struct FinishedFit;
struct RowNoise;

/// It pays no heed to `by`, and `share` must be empty. With `noise`, which describes the rows that
/// the options choose, the errors are a sandwich estimate.
[[nodiscard]] FitResult fit_single(const Model& model, const Data& data, const FitOptions& options,
                                   OnMisfit on_misfit = OnMisfit::search,
                                   const RowNoise* noise = nullptr,
                                   FinishedFit* finished = nullptr);

}  // namespace talweg
