// One fit to several groups that have some parameters in common.
#pragma once

#include "problem/curve/split.hpp"

namespace talweg {

/// The result's `groups` are in the order given, and not yet named.
[[nodiscard]] FitResult fit_shared(const Model& model, std::span<const Group> groups,
                                   const FitOptions& options);

}  // namespace talweg
