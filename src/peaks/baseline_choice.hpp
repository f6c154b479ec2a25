// Choosing the baseline that suits a decomposition's lines.
#pragma once

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// Returns whether the baseline changed, which it can only if it is open. Everything is refitted in
/// either case.
bool choose_baseline(Decomposition& whole);

}  // namespace talweg::peak_search
