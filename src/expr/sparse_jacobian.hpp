// The entries of a Jacobian that can be other than zero, graph to graph. Each pattern of arithmetic
// is differentiated once, for all of its rows, and where its entries lie follows from the indices
// of the gathers and scatters around it. Applied to a gradient, this gives the Hessian.
#pragma once

#include <optional>

#include "expr/arrays.hpp"
#include "linalg/pattern.hpp"

namespace talweg {

/// Where each row of an array goes: first + i·stride, or else first + map[i].
struct Places {
  std::int32_t first = 0;
  std::int32_t stride = 0;
  SharedMap map;

  [[nodiscard]] std::int32_t operator[](std::size_t i) const {
    if (!map) return first + static_cast<std::int32_t>(i) * stride;
    return map->rows()[i] == no_row ? no_row : first + map->rows()[i];
  }
  bool operator==(const Places&) const = default;
};

/// The variables that a parameter, a window or a gather of a window shows.
[[nodiscard]] Places variables_of(const Graph& graph, NodeId leaf);

/// Some functions, and their rows in the Jacobian.
struct PlacedRun {
  Run run;
  Places rows;
};

/// Some entries of the Jacobian. Those in one place add up, and those at `no_row` are to be
/// ignored.
struct Slopes {
  Run run;
  Places rows;
  Places columns;
};

/// By the first `variables` parameters. Gives nothing if the indices would take more than `budget`
/// steps to work out, as where the Jacobian is large and full.
[[nodiscard]] std::optional<std::vector<Slopes>> sparse_jacobian(
    Graph& graph, std::span<const PlacedRun> functions, std::size_t variables, std::size_t budget);

/// Numbers the entries of each of the Slopes in turn. With `lower`, those above the diagonal are
/// left out.
[[nodiscard]] linalg::Pattern pattern_of(std::span<const Slopes> slopes, bool lower = false);

}  // namespace talweg
