// Solving a block of fits on a GPU. Its columns may lie in the card's own memory.
#pragma once

#include <memory>
#include <vector>

#include "eval/block_solver.hpp"

namespace talweg::cuda {

/// The ordinal of the card that holds these numbers, or else 0. Refuses if there is no GPU.
[[nodiscard]] int card_for(const Numbers& numbers);

/// The numbers themselves or, if they lie on a card, a copy in `room`.
[[nodiscard]] Numbers on_host(Numbers numbers, std::vector<double>& room);

/// The task must outlive the solver.
[[nodiscard]] std::unique_ptr<BlockSolver> make_gpu_solver(const BlockTask& task, int card);

}  // namespace talweg::cuda
