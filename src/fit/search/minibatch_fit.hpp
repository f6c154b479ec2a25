// A curve fitted by sgd, momentum, nesterov or adam, through the minimizers' driver.
#pragma once

#include "fit/search/local.hpp"

namespace talweg {

/// A given step is the learning rate on the whole objective. An iteration is an epoch. A start that
/// is missing is found as for any fit, but no other is tried.
[[nodiscard]] Found find_by_minibatches(const FitProblem& problem, const FitOptions& options);

}  // namespace talweg
