// Formulas as text, parsed into a graph. Every name becomes a Symbol, to be bound later.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "expr/graph.hpp"

namespace talweg {

inline constexpr std::size_t longest_formula = 1'000'000;
inline constexpr int deepest_nesting = 200;

/// `left ~ right`, `left = right`, or only `right`.
struct Sides {
  std::optional<NodeId> left;
  NodeId right = Graph::zero;
};

[[nodiscard]] Sides parse_sides(Graph& graph, std::string_view formula);

/// An expression. Where `names` are given, they stand for `values`, and `pi` is the constant.
[[nodiscard]] NodeId parse_expression(Graph& graph, std::string_view formula,
                                      std::span<const std::string> names = {},
                                      std::span<const NodeId> values = {});

}  // namespace talweg
