// Choosing a spectrum's lines, their shape and its baseline.
#pragma once

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// In options.cpp. Refuses those that make no sense.
void check_options(const PeaksOptions& options, const Spectrum& spectrum);

/// The decomposition that the criterion prefers among those that the options allow, fitted closely,
/// with its lines in order. It looks at the spectrum, which must outlive it. The options must have
/// a direction.
[[nodiscard]] Decomposition decompose(const Spectrum& spectrum, const PeaksOptions& options);

/// Down, if dips explain the spectrum clearly better than as many peaks do.
[[nodiscard]] PeakDirection choose_direction(const Spectrum& spectrum, const PeaksOptions& options);

}  // namespace talweg::peak_search
