// The graph of an objective and its constraints, with the columns that it reads.
#pragma once

#include <span>
#include <vector>

#include "expr/graph.hpp"
#include "talweg/function.hpp"

namespace talweg {

/// Parameters from `variables` on are not the solver's: they are widths of kinks, and the like.
struct Tape {
  Graph graph;
  std::size_t variables = 0;
  std::vector<const double*> columns;
  /// The length of the columns whose extent is `data_rows`.
  std::size_t rows = 0;
  /// Copies of the arrays that traced code asked for, which may have been temporaries.
  std::vector<std::vector<double>> captured;

  [[nodiscard]] std::size_t length(Extent extent) const {
    return extent == data_rows ? rows : graph.length(extent);
  }
};

/// Calls the code with the tape's variables, and returns the nodes of its results.
[[nodiscard]] std::vector<NodeId> record(Tape& tape, const Traced& code);

/// Code that repeats what was traced into another graph, whose parameters and windows stand for the
/// variables and whose column k is `columns[k]`. The columns are copied when it is recorded.
[[nodiscard]] Traced replay(Graph graph, std::vector<NodeId> roots,
                            std::vector<std::span<const double>> columns);

}  // namespace talweg
