// Sharing a pass over the pages between threads, so that its sums do not depend on how many.
#pragma once

#include <algorithm>
#include <exception>
#include <span>

#include "core/interrupt.hpp"
#include "core/threads.hpp"
#include "train/rows/store.hpp"

namespace talweg::training {

/// Thrown out of a pass or a callback, and caught by the solver, which returns its best point.
struct Interrupted : std::exception {};

inline void stop_if_interrupted() {
  if (interrupted()) throw Interrupted();
}

/// Into how many parts a pass is cut, if each part keeps `sums` numbers of its own.
[[nodiscard]] inline std::size_t part_count(const Store& store, const Pages& pages,
                                            std::size_t sums) {
  constexpr std::size_t most_parts = 64;
  constexpr std::size_t most_sums = std::size_t{1} << 21;
  constexpr std::size_t least_work = std::size_t{1} << 16;
  const std::size_t work = store.rows_in(pages) * (store.entries() / store.rows() + 1);
  const std::size_t worthwhile = std::min(work / std::max(2 * sums, least_work), pages.size());
  return std::clamp<std::size_t>(worthwhile, 1,
                                 std::clamp<std::size_t>(most_sums / sums, 2, most_parts));
}

/// Calls `visit(page, part, worker)` for each page. One worker takes a part's pages, in order.
template <class Visit>
void for_pages(const Store& store, const Pages& pages, std::size_t parts, int threads,
               Visit visit) {
  parallel_for(parts, threads, [&](std::size_t part, std::size_t worker) {
    RowBuffer buffer;
    for (std::size_t k = part * pages.size() / parts; k < (part + 1) * pages.size() / parts; ++k) {
      stop_if_interrupted();
      visit(store.load(pages[k], buffer), part, worker);
    }
  });
}

}  // namespace talweg::training
