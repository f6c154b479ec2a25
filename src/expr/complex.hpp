// Complex arithmetic on pairs of real nodes, for formulas and for traced functions. The graph holds
// only real numbers, so derivatives and programs need no rules of their own.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

/// A real value has no imaginary part. As in NumPy, that differs from a part of zero: the root of
/// -1 is NaN, and that of -1 + 0j is 1j.
struct ComplexNode {
  NodeId real = Graph::zero;
  std::optional<NodeId> imag;

  [[nodiscard]] NodeId imag_or_zero() const { return imag.value_or(Graph::zero); }
};

/// The same values, with no imaginary parts.
[[nodiscard]] std::vector<ComplexNode> as_complex(std::span<const NodeId> values);

/// `Graph::make`, for operands of which any may be complex. Roots, powers and logarithms take their
/// principal values. Refuses an operation that has no rule for complex operands. `call_function`
/// (functions.hpp) has these by name, and `wofz` too.
[[nodiscard]] ComplexNode make_complex(Graph& graph, Op op, const ComplexNode& a,
                                       const ComplexNode& b = {}, const ComplexNode& c = {});

/// The angle from the positive real axis, from -π to π.
[[nodiscard]] NodeId argument_of(Graph& graph, const ComplexNode& z);
[[nodiscard]] ComplexNode conjugate_of(Graph& graph, const ComplexNode& z);

}  // namespace talweg
