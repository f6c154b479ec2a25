// Residuals that are a graph, with their exact Jacobian. Windows on the variables make it sparse.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/objective/routine.hpp"
#include "solve/sparse/system.hpp"

namespace talweg {

/// `count` residuals: a node's rows, or copies of a uniform node.
struct ResidualRun {
  NodeId node;
  std::size_t count;

  bool operator==(const ResidualRun&) const = default;
};

/// For one solve at a time.
class GraphSystem {
 public:
  /// Whether no sum or running sum crosses the rows of a window, which would fill the Jacobian.
  [[nodiscard]] static bool accepts(const Graph& graph, std::span<const ResidualRun> runs);

  GraphSystem(Graph graph, std::span<const ResidualRun> runs, std::size_t variables);

  /// This and the columns' values must outlive the system.
  [[nodiscard]] sparse::System bind(std::vector<const double*> columns);

 private:
  Tape tape_;
  std::optional<Routine> residuals_;
  std::optional<Routine> derivatives_;
  /// All but the values.
  linalg::Jacobian pattern_;
};

}  // namespace talweg
