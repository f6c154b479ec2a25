// A fit's rows under least squares.
#include "fit/search/plain_twin.hpp"

#include <algorithm>
#include <cmath>

#include "problem/curve/curve_values.hpp"

namespace talweg {

PlainTwin::PlainTwin(const FitProblem& original)
    : problem(view_of(original)), own_weights_(original.rows.count), weights_(original.rows.count) {
  for (std::size_t row = 0; row < weights_.size(); ++row)
    own_weights_[row] = std::pow(precision_at(original, row), 2);
  problem.prepared = original.prepared->plain;
  std::vector<const double*>& columns = problem.rows.columns;
  columns.resize(std::max(columns.size(), problem.prepared->weights_column() + 1));
  columns[problem.prepared->weights_column()] = weights_.data();
  reweigh([](std::size_t) { return 1; });
}

Found find_plain_minimum(const FitProblem& plain, const FitOptions& options) {
  return find_minimum(plain, {.global = options.global,
                              .method = options.method,
                              .max_iterations = options.max_iterations,
                              .seed = options.seed,
                              .threads = options.threads});
}

}  // namespace talweg
