// Whether the residuals of a fit look like noise.
#pragma once

#include <optional>
#include <span>

#include "problem/curve/problem.hpp"

namespace talweg {

/// Whether the residuals keep their sign over runs of rows, or over ranges of a predictor. Noise
/// that is independent from row to row does so less than once in a thousand, even if its size
/// varies. It costs at most one evaluation of the model, without derivatives.
[[nodiscard]] bool shows_structure(const FitProblem& problem, std::span<const double> point);

/// The warning `poor_fit`, if they do.
[[nodiscard]] std::optional<Warning> poor_fit_warning(const FitProblem& problem,
                                                      std::span<const double> point);

}  // namespace talweg
