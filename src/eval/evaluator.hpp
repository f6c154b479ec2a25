// A program bound to its data, ready to run at any point. Long passes are cut into chunks by their
// size alone and the chunks combined in order, so the bits do not depend on the number of threads.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "eval/machine.hpp"

namespace talweg {

/// Where a run puts each of the program's Outputs.
struct Destinations {
  std::span<double> values;
  std::span<double* const> columns;
  /// Added to, not overwritten.
  double* scatter = nullptr;
  /// The packed triangle of the folded columns.
  std::span<double> folded;
  Fold fold = Fold::gram;
  /// See Executor::run. For a second try, when a value is finite and its derivatives are NaN.
  bool zero_wins = false;
};

/// Used by one thread at a time. The program and the columns must outlive it.
class Evaluator {
 public:
  /// `rows` is the length of the columns whose extent is `data_rows`.
  explicit Evaluator(const Program& program, std::span<const double* const> columns = {},
                     std::size_t rows = 0, int threads = 1);

  /// Points it at other data, such as the next minibatch.
  void bind(std::span<const double* const> columns, std::size_t rows);

  void run(std::span<const double> parameters, const Destinations& to);

  /// The program's values at many points. Point k's parameters start at `points[k·size]`, and its
  /// values at `values[k·count]`. A program with no rows takes a point in each SIMD lane.
  void run_many(std::span<const double> points, std::size_t size, std::span<double> values);

 private:
  [[nodiscard]] std::size_t length_of(Extent extent) const {
    return extent == data_rows ? rows_ : extent;
  }
  void run_crossing(const Crossing& crossing, const Arrays& arrays);
  void run_pass(const Pass& pass, const Arrays& arrays, const Destinations& to);
  void run_chunk(const Machine& machine, const Pass& pass, const Arrays& arrays,
                 const Destinations& to, std::size_t first_row, std::size_t end_row,
                 double* triangle) const;
  void run_in_chunks(const Pass& pass, const Arrays& arrays, const Destinations& to,
                     std::size_t chunks);
  void apply_fold_factors(const Destinations& to);

  const Program& program_;
  std::span<const double* const> columns_;
  std::size_t rows_ = 0;
  int threads_;
  Machine machine_;
  std::vector<Machine> workers_;
  std::vector<std::vector<double>> kept_;
  std::vector<double*> kept_starts_;
  std::vector<double> partial_results_;
};

/// Compiles and runs once: the value of a node at each row.
[[nodiscard]] std::vector<double> evaluate_rows(Graph& graph, NodeId root,
                                                std::span<const double> parameters,
                                                std::span<const double* const> columns,
                                                std::size_t rows);

/// Compiles and runs once: the values of uniform nodes.
[[nodiscard]] std::vector<double> evaluate_values(Graph& graph, std::span<const NodeId> roots,
                                                  std::span<const double> parameters,
                                                  std::span<const double* const> columns = {},
                                                  std::size_t rows = 0);

}  // namespace talweg
