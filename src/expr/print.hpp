// Graphs as text that the parser reads back to the same value.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "expr/graph.hpp"

namespace talweg {

struct PrintOptions {
  /// Names by index. A parameter or column without one prints as p0, column0, ...
  std::span<const std::string> parameters;
  std::span<const std::string> columns;
  /// Shared nodes are written out in full, so the text can be vast. Past this length it ends in
  /// "...".
  std::size_t longest = 100'000;
};

[[nodiscard]] std::string to_formula(const Graph& graph, NodeId root,
                                     const PrintOptions& options = {});

}  // namespace talweg
