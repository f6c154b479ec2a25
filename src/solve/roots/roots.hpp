// Solving as many equations as there are unknowns.
#pragma once

#include "solve/task/task.hpp"
#include "talweg/root.hpp"

namespace talweg::descent {

struct RootTask {
  VectorEvaluator& equations;
  const Box& box;
  Structure structure;
};

struct RootSettings {
  RootMethod method = RootMethod::newton;
  std::optional<double> step;
  std::optional<double> xtol;
  std::optional<double> ftol;
  std::optional<std::size_t> max_iterations;
};

struct RootOutcome {
  Status status = Status::no_root;
  std::string message;
  RootMethod method = RootMethod::newton;
  Vector x;
  Vector residuals;

  [[nodiscard]] bool converged() const { return status == Status::converged; }
  /// Infinite where the residuals are not finite.
  [[nodiscard]] double size() const {
    return !residuals.empty() && all_finite(residuals) ? norm(residuals) : infinity;
  }
};

/// Runs the method of the settings. If it fails, and neither a fixed step nor a limit was given,
/// tries other starts and brackets.
[[nodiscard]] RootOutcome find_root(const RootTask& task, In start, const RootSettings& settings,
                                    Progress& progress);

[[nodiscard]] RootOutcome newton_root(const RootTask& task, In start, const RootSettings& settings,
                                      Progress& progress);

/// For one unknown, whose equation has opposite signs at the ends of `bracket`.
[[nodiscard]] RootOutcome bracketed_root(const RootTask& task, Interval bracket,
                                         const RootSettings& settings, Progress& progress);

/// Takes secant steps from two points until the sign changes, and returns the last two. Nothing if
/// it does not soon.
[[nodiscard]] std::optional<Interval> bracket_by_secants(
    const std::function<double(double)>& equation, double before, double x);

/// A number below this may have no finite reciprocal.
inline constexpr double least_divisor = 1e-300;

/// Beyond this, a Jacobian must be sparse.
inline constexpr std::size_t most_dense_unknowns = 2000;

inline constexpr const char* pole_or_jump =
    "The sign changes at a pole or a jump, not at a root. Try other bounds.";

/// The outcome at a point that is known to be a root.
[[nodiscard]] RootOutcome found_root(Vector x, Vector residuals);

/// Judges the point at which a method stopped. `reach` is the largest size that each unknown has
/// had.
[[nodiscard]] RootOutcome judge_root(const RootTask& task, Vector x, In reach);

/// The outcome at x if a rule of the settings, the iteration limit or a request to stop ends the
/// run there. `step` is the length of the last step.
[[nodiscard]] std::optional<RootOutcome> stop_by_rule(In x, In residuals, double step,
                                                      const RootSettings& settings,
                                                      const Progress& progress);

}  // namespace talweg::descent
