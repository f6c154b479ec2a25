// Looking for negative curvature at a stationary point.
#pragma once

#include "solve/squares/verdict.hpp"

namespace talweg::squares {

/// Whether the cost curves downward in some direction. If so, `site.probed` is a lower point.
[[nodiscard]] bool finds_way_down(Site& site, const Verdict& verdict);

}  // namespace talweg::squares
