// Filling in and checking what describes the noise of a fit's rows.
#pragma once

#include <span>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg {

/// Refuses options that give events no range, or an open one.
void require_range_of_events(const FitOptions& options);

/// Computes weights or trials that are a formula of the data alone, and leaves out the rows where
/// that is 0.
void compute_weights_of_data(const Data& data, FitProblem& problem);

/// Computes the rest, once the rows have their response, and refuses values that no noise has. A
/// formula of the fitted value starts from the response.
void complete_noise(const Data& data, const FitOptions& options, FitProblem& problem);

/// A formula at some rows, whose fitted values are `fit`.
[[nodiscard]] std::vector<double> noise_values(const NoiseFormula& formula,
                                               const PreparedModel& prepared,
                                               std::vector<const double*> columns,
                                               std::span<const double> fit);

/// Whether it can be a sigma or a weight.
[[nodiscard]] inline bool is_usable_noise(double value) { return value > 0 && value < infinity; }

}  // namespace talweg
