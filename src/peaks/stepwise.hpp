// Stepwise selection of the lines and the baseline, under the criterion of decomposition.hpp.
#pragma once

#include "peaks/bumps.hpp"
#include "peaks/decomposition.hpp"

namespace talweg::peak_search {

/// One of about this size, with the slots that the other lines share.
[[nodiscard]] Line new_line(const Decomposition& whole, double top, double position, double fwhm);

/// The bumps in the baseline and the residuals together, the clearest first.
[[nodiscard]] std::vector<Bump> bumps_under_lines(const Decomposition& whole);

/// Removes each line that is not worth its penalty, and returns how many there were.
std::size_t prune(Decomposition& whole);

/// In knots.cpp. The form that the criterion would prefer, if the lines were linear in their
/// parameters.
[[nodiscard]] BaselineForm propose_baseline(const Decomposition& whole);

/// Refits everything, on the best baseline if that is open. Returns whether a new one is
/// clearly better.
bool choose_baseline(Decomposition& whole);

/// Grows, refits and prunes in turn until nothing more is gained. With `moves_baseline`, the
/// baseline is chosen again each time.
void select_stepwise(Decomposition& whole, bool moves_baseline, std::size_t most = most_peaks,
                     int most_rounds = 8);

/// Sees that a line lies near each position, and marks it as placed, so that it stays there.
void place_lines(Decomposition& whole, std::span<const double> positions);

/// Adds or removes lines until there are `count`, which is no fewer than those that are placed.
void impose_count(Decomposition& whole, std::size_t count);

}  // namespace talweg::peak_search
