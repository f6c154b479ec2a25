// The noise that a finished decomposition leaves, for the sake of its errors. The search's own
// estimate (noise.hpp) must withstand peaks that are not yet fitted, and errs on the high side.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "peaks/decomposition.hpp"
#include "problem/noise/row_noise.hpp"

namespace talweg::peak_search {

struct NoiseLaw {
  /// Of each weighted residual.
  std::vector<double> variance;
  /// Of the residuals, each divided by its standard deviation.
  Autoregression correlation;
  /// What the noise does, such as "grows with the signal".
  std::string in_words;
};

/// None, if the residuals are as white noise of one size would leave them.
[[nodiscard]] std::optional<NoiseLaw> choose_noise_law(const Decomposition& found);

}  // namespace talweg::peak_search
