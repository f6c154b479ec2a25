// Choosing the shape of a decomposition's lines, and what they have in common.
#pragma once

#include <span>
#include <string>

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// The parameters that all lines have in common, as in PeaksOptions::share.
using SharedNames = std::span<const std::string>;

struct SidedShape {
  PeakShape shape;
  /// See Family::tail_side.
  double tail_side = 1;
};

/// Whether lines of this shape have all these parameters.
[[nodiscard]] bool can_share(SharedNames names, PeakShape shape);

/// Gives each slot that is to be shared the value that it has in the tallest line, and refits.
/// Returns false if there is nothing to share.
bool share_slots(Decomposition& whole, SharedNames names);

/// The nearest lines in another shape, not yet refitted.
[[nodiscard]] Decomposition reshaped(const Decomposition& whole, SidedShape other);

/// Lets each other shape challenge pseudo-Voigt lines, perhaps with fewer lines. Returns whether
/// one took their place.
bool choose_shape(Decomposition& best, SharedNames names);

/// Takes the shape that fits best with the same number of lines.
void compare_shapes(Decomposition& best, SharedNames names);

}  // namespace talweg::peak_search
