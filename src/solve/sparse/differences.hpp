// A system's Jacobian by differences. Columns that share no row are moved together (Curtis, Powell
// and Reid, 1974), and each step is sized by its effect, so that units and offsets do not matter.
#pragma once

#include <functional>
#include <vector>

#include "solve/sparse/system.hpp"

namespace talweg::sparse {

struct DifferenceOptions {
  /// The places of the nonzero entries, sorted by column. With none, the Jacobian is dense.
  std::vector<std::int32_t> row;
  std::vector<std::int32_t> column;
  /// Fixed steps, relative to each variable, in place of adaptive ones.
  std::vector<double> relative_steps;
  /// What stands for the size of a variable that is near zero. By default, 1.
  std::vector<double> typical_sizes;
  bool central = false;
  /// Evaluates many points at once, each a row of `points`, and so in parallel if it likes.
  std::function<void(In points, Out residuals)> evaluate_many;
};

/// Gives the system a Jacobian. It never steps outside the bounds.
void add_differences(System& system, const Options& bounds, DifferenceOptions options);

}  // namespace talweg::sparse
