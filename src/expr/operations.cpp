// What the table of operations says about each one: its names, its value and its derivatives.
#include "expr/operations.hpp"

#include "expr/graph.hpp"

namespace talweg {
namespace {

#define TALWEG_ROW(name, arity, symbol, value, ...) Operation{#name, arity, symbol, #value},
constexpr std::array operation_table = {TALWEG_OPERATIONS(TALWEG_ROW) Operation{"sum", 1},
                                        Operation{"cumsum", 1},
                                        Operation{"convolve", 2},
                                        Operation{"interp", 3},
                                        Operation{"interp_slope", 3},
                                        Operation{"constant", 0},
                                        Operation{"symbol", 0},
                                        Operation{"parameter", 0},
                                        Operation{"row_count", 0},
                                        Operation{"column", 0},
                                        Operation{"window", 0}};
#undef TALWEG_ROW
static_assert(operation_table.size() == static_cast<std::size_t>(Op::window) + 1);

std::array<Expr, 3> partial_formulas(Op op, const Expr& a, const Expr& b, const Expr& v) {
  using namespace traced;
  switch (op) {
#define TALWEG_CASE(name, arity, symbol, value, ...) \
  case Op::name:                                     \
    return {__VA_ARGS__};
    TALWEG_OPERATIONS(TALWEG_CASE)  // NOLINT(bugprone-branch-clone)
#undef TALWEG_CASE
    default:
      return {};
  }
}

}  // namespace

const Operation& describe(Op op) { return operation_table[static_cast<std::size_t>(op)]; }

std::array<NodeId, 3> partials(Graph& graph, NodeId node) {
  const Node of = graph[node];
  const auto [a, b, c] =
      partial_formulas(of.op, {graph, of.in[0]}, {graph, of.in[1]}, {graph, node});
  return {a.node_in(graph), b.node_in(graph), c.node_in(graph)};
}

}  // namespace talweg
