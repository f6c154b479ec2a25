// Stepwise selection of the lines and the baseline, under the criterion of decomposition.hpp.
#pragma once

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// Adds the tallest bumps that would be worth their penalty if the noise were white, up to `most`
/// lines in all. Returns how many were added.
std::size_t grow_as_if_white(Decomposition& whole, std::size_t most);

/// Removes each line that is not worth its penalty, and returns how many there were.
std::size_t prune(Decomposition& whole);

/// Refits everything, on the best baseline if that is open. Returns whether the baseline changed.
bool choose_baseline(Decomposition& whole);

/// Grows, refits and prunes in turn until nothing more is gained. With `moves_baseline`, the
/// baseline is chosen again each time.
void select_stepwise(Decomposition& whole, bool moves_baseline, std::size_t most = most_peaks,
                     int most_rounds = 6);

/// Adds or removes lines until there are `count`.
void impose_count(Decomposition& whole, std::size_t count);

}  // namespace talweg::peak_search
