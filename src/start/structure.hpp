// Whether the residuals of a fit look like noise.
#pragma once

#include <span>

#include "problem/curve/problem.hpp"

namespace talweg {

/// Whether the residuals keep their sign over runs of rows, or over ranges of a predictor. Noise
/// that is independent from row to row does so less than once in a thousand, even if its size
/// varies. It costs at most one evaluation of the model, without derivatives.
[[nodiscard]] bool shows_structure(const FitProblem& problem, std::span<const double> point);

/// Whether noise of the stated size gives so large a chi-square less than once in a thousand.
[[nodiscard]] bool rules_out(double chi_square, double freedom);

enum class Misfit : char { none, structure, chi_square };

/// The test of a minimum, whose `cost` is read only if the problem has a sigma.
[[nodiscard]] Misfit misfit_at(const FitProblem& problem, std::span<const double> point,
                               double cost);

/// The warning `poor_fit`.
[[nodiscard]] Warning misfit_warning(Misfit misfit);

}  // namespace talweg
