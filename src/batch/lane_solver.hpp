// Solving a block of fits on the CPU, one in each SIMD lane.
#pragma once

#include <memory>

#include "eval/block_solver.hpp"

namespace talweg::batch {

/// The task must outlive the solver.
[[nodiscard]] std::unique_ptr<BlockSolver> make_lane_solver(const BlockTask& task);

}  // namespace talweg::batch
