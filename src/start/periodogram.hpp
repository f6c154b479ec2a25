// The strongest frequencies in a signal that may be unevenly spaced.
#pragma once

#include <span>
#include <vector>

namespace talweg::start {

/// The highest peaks of the periodogram, strongest first, in cycles over the whole range of
/// `times`. The rows may be a sample of `all_rows`. Evenly spaced ones yield nothing above the
/// Nyquist frequency.
[[nodiscard]] std::vector<double> strongest_cycles(std::span<const double> times,
                                                   std::span<const double> signal,
                                                   std::size_t all_rows);

}  // namespace talweg::start
