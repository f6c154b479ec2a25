// How the rate of variance-reduced epochs (Johnson and Zhang, 2013) adapts when no step is given.
#pragma once

namespace talweg {

/// The rate for the next epoch. An epoch that did not lower the objective is to be undone.
[[nodiscard]] inline double adapted_rate(double rate, bool lowered) {
  constexpr double growth = 1.1;
  constexpr double cut = 0.5;
  return rate * (lowered ? growth : cut);
}

}  // namespace talweg
