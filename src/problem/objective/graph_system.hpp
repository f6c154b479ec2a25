// Residuals that are a graph, with their exact Jacobian.
#pragma once

#include <span>
#include <vector>

#include "problem/objective/compiled.hpp"
#include "solve/sparse/system.hpp"

namespace talweg {

/// For one solve at a time.
class GraphSystem {
 public:
  GraphSystem(Graph graph, std::span<const Run> runs, std::size_t variables);

  /// This and the columns' values must outlive the system.
  [[nodiscard]] sparse::System bind(std::vector<const double*> columns);

 private:
  Tape tape_;
  CompiledFunctions functions_;
};

}  // namespace talweg
