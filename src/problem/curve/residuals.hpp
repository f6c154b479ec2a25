// The residuals of a fit, as the solver's evaluator.
#pragma once

#include <memory>

#include "problem/curve/problem.hpp"

namespace talweg {

/// For one thread. The problem must outlive it; its fixed slots are read now.
[[nodiscard]] std::unique_ptr<squares::Residuals> make_residuals(const FitProblem& problem);

/// The same cost and gradient, with the curvature that converges quickest. Unless the loss is
/// `squares`, its JᵀJ is not the one that errors come from.
[[nodiscard]] std::unique_ptr<squares::Residuals> make_quickest_residuals(
    const FitProblem& problem);

/// The same cost, with the curvature that errors come from. For events that is the Hessian.
[[nodiscard]] std::unique_ptr<squares::Residuals> make_error_residuals(const FitProblem& problem);

/// As `make_residuals`, for a model that is a callback.
[[nodiscard]] std::unique_ptr<squares::Residuals> make_callback_residuals(
    const FitProblem& problem);

/// See CurveSlopes::write.
void write_callback_slopes(const FitProblem& problem, std::span<const double> x,
                           std::span<const double> point, Fold kind, std::span<double> table);

}  // namespace talweg
