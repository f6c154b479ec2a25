// Changing the number of lines. None of these moves the baseline, but for `impose_count`.
#pragma once

#include "fit/peaks/decomposition.hpp"

namespace talweg::peak_search {

/// Adds each line that is worth its charge, up to `most` in all. Returns how many were added.
std::size_t grow(Decomposition& whole, std::size_t most);

/// The same as if the noise were white, whatever the residuals show, but only for their tallest
/// bumps.
std::size_t grow_boldly(Decomposition& whole, std::size_t most);

/// Removes each line that is not worth its charge, and returns how many there were.
std::size_t prune(Decomposition& whole);

/// Adds or removes lines until there are `count`, then trades one for another while that helps.
void impose_count(Decomposition& whole, std::size_t count);

}  // namespace talweg::peak_search
