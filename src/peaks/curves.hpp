// A fitted spectrum as curves.
#pragma once

#include "talweg/peaks.hpp"

namespace talweg {

/// The result's `refit`, with any sigma or weights that were given as numbers.
[[nodiscard]] FitOptions refit_options(const PeaksResult& result, const FitOptions& given);

/// A formula in x and the result's parameters, at each x.
[[nodiscard]] std::vector<double> term_values(const FitResult& result, const std::string& formula,
                                              std::span<const double> x);

/// The columns of a fit's `curve_table`, x always first, and then "baseline", "peak1", "peak2", ...
[[nodiscard]] Table peak_curves_table(const Data& data, const PeaksOptions& options,
                                      const PeaksResult& result);

}  // namespace talweg
