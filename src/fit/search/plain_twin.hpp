// A fit's rows under least squares, where linear parameters can be projected out and starts found.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "fit/search/strategy.hpp"
#include "start/canonical.hpp"

namespace talweg {

/// Gives each row of a twin the weight that it has in the original, times `factor(row)`.
template <class Factor>
void reweigh(FitProblem& twin, const FitProblem& original, Factor factor) {
  std::vector<double>& weights = twin.rows.storage.front();
  for (std::size_t row = 0; row < weights.size(); ++row)
    weights[row] = std::pow(precision_at(original, row), 2) * factor(row);
  measure_response(twin);
}

/// The original must outlive it, and have noise that is not plain.
template <class Factor>
[[nodiscard]] FitProblem plain_twin(const FitProblem& original, Factor factor) {
  FitProblem twin = view_of(original);
  twin.prepared = original.prepared->plain;
  std::vector<const double*>& columns = twin.rows.columns;
  const std::size_t weights = twin.prepared->weights_column();
  columns.resize(std::max(columns.size(), weights + 1));
  columns[weights] = twin.rows.storage.emplace_back(original.rows.count).data();
  reweigh(twin, original, factor);
  return twin;
}

[[nodiscard]] inline FitProblem plain_twin(const FitProblem& original) {
  return plain_twin(original, [](std::size_t) { return 1; });
}

/// The equal point with the signs, phases and order of the problem's starts, or else the usual
/// ones.
[[nodiscard]] inline std::vector<double> canonical(const FitProblem& problem,
                                                   std::span<const double> point) {
  const FitProblem plain = problem.noise().is_plain() ? view_of(problem) : plain_twin(problem);
  return start::canonical_point(plain, point, std::vector<char>(point.size(), 1));
}

/// `find_minimum` under least squares, as a step on the way to another loss.
[[nodiscard]] inline Found find_plain_minimum(const FitProblem& twin, FitOptions options) {
  options.tolerance.reset();
  return find_minimum(twin, options);
}

}  // namespace talweg
