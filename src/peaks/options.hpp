// Refusing options for `peaks` that make no sense.
#pragma once

#include "peaks/spectrum.hpp"
#include "talweg/peaks.hpp"

namespace talweg::peak_search {

void check_options(const PeaksOptions& options, const Spectrum& spectrum);

}  // namespace talweg::peak_search
