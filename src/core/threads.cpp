// Work shared between threads, on oneTBB.
#include "core/threads.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "core/budget.hpp"
#include "core/fail.hpp"

namespace talweg {
namespace {

// A child of fork inherits oneTBB's locks but not its threads, and can hang. So the pool is ended
// before each fork; if another thread is still using it, the child works without one.
std::atomic<bool> pool_ended = true;
std::atomic<bool> pool_usable = true;

void end_pool() {
  tbb::task_scheduler_handle handle{tbb::attach{}};
  pool_ended = tbb::finalize(handle, std::nothrow);
}

void guard_against_fork() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(end_pool, nullptr, [] { pool_usable = pool_usable && pool_ended; });
  });
}

}  // namespace

std::size_t worker_count(int threads) {
  if (threads < 0) fail("the number of threads must not be negative, but is {}", threads);
  if (threads == 1 || !pool_usable) return 1;
  static const int cores = tbb::info::default_concurrency();
  return threads == 0 ? cores : std::min(threads, cores);
}

void parallel_for(std::size_t count, int threads,
                  const std::function<void(std::size_t, std::size_t)>& task) {
  const std::size_t workers = count > 1 ? std::min(count, worker_count(threads)) : 1;
  if (workers == 1) {
    for (std::size_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  guard_against_fork();
  std::atomic<std::size_t> next = 0;
  Budget* const budget = Budget::current();
  tbb::parallel_for(std::size_t{0}, workers, [&](std::size_t worker) {
    const Budget::Scope scope(budget);
    try {
      for (std::size_t index = next++; index < count; index = next++) task(index, worker);
    } catch (...) {
      next = count;
      throw;
    }
  });
}

}  // namespace talweg
