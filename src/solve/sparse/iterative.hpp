// The linear model of a Jacobian that is too large to factor. It solves by conjugate gradients.
#pragma once

#include <memory>

#include "solve/sparse/tracker.hpp"

namespace talweg::sparse {

/// See squares::CostFunction for `resolution`. The tracker must outlive the model.
[[nodiscard]] std::unique_ptr<squares::LinearModel> make_iterative_model(Tracker& tracker,
                                                                         double resolution);

}  // namespace talweg::sparse
