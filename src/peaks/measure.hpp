// A fitted peak's centre, height, width and area, with their errors.
#pragma once

#include "peaks/formula.hpp"

namespace talweg::peak_search {

/// The peaks of a fit to these terms, in order of their centres.
[[nodiscard]] std::vector<Peak> measure_peaks(PeakShape shape, std::span<const PeakTerm> terms,
                                              const FitResult& result);

}  // namespace talweg::peak_search
