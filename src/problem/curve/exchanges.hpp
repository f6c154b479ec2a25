// Pairs of parameters that can trade places and leave a model's curve as it was.
#pragma once

#include <span>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

struct PreparedModel;

/// Either two rates, whose exchange the other parameters may be able to make up for; or the two
/// levels of a sigmoid, whose exchange is made up for exactly by negating its argument.
struct Exchange {
  /// Uniform nodes, and for each a free slot that sets it and not the other.
  NodeId first = Graph::zero;
  NodeId second = Graph::zero;
  std::size_t first_slot = 0;
  std::size_t second_slot = 0;
  /// Of rates: whether the one that is written first is the slower when it is the greater.
  bool are_divisors = false;
  /// Of levels: the slots to negate, with the slope first.
  std::vector<std::size_t> negated;
};

/// For a graph under least squares, once it has been differentiated. Like terms, each with a height
/// of its own, are not among them.
[[nodiscard]] std::vector<Exchange> find_exchanges(const PreparedModel& model);

/// The value of a uniform node.
[[nodiscard]] double value_at(const Graph& graph, NodeId node, std::span<const double> slots);

}  // namespace talweg
