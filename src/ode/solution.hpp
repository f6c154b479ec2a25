// The solution of a system of ordinary differential equations, as nodes of a graph.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "expr/graph.hpp"

namespace talweg::ode {

/// Near the limit that rounding sets, for when nothing says how precise a solution need be.
inline constexpr double fine_tolerance = 1e-11;

/// An initial value problem, written in the caller's graph.
struct Equations {
  /// Leaves that stand for the time and the states. Only the slopes may read them.
  NodeId time = Graph::zero;
  std::vector<NodeId> states;
  std::vector<NodeId> slopes;
  /// These are uniform, as is all else that the slopes read but the tables of `interp`.
  std::vector<NodeId> initial;
  NodeId initial_time = Graph::zero;
  NodeId tolerance = Graph::zero;
  /// For one solution; 0 leaves that to the tolerance.
  std::size_t most_steps = 0;
};

/// The values of the column of that index, if it is a table that `interp` may read.
using TableLookup = std::function<std::span<const double>(std::size_t column)>;

/// A node for each state, with a row for each of `times`, which may be in any order. They have
/// exact derivatives by the times, and by the graph's parameters below `varying`. One integration
/// serves all the nodes and all their first derivatives.
[[nodiscard]] std::vector<NodeId> solution(Graph& graph, const Equations& equations, NodeId times,
                                           std::size_t varying, const TableLookup& tables = {});

}  // namespace talweg::ode
