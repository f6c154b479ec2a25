// The linear model of a Jacobian that is too large for a dense factor.
#pragma once

#include <memory>

#include "linalg/normal_factor.hpp"
#include "solve/sparse/tracker.hpp"

namespace talweg::sparse {

/// The one factor that the models of a problem take turns to use.
struct SharedFactor {
  NormalFactor normal;
  /// Counts the models' evaluations, and says which of them `normal` was formed from.
  std::size_t evaluations = 0;
  std::size_t formed = 0;
  bool affordable = false;
  /// What it was last factored with; empty if that failed.
  Vector shifts;
};

/// See squares::CostFunction for `resolution`. The tracker and the factor must outlive the model.
[[nodiscard]] std::unique_ptr<squares::LinearModel> make_sparse_model(Tracker& tracker,
                                                                      SharedFactor& factor,
                                                                      double resolution);

}  // namespace talweg::sparse
