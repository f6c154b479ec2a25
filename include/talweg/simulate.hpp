// Synthetic data from a formula.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "talweg/parameters.hpp"
#include "talweg/table.hpp"

namespace talweg {

struct SimulateOptions {
  /// A value for each name in the formula but one, which is the variable.
  std::vector<NamedValue> values;
  /// The variable takes evenly spaced values, ends included.
  Interval range = {0, 1};
  std::size_t points = 100;
  /// The standard deviation of Gaussian noise.
  double noise = 0;
  /// Draw counts whose means are the model.
  bool poisson = false;
  std::uint64_t seed = 0;
};

/// Two columns: the variable and the response.
[[nodiscard]] Table simulate(std::string_view formula, const SimulateOptions& options);

}  // namespace talweg
