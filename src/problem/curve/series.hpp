// Measured curves, which are columns with a length of their own.
#pragma once

#include "problem/curve/whole_series.hpp"

namespace talweg {

/// The right side of a model, with the names of the measured curves replaced by tables.
[[nodiscard]] NodeId bind_measured(NodeId root, std::span<const Measured> curves,
                                   PreparedModel& prepared);

}  // namespace talweg
