// The observed information: the cost's own Hessian, in place of JᵀJ.
#pragma once

#include <memory>

#include "solve/squares/problem.hpp"

namespace talweg {

/// Residuals whose JᵀJ is half of the cost's Hessian, wherever that is positive definite. They
/// serve for errors alone: their gradient is zero.
[[nodiscard]] std::unique_ptr<squares::Residuals> with_observed_curvature(
    std::unique_ptr<squares::Residuals> residuals);

/// The same cost and gradient. Near a minimum their Gram matrix learns the Hessian from the steps
/// that are taken, which hastens a descent where JᵀJ is far from that.
[[nodiscard]] std::unique_ptr<squares::Residuals> with_learnt_curvature(
    std::unique_ptr<squares::Residuals> residuals);

}  // namespace talweg
