// A fitted spectrum as a table of curves.
#pragma once

#include "talweg/peaks.hpp"

namespace talweg {

/// The columns of a fit's `curve_table`, x always first, and then "baseline", "peak1", "peak2", ...
[[nodiscard]] Table peak_curves_table(const Data& data, const PeaksOptions& options,
                                      const PeaksResult& result);

}  // namespace talweg
