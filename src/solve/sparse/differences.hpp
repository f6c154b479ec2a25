// Giving a system of residuals a Jacobian by differences.
#pragma once

#include "solve/differences/differences.hpp"
#include "solve/sparse/system.hpp"

namespace talweg::sparse {

struct DifferenceOptions : differences::Options {
  /// Fixed steps, relative to each variable, in place of adaptive ones.
  std::vector<double> relative_steps;
  bool central = false;
};

/// It never steps outside the bounds.
void add_differences(System& system, const Options& bounds, DifferenceOptions options);

}  // namespace talweg::sparse
