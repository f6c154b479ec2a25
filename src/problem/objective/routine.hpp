// A compiled program that fills an array, such as a gradient, a Hessian or the entries of a
// Jacobian.
#pragma once

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "eval/evaluator.hpp"
#include "expr/sparse_jacobian.hpp"
#include "linalg/jacobian.hpp"
#include "problem/objective/tape.hpp"

namespace talweg {

/// Whether a Jacobian with so many nonzero entries is better stored whole.
[[nodiscard]] inline bool dense_suits(std::size_t nonzero, std::size_t rows, std::size_t columns) {
  return 4 * nonzero >= rows * columns;
}

/// Which node goes where. The first of `outputs.values` may be plain results, with no place.
struct ArrayPlan {
  Outputs outputs;
  std::vector<std::size_t> value_places;

  /// A uniform node is added to its place.
  void add(std::size_t place, NodeId node) {
    if (node == Graph::zero) return;
    value_places.push_back(place);
    outputs.values.push_back(node);
  }
  /// Each value is added to its place.
  void add(const Graph& graph, Run run, const Places& places);
  /// For the values of a Jacobian of that form and size.
  void add_dense(const Graph& graph, std::span<const Slopes> slopes, const linalg::Jacobian& shape);
  /// The same, and gives `shape` its entries' places. `lower` leaves out those above the diagonal.
  void add_sparse(const Graph& graph, std::span<const Slopes> slopes, bool lower,
                  linalg::Jacobian& shape);
};

/// For one thread at a time. It follows changes of the tape's columns, and must not outlive it.
class Routine {
 public:
  Routine(Tape& tape, ArrayPlan plan, int threads)
      : tape_(tape),
        plan_(std::move(plan)),
        program_(compile(tape.graph, plan_.outputs)),
        evaluator_(program_, tape.columns, tape.rows, threads),
        bound_(tape.columns.data(), tape.rows),
        found_(plan_.outputs.values.size()),
        in_order_(plan_.outputs.scatters.empty() &&
                  std::ranges::equal(plan_.value_places,
                                     std::views::iota(std::size_t{0}, plan_.value_places.size()))) {
  }
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;

  /// Fills the plain results and the array.
  void run(linalg::In parameters, linalg::Out results, linalg::Out array, bool zero_wins = false) {
    const Binding wanted(tape_.columns.data(), tape_.rows);
    if (std::exchange(bound_, wanted) != wanted) evaluator_.bind(tape_.columns, tape_.rows);
    // Adding to zeros that memset has just written stalls the processor for longer than a small
    // program runs.
    const bool assigns = in_order_ && array.size() == plan_.value_places.size();
    if (!assigns) std::ranges::fill(array, 0);
    evaluator_.run(parameters, {.values = found_, .scatter = array.data(), .zero_wins = zero_wins});
    for (std::size_t k = 0; k < results.size(); ++k) results[k] = found_[k];
    for (std::size_t k = 0; k < plan_.value_places.size(); ++k) {
      double& entry = array[plan_.value_places[k]];
      entry = found_[results.size() + k] + (assigns ? 0 : entry);
    }
  }

  /// For an array of derivatives: where the results are finite, a NaN may be only 0·∞, and gets a
  /// second try.
  void differentiate(linalg::In parameters, linalg::Out results, linalg::Out array) {
    run(parameters, results, array);
    if (std::isnan(linalg::dot(array, array)) && linalg::all_finite(results))
      run(parameters, results, array, true);
  }

  [[nodiscard]] const Program& program() const { return program_; }

 private:
  using Binding = std::pair<const double* const*, std::size_t>;

  const Tape& tape_;
  ArrayPlan plan_;
  Program program_;
  Evaluator evaluator_;
  Binding bound_;
  std::vector<double> found_;
  bool in_order_;  // Whether value k alone goes to place k.
};

}  // namespace talweg
