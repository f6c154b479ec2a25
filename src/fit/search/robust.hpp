// Fitting under a loss that gives way to outliers.
#pragma once

#include "fit/search/local.hpp"

namespace talweg {

/// Sets the problem's scale, if it has none.
[[nodiscard]] Found fit_robustly(FitProblem& problem, const FitOptions& options);

/// Whether a redescending loss has let go of all the rows but as many as the parameters can meet.
[[nodiscard]] bool has_lost_its_rows(const JointProblem& joint, const squares::Solution& solution);

/// A generous limit on the squared norm of the weighted responses, were there no huge outliers.
[[nodiscard]] double usual_squares(const FitProblem& problem);

/// Keeps huge outliers out of the problem's measure of its own rounding error.
void discount_outliers(FitProblem& problem);

}  // namespace talweg
