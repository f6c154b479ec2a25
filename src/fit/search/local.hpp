// Following a known start to its minimum, under any loss and for any number of blocks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "problem/curve/joint.hpp"
#include "solve/squares/solve.hpp"
#include "start/structure.hpp"

namespace talweg {

/// What a search returns.
struct Found {
  squares::Solution solution;
  /// Whether the user's start was given up for another.
  bool restarted = false;
  /// The verdict in words, where the status alone does not give it.
  std::string message;
  /// For each block, if the search has tested this point.
  std::vector<Misfit> misfits;
};

/// Whether the options forbid looking for another start.
[[nodiscard]] inline bool follows_start_only(const FitOptions& options) {
  return !options.search || !options.method.empty() || options.max_iterations;
}

[[nodiscard]] inline bool uses_minibatches(const FitOptions& options) {
  return !options.method.empty() && options.method != "lm";
}

[[nodiscard]] inline bool uses_textbook_rules(const FitOptions& options) {
  return options.gtol || options.xtol || options.ftol;
}

[[nodiscard]] bool has_whole_start(const JointProblem& joint);
[[nodiscard]] bool has_nonlinear_start(const FitProblem& problem);

/// The minimum that a start leads to, with its whole verdict, to the tolerance and the iteration
/// limit of the options. With `project_start`, the linear parameters are solved for first.
[[nodiscard]] squares::Solution solve_from(const JointProblem& joint, std::span<const double> start,
                                           const FitOptions& options, bool project_start = false);

/// The places in the point that have run off to infinity, in a solution of any status. `posed` is
/// the joint problem's.
[[nodiscard]] std::vector<std::size_t> runaways(const JointProblem& joint, const Posed& posed,
                                                const squares::Solution& solution);

/// For each block.
[[nodiscard]] std::vector<Misfit> misfits_of(const JointProblem& joint,
                                             const squares::Solution& solution);

/// A long step can carry a width through zero, to the same fit. This gives each such parameter the
/// sign of its start again.
void restore_signs(const JointProblem& joint, squares::Solution& solution);

}  // namespace talweg
