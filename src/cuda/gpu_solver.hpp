// Solving a block of fits on the GPU.
#pragma once

#include <memory>

#include "eval/block_solver.hpp"

namespace talweg::cuda {

/// Refuses if there is no GPU. The task must outlive the solver.
[[nodiscard]] std::unique_ptr<BlockSolver> make_gpu_solver(const BlockTask& task, bool float32);

}  // namespace talweg::cuda
