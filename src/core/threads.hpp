// Work shared between threads. Callers split work by its size alone and combine the pieces in
// order, so that a result has the same bits for any number of threads.
#pragma once

#include <cstddef>
#include <functional>

namespace talweg {

/// How many workers `threads` stands for: 0 means one for each core, and there are never more.
[[nodiscard]] std::size_t worker_count(int threads);

/// Calls `task(index, worker)` for each index below `count`. `worker` is below
/// `worker_count(threads)`, and no two tasks with the same worker run at once. With one worker or
/// one task, everything runs on the calling thread.
void parallel_for(std::size_t count, int threads,
                  const std::function<void(std::size_t, std::size_t)>& task);

}  // namespace talweg
