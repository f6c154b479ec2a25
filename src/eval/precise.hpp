// Evaluating a graph as written, a row at a time, in extended precision. It is slow, and serves to
// refine ill-conditioned answers.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

class PreciseEvaluator {
 public:
  /// The roots must be row by row (see expr/analysis.hpp).
  PreciseEvaluator(const Graph& graph, std::span<const NodeId> roots,
                   std::span<const double> parameters);

  void move_to_row(std::span<const double* const> columns, std::size_t row);
  [[nodiscard]] long double operator[](NodeId id) const { return values_[id]; }

 private:
  void compute(NodeId id);

  const Graph& graph_;
  std::vector<NodeId> per_row_;
  std::vector<long double> values_;
};

}  // namespace talweg
