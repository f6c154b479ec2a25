// Changing the number of lines.
#pragma once

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// Adds each line that is worth its charge, up to `most` in all. Returns how many were added.
std::size_t grow(Decomposition& whole, std::size_t most);

/// The same as if the noise were white, whatever the residuals show, but only for their tallest
/// bumps.
std::size_t grow_boldly(Decomposition& whole, std::size_t most);

/// Removes each line that is not worth its charge, and returns how many there were.
std::size_t prune(Decomposition& whole);

/// Grows, refits and prunes in turn until nothing more is gained. With `moves_baseline`, the
/// baseline is chosen again each time.
void settle(Decomposition& whole, bool moves_baseline, std::size_t most = most_peaks,
            int most_rounds = 6);

/// Adds or removes lines until there are `count`, then trades one for another while that helps.
void impose_count(Decomposition& whole, std::size_t count);

}  // namespace talweg::peak_search
