// Which parameters can take up a constant factor of a part of a formula.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>

#include "expr/graph.hpp"

namespace talweg {

/// Powers w, by parameter, such that `root` keeps its value when `factor` is multiplied by any
/// c > 0 and each parameter by c^w; or nothing, if there are none. In a*f/(1 + b*f) they are -1 for
/// both. Only the parameters in `scalable` may have one, and those listed first are preferred.
[[nodiscard]] std::optional<std::map<std::size_t, double>> compensating_powers(
    const Graph& graph, NodeId root, NodeId factor, std::span<const std::size_t> scalable);

}  // namespace talweg
