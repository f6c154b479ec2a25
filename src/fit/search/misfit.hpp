// Searching again after a misfit, which may mean a wrong minimum or only an imperfect model.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "core/interrupt.hpp"
#include "core/threads.hpp"

namespace talweg {

/// What becomes of a start whose minimum has a misfit.
enum class OnMisfit { search, keep };

/// So many fits with a misfit are all worth a search.
inline constexpr std::size_t few_suspects = 8;

/// Calls `retry(suspect, worker)`, which returns whether it found a better minimum: on a few, and
/// then on twice as many for as long as any does. So data that no minimum suits cost few searches.
/// The worst fits should come first. Returns how many were improved.
inline std::size_t retry_while_useful(std::span<const std::size_t> suspects, int threads,
                                      const std::function<bool(std::size_t, std::size_t)>& retry) {
  std::size_t total = 0;
  for (std::size_t count = few_suspects; !suspects.empty() && !interrupted(); count *= 2) {
    std::vector<char> improved(std::min(count, suspects.size()));
    parallel_for(improved.size(), threads, [&](std::size_t k, std::size_t worker) {
      improved[k] = static_cast<char>(retry(suspects[k], worker));
    });
    const std::size_t gained = std::ranges::count(improved, 1);
    if (gained == 0) break;
    total += gained;
    suspects = suspects.subspan(improved.size());
  }
  return total;
}

}  // namespace talweg
