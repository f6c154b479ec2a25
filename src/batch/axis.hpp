// Batches in memory whose curves run along another axis than the last.
#pragma once

#include "talweg/batch.hpp"

namespace talweg::batch {

/// Fits a copy of the data in which `batch.axis` has been moved to the end.
[[nodiscard]] BatchResult fit_along_axis(const Model& model, BatchData data,
                                         const FitOptions& options, BatchOptions batch);

}  // namespace talweg::batch
