// The stand-in on which starts are sought: some of the rows, always under least squares.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "fit/problem.hpp"

namespace talweg::start {

inline constexpr std::size_t smallest_sample = 512;

/// The rows, in order, that no sample should lack.
[[nodiscard]] std::vector<std::size_t> find_landmarks(const FitProblem& problem);

/// The model under least squares, with its linear parameters marked if it has a graph. One that had
/// another loss reads its weights from a column that `draw_sample` adds.
[[nodiscard]] std::shared_ptr<const PreparedModel> under_squares(const FitProblem& problem);

/// About `wanted` rows in the order of the first predictor, or all of them as they are if the model
/// needs that. `model` comes from `under_squares`.
[[nodiscard]] FitProblem draw_sample(const FitProblem& problem,
                                     std::shared_ptr<const PreparedModel> model, std::size_t wanted,
                                     std::span<const std::size_t> landmarks);

}  // namespace talweg::start
