// Formulas as text, parsed into a graph. Every name becomes a Symbol, to be bound later.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "expr/complex.hpp"
#include "expr/lexer.hpp"

namespace talweg {

inline constexpr std::size_t longest_formula = 1'000'000;
inline constexpr int deepest_nesting = 200;

/// `left ~ right`, `left = right`, or only `right`.
struct Sides {
  std::optional<NodeId> left;
  NodeId right = Graph::zero;
};

[[nodiscard]] Sides parse_sides(Graph& graph, std::string_view formula);

/// A real expression. Where `names` are given, they stand for `values`, and `pi` is the constant.
[[nodiscard]] NodeId parse_expression(Graph& graph, std::string_view formula,
                                      std::span<const std::string> names = {},
                                      std::span<const NodeId> values = {});

/// The same where any value may be complex.
[[nodiscard]] ComplexNode parse_complex(Graph& graph, std::string_view formula,
                                        std::span<const std::string> names,
                                        std::span<const ComplexNode> values);

/// The value of a name, unless it is to be a Symbol.
using NameLookup = std::function<std::optional<ComplexNode>(const Token& name)>;

/// The expression that the lexer's tokens make up.
[[nodiscard]] ComplexNode parse_value(Graph& graph, Lexer lexer, const NameLookup& lookup);

/// Refuses a formula that is empty or too long.
[[nodiscard]] Lexer lexer_for(std::string_view formula);

/// Refuses a complex value.
[[nodiscard]] NodeId real_value(const ComplexNode& value);

}  // namespace talweg
