// Solving a block of fits on a GPU. Its columns and starts may lie in the card's own memory.
#pragma once

#include <memory>
#include <vector>

#include "eval/block_solver.hpp"

namespace talweg::cuda {

class CardMaps;

/// The numbers themselves or, if they lie on a card, a copy in `room`.
[[nodiscard]] Numbers on_host(Numbers numbers, std::vector<double>& room);

/// The task must outlive the solver, and so must the maps, if any block is to be `kept`.
[[nodiscard]] std::unique_ptr<BlockSolver> make_gpu_solver(const BlockTask& task, int card,
                                                           const CardMaps* maps);

}  // namespace talweg::cuda
