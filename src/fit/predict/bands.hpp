// Confidence and prediction bands of a finished fit.
#pragma once

#include <span>

#include "problem/curve/prepared.hpp"

namespace talweg {

/// Of the node `curve`, at some rows. `columns` are indexed as in the data that was fitted; that of
/// sigma or the weights may be null.
[[nodiscard]] Bands bands_of(const FitResult& result, NodeId curve,
                             std::span<const double* const> columns, std::size_t rows,
                             double level);

}  // namespace talweg
