// Residuals that are a graph, with their exact Jacobian. Windows on the variables make it sparse.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "eval/program.hpp"
#include "solve/sparse/system.hpp"

namespace talweg {

/// `count` residuals: a node's rows, or copies of a uniform node.
struct ResidualRun {
  NodeId node;
  std::size_t count;

  bool operator==(const ResidualRun&) const = default;
};

/// Immutable, and holds no data.
class GraphSystem {
 public:
  /// Whether no sum or running sum crosses the rows of a window, which would fill the Jacobian.
  [[nodiscard]] static bool accepts(const Graph& graph, std::span<const ResidualRun> runs);

  GraphSystem(Graph graph, std::span<const ResidualRun> runs, std::size_t variables);

  /// This and the columns must outlive the system.
  [[nodiscard]] sparse::System bind(std::span<const double* const> columns) const;

 private:
  /// Output `k` of a program's values, or of its columns, goes to `places[k]`.
  struct Routine {
    Program program;
    std::vector<std::size_t> value_places;
    std::vector<std::size_t> column_places;
  };
  struct Plan;
  class Runner;

  Routine residuals_;
  Routine derivatives_;
  /// All but the values.
  linalg::Jacobian pattern_;
  std::size_t entries_ = 0;
};

}  // namespace talweg
