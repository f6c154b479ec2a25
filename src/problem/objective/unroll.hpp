// Writing short arrays out row by row, which is quicker for a few variables and shows each of them
// to the analysis.
#pragma once

#include "problem/objective/tape.hpp"

namespace talweg {

/// Above this many variables, passing over windows is quicker than writing them out.
inline constexpr std::size_t most_unrolled_variables = 32;

/// The same values, with sums over windows as sums of terms, and each root that has rows as one
/// root for each. If that takes more than `most_rows` in all, the roots come back as they were.
[[nodiscard]] std::vector<NodeId> unrolled(Tape& tape, std::span<const NodeId> roots,
                                           std::size_t most_rows);
/// The same, if the problem is small enough to gain by it.
[[nodiscard]] std::vector<NodeId> unrolled_if_small(Tape& tape, std::span<const NodeId> roots);

}  // namespace talweg
