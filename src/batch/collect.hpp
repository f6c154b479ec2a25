// Lists of a batch's fits, made on all threads. A GPU fits a curve in a few nanoseconds, so even
// one thread's walk over all the fits would take a good part of the time.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <numeric>
#include <vector>

#include "core/threads.hpp"

namespace talweg::batch {

/// In pages of the usual size, the faults cost more than all else that is done with an array.
inline void prefer_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = 1 << 21;
  if (std::align(huge_page, huge_page, start, bytes) != nullptr)
    madvise(start, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

/// Leaves new elements unwritten, so that their memory is first touched by the threads that fill
/// it.
template <class Value>
struct Uninitialized : std::allocator<Value> {
  static void construct(Value* place) { ::new (static_cast<void*>(place)) Value; }
  Value* allocate(std::size_t count) {
    Value* const start = std::allocator<Value>::allocate(count);
    prefer_huge_pages(start, count * sizeof(Value));
    return start;
  }
};

/// Fits, by their number in a part, in rising order. One that is done becomes `finished`.
using Fits = std::vector<std::size_t, Uninitialized<std::size_t>>;
inline constexpr std::size_t finished = -1;

/// Long enough to repay waking a thread.
inline constexpr std::size_t run_length = 1 << 16;

/// Calls `visit(first, end)` for runs of the numbers below `count`.
template <class Visit>
void for_runs(std::size_t count, int threads, std::size_t length, const Visit& visit) {
  parallel_for((count + length - 1) / length, threads, [&](std::size_t run, std::size_t) {
    visit(run * length, std::min(count, (run + 1) * length));
  });
}

/// Each `fit_at(k)` for k below `count`, unless it is `finished`. It may be asked twice.
template <class FitAt>
[[nodiscard]] Fits collect(std::size_t count, int threads, const FitAt& fit_at) {
  std::vector<std::size_t> starts(count / run_length + 2);
  for_runs(count, threads, run_length, [&](std::size_t first, std::size_t end) {
    std::size_t found = 0;
    for (std::size_t k = first; k < end; ++k) found += fit_at(k) != finished ? 1 : 0;
    starts[first / run_length + 1] = found;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Fits fits(starts.back());
  for_runs(count, threads, run_length, [&](std::size_t first, std::size_t) {
    const std::size_t end = starts[first / run_length + 1];
    for (std::size_t k = first, next = starts[first / run_length]; next < end; ++k) {
      if (const std::size_t fit = fit_at(k); fit != finished) fits[next++] = fit;
    }
  });
  return fits;
}

/// The fits below `count` that pass a test.
template <class Test>
[[nodiscard]] Fits fits_where(std::size_t count, int threads, const Test& passes) {
  return collect(count, threads, [&](std::size_t fit) { return passes(fit) ? fit : finished; });
}

}  // namespace talweg::batch
