// The last part of the verdict: recognising a best point that lies at infinity, as when a curve
// that levels off is fitted to a straight line. A descent ends there only because rounding hides
// the slope.
#pragma once

#include <span>
#include <vector>

#include "solve/squares/block_model.hpp"

namespace talweg::squares {

/// The parameters that are so ill determined as to be worth the test, in a solution of any status.
/// Most have none. `response` is the size of one.
[[nodiscard]] std::vector<std::size_t> runaway_suspects(const Problem& problem,
                                                        const Layout& layout, double response,
                                                        const Solution& solution);

/// Keeps the suspects that have gone many decades beyond any value that the data can tell from
/// infinity.
void confirm_runaways(const Problem& problem, std::span<const double> point,
                      std::vector<std::size_t>& suspects);

}  // namespace talweg::squares
