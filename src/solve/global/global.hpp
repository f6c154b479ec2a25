// Searching for the best of many minima.
#pragma once

#include <functional>

#include "solve/task/task.hpp"

namespace talweg::descent {

/// Finds the minimum that a start leads to.
using LocalSolver = std::function<Outcome(In start, Progress& progress)>;

/// Except for basin hopping, the variables that are not fixed must have both bounds.
struct GlobalTask {
  const Task& task;
  /// The user's start, which is one of the candidates.
  In start;
  const Settings& settings;
  /// Refines candidates. If it is empty, the best candidate is the answer.
  LocalSolver polish;
  /// The settings under which it does so.
  const Settings& local;
  /// For the options that only searches read.
  const MinimizeOptions& options;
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

/// Basin hopping from the start. It needs `polish`.
[[nodiscard]] GlobalOutcome hop_basins(const GlobalTask& global, Progress& progress);

/// Refines the best candidate of each basin that a large sample shows, then that of an evolution.
/// In many variables, it hops from the best of those.
[[nodiscard]] GlobalOutcome search_globally(const GlobalTask& global, Progress& progress);

}  // namespace talweg::descent
