// Choosing the shape of a decomposition's lines, and what they have in common.
#pragma once

#include <span>
#include <string>

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// The parameters that all lines have in common, as in PeaksOptions::share.
using SharedNames = std::span<const std::string>;

/// Whether lines of this shape have all these parameters.
[[nodiscard]] bool can_share(SharedNames names, PeakShape shape);

/// Gives each slot that is to be shared the value that it has in the tallest line, and refits.
/// Returns false if there is nothing to share.
bool share_slots(Decomposition& whole, SharedNames names);

/// Tries each other shape from the same lines, and returns whether one took their place. If
/// `may_prune`, a shape with a tail may do with fewer lines or another baseline.
bool choose_shape(Decomposition& best, SharedNames names, bool may_prune);

}  // namespace talweg::peak_search
