// Keeping points at x = 0, such as the controls of a dilution series, on a logarithmic axis: they
// stand to the left of a break, over a tick of their own.
#pragma once

#include <optional>
#include <span>

#include "talweg/figure.hpp"

namespace talweg::picture {

/// As values on the axis.
struct ZeroBreak {
  double zero;
  double divider;
};

/// Moves what lies at x = 0 in a panel and those attached to it, if their axis needs a break. Lines
/// and bands get a short level piece there.
[[nodiscard]] std::optional<ZeroBreak> move_zeros(std::span<Panel> place);

/// Gives a panel whose limits are set its ticks and its divider. Its axis is `length` points long.
void mark_break(ZeroBreak at, double length, Panel& panel);

}  // namespace talweg::picture
