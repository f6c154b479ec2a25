// How the rate of variance-reduced epochs (Johnson and Zhang, 2013) adapts when no step is given.
#pragma once

namespace talweg {

/// The factor after an epoch that lowers the objective.
inline constexpr double epoch_rate_growth = 1.1;
/// The factor after one that does not, and is undone.
inline constexpr double epoch_rate_cut = 0.5;

}  // namespace talweg
