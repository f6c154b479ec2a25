// Searching the whole of a bounded box.
#pragma once

#include <functional>

#include "solve/task/task.hpp"

namespace talweg::descent {

/// Finds the minimum that a start leads to.
using LocalSolver = std::function<Outcome(In start, Progress& progress)>;

/// The variables that are not fixed must have both bounds.
struct GlobalTask {
  const Task& task;
  /// The user's start, which is one of the candidates.
  In start;
  const Settings& settings;
  /// Refines candidates. If it is empty, the best candidate is the answer.
  LocalSolver polish;
};

struct GlobalOutcome {
  Outcome outcome;
  std::vector<LocalMinimum> minima;
  Surface surface;
};

/// Evaluates every point of a grid with `counts[i]` points along variable i.
[[nodiscard]] GlobalOutcome search_grid(const GlobalTask& global, const Indices& counts,
                                        Progress& progress);

/// Differential evolution.
[[nodiscard]] GlobalOutcome evolve(const GlobalTask& global, Progress& progress);

/// Refines the best candidate of each basin that a large sample shows, then that of an evolution.
[[nodiscard]] GlobalOutcome search_globally(const GlobalTask& global, Progress& progress);

}  // namespace talweg::descent
