// Evaluators for opaque code. Derivatives that the code does not supply come from differences.
#pragma once

#include <memory>

#include "solve/task/box.hpp"
#include "solve/task/evaluator.hpp"
#include "talweg/function.hpp"

namespace talweg::descent {

/// Of `sign` times the function. `start` hints at the variables' units.
[[nodiscard]] std::unique_ptr<Evaluator> make_evaluator(Callbacks code, double sign, const Box& box,
                                                        In start);
[[nodiscard]] std::unique_ptr<VectorEvaluator> make_evaluator(VectorCallbacks code, const Box& box,
                                                              In start);

/// One function, as a vector of one.
[[nodiscard]] VectorCallbacks as_vector(const Callbacks& code);

/// The functions of several evaluators, one after another.
[[nodiscard]] std::shared_ptr<VectorEvaluator> stack(
    std::vector<std::shared_ptr<VectorEvaluator>> parts);

}  // namespace talweg::descent
