// Reverse-mode derivatives, graph to graph: the whole gradient of one value for a small multiple of
// the work of the value itself.
#pragma once

#include <cstddef>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

/// The derivative of the root by a leaf: a parameter, or row by row a window or a gather of one. An
/// entry of the parameter vector that several leaves show has the sum of their derivatives.
struct Adjoint {
  NodeId leaf;
  NodeId derivative;
};

/// Differentiates a uniform root by the leaves within the first `count` parameters, leaving out
/// those that it does not depend on. A NaN in an arm that `where`, `min` or `max` passes over stays
/// there.
[[nodiscard]] std::vector<Adjoint> adjoints(Graph& graph, NodeId root, std::size_t count);

}  // namespace talweg
