// Finding the minimum that a start leads to: which methods to run, and in what order.
#pragma once

#include <functional>

#include "solve/task/task.hpp"

namespace talweg::descent {

/// The method for `Method::automatic`: LM or Newton's if Hessians are exact and small, else L-BFGS.
[[nodiscard]] Method local_method(const Task& task, std::size_t size);

/// Runs the method of the settings. If none was named, others take over where it fails. Where
/// the objective proves too noisy for differences, `quadratic` takes over from any.
[[nodiscard]] Outcome minimize_locally(const Task& task, In start, Settings settings,
                                       Progress& progress);

/// The same under constraints, which `minimize_locally` hands over to.
[[nodiscard]] Outcome minimize_constrained(const Task& task, In start, const Settings& settings,
                                           Progress& progress);

/// Nothing, if the task has no second derivatives or its factor would be too large. If the settings
/// name the method, that is an InputError.
[[nodiscard]] std::optional<Outcome> by_interior_point(const Task& task, In start,
                                                       Settings settings, Progress& progress);

/// By `quadratic`, for an objective whose `noise` has been measured.
[[nodiscard]] Outcome minimize_in_noise(const Task& task, In start, Settings settings,
                                        Progress& progress);

/// The method of multipliers, around the unconstrained method of the settings. It ends when the
/// constraints are met to `accuracy`.
[[nodiscard]] Outcome augmented_lagrangian(const Task& task, In start, const Settings& settings,
                                           double accuracy, Progress& progress);

/// Minimizes the sum of the squared breaches of the constraints, each in the units that it has at
/// `reference`. The objective plays no part, and the outcome's value is that sum.
[[nodiscard]] Outcome least_violation(const Task& task, In start, In reference);

/// Another start: anywhere between finite bounds, and otherwise ever further from `start`.
[[nodiscard]] Vector scattered(const Box& box, In start, std::uint64_t seed, std::uint64_t attempt);

/// Control over how far a task's kinks are rounded off.
class Smoothing {
 public:
  virtual ~Smoothing() = default;
  /// Takes the size of each kink's argument around x as its unit.
  virtual void measure(In x) = 0;
  /// Rounds each kink off where its argument is within `width` units of it. 0 is the true function.
  virtual void set_width(double width) = 0;
  /// Whether there are sure kinks, such as abs; and switches between formulas, which may be kinks,
  /// or smooth, or jumps.
  [[nodiscard]] virtual bool has_kinks() const = 0;
  [[nodiscard]] virtual bool has_switches() const = 0;
  /// Whether switches are to be rounded off too.
  bool rounds_switches = false;
};

/// Follows the minimum of the rounded function as the width goes to 0, so that an answer on a kink
/// is as accurate as any other.
[[nodiscard]] Outcome minimize_kinked(const Task& task, Smoothing& smoothing, In start,
                                      const Settings& settings, Progress& progress);

/// For minima at which no multipliers exist, as in a cusp or under x^2 <= 0. Widens the limits a
/// little, which makes the minimum an ordinary one for `solve`, and follows it as they close again.
/// Returns `stalled`, the outcome of the task as it stands, if that fails.
[[nodiscard]] Outcome minimize_relaxed(const Task& task, Outcome stalled, In start,
                                       const std::function<Outcome(const Task&, In)>& solve);

/// Whether no further stage should follow this outcome.
[[nodiscard]] inline bool is_final(const Outcome& outcome, const Settings& settings,
                                   const Progress& progress) {
  return outcome.converged() || outcome.status == Status::unbounded ||
         outcome.status == Status::not_finite || outcome.too_noisy || settings.must_stop(progress);
}

}  // namespace talweg::descent
