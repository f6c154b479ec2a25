// A curve fitted by sgd, momentum, nesterov or adam, through the minimizers' driver.
#pragma once

#include <cstddef>
#include <optional>

#include "fit/search/local.hpp"
#include "talweg/method.hpp"

namespace talweg {

struct MinibatchFit {
  Method method = Method::sgd;
  /// The textbook's learning rate on the fit's objective, a sum over all the rows. By default it is
  /// chosen.
  std::optional<double> step;
  std::optional<std::size_t> batch_size;
  std::optional<std::size_t> epochs;
  double momentum = 0.9;
};

/// In place of `find_minimum`. An iteration is an epoch. A start that is missing is found as for
/// any fit, but no other is tried.
[[nodiscard]] Found find_by_minibatches(const FitProblem& problem, const FitOptions& options,
                                        const MinibatchFit& batches);

}  // namespace talweg
