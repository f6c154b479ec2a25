// Recognising a likelihood whose formula shows its own scale.
#pragma once

#include <optional>

#include "expr/graph.hpp"

namespace talweg {

/// The errordef of `sign` times the root, if that is a multiple of -ln L for normal residuals with
/// a fitted width: the sum over `rows` of a ln(s) + b (y - model)^2 / s^q, plus a constant. The
/// density is normalized only with a = q / 2, so any other a is a factor on the whole.
[[nodiscard]] std::optional<double> normal_errordef(const Graph& graph, NodeId root, double sign,
                                                    std::size_t rows);

}  // namespace talweg
