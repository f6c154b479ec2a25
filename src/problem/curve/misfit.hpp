// The weighted residuals of a fit, row by row.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "eval/evaluator.hpp"
#include "problem/curve/problem.hpp"

namespace talweg::start {

/// Writes the values of a model that is a callback.
void call_model(const FitProblem& problem, std::span<const double> slots, std::span<double> values);

/// For one thread. A model is compiled for this once, however many fits use it.
class Misfit {
 public:
  /// The problem must outlive it.
  explicit Misfit(const FitProblem& problem);

  /// Whether some rows can be evaluated without the rest.
  [[nodiscard]] bool row_by_row() const;
  /// Writes model - data, weighted as in the fit, for the rows from `first` on.
  void write(std::span<const double> point, std::size_t first, std::span<double> residuals);

  struct Compiled;

 private:
  const FitProblem& problem_;
  std::shared_ptr<const Compiled> compiled_;
  std::optional<Evaluator> evaluator_;
  std::vector<double> slots_;
  std::vector<const double*> columns_;
};

}  // namespace talweg::start
