// What the table of operations says about each one: its names, its value and its derivatives.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "kernel/special.hpp"
#include "talweg/expression.hpp"

namespace talweg {

struct Operation {
  std::string_view name;
  int arity;
  /// The operator's spelling; empty for a function.
  std::string_view symbol;
};

inline constexpr std::size_t elementwise_count = static_cast<std::size_t>(Op::sum);

[[nodiscard]] const Operation& describe(Op op);

constexpr bool is_elementwise(Op op) { return op < Op::sum; }
constexpr bool is_leaf(Op op) { return op >= Op::constant; }
constexpr bool crosses_rows(Op op) { return !is_elementwise(op) && !is_leaf(op); }
/// Whether its partial derivatives are conditions that pick an operand.
constexpr bool selects(Op op) { return op == Op::where || op == Op::min || op == Op::max; }

/// The value of an elementwise operation. With a constant `op`, only its own case is compiled in.
template <class N>
[[gnu::always_inline]] inline N value_of(Op op, N a, N b, N c) {
  switch (op) {
#define TALWEG_CASE(name, arity, symbol, value, ...) \
  case Op::name:                                     \
    return value;
    TALWEG_OPERATIONS(TALWEG_CASE)  // NOLINT(bugprone-branch-clone, misc-redundant-expression)
#undef TALWEG_CASE
    default:
      return a;
  }
}

/// The derivatives of an elementwise node by each of its operands.
[[nodiscard]] std::array<NodeId, 3> partials(Graph& graph, NodeId node);

}  // namespace talweg
