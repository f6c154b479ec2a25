// Leaving a local optimum of stepwise selection. Lines, baseline and correlated noise can each pass
// for another, so each is tried in the place of the others. A name says which, in place of what.
#pragma once

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// Returns whether the move was kept. It leaves at most `most` lines.
bool lines_for_noise(Decomposition& best, std::size_t most = most_peaks);

/// Correlation or drift in the noise may not show until the lines are taken away.
void noise_for_lines(Decomposition& best);

/// Makes the moves that add lines or change the baseline in turn, until none is kept.
void improve(Decomposition& best);

}  // namespace talweg::peak_search
