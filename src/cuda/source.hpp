// A task's program, written out as the CUDA source of a kernel that runs whole fits.
#pragma once

#include <string>

#include "eval/block_solver.hpp"

namespace talweg::cuda {

inline constexpr const char* kernel_name = "talweg_run";

/// How many threads share a fit: one for a short curve, up to a warp for a long one.
[[nodiscard]] int team_size(std::size_t points);

/// Of the block, it depends on the precision, the types of the columns and the team size. It holds
/// no data and none of the user's text.
[[nodiscard]] std::string kernel_source(const BlockTask& task, const FitBlock& block);

/// Of the kernel that runs Launch::keep, with a thread for each fit.
[[nodiscard]] std::string keeping_source();

}  // namespace talweg::cuda
