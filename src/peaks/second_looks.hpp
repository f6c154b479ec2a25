// Lines, baseline and correlated noise can each pass for another. These try the other account of a
// settled decomposition, and keep the better.
#pragma once

#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// Lines that cover most of the rows look like correlated noise. They are told from it by leaving
/// white noise, or very little of anything, once they are fitted. Returns whether any were found.
bool look_under_noise(Decomposition& best, std::size_t most_added = few_lines);

/// A line that is broad, or cut off by an end, and a bend in the baseline can each stand in for the
/// other.
void weigh_broad_lines(Decomposition& best);

/// In a short spectrum, correlation in the noise may not show until the lines are taken away.
void doubt_lines(Decomposition& best);

}  // namespace talweg::peak_search
