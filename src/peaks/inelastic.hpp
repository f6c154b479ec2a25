// The backgrounds of electrons that have lost energy, measured from the spectrum itself.
#pragma once

#include "peaks/basis.hpp"

namespace talweg::peak_search {

/// For a Shirley, an anchored Shirley or a Tougaard baseline. It rises towards the higher end.
[[nodiscard]] BaselineForm inelastic_background(Baseline::Kind kind, Interval ends,
                                                const Spectrum& spectrum);

}  // namespace talweg::peak_search
