// Choosing a spectrum's lines, their shape and its baseline.
#pragma once

#include "fit/peaks/decomposition.hpp"

namespace talweg::peak_search {

/// The decomposition that the criterion prefers among those that the options allow, fitted closely,
/// with its lines in order. It looks at the spectrum, which must outlive it.
[[nodiscard]] Decomposition decompose(const Spectrum& spectrum, const PeaksOptions& options);

}  // namespace talweg::peak_search
