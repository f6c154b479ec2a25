// One step of a Runge-Kutta method on a system's states and sensitivities, with dense output.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ode/tangents.hpp"

namespace talweg::ode {

/// Its arrays have an entry for each of the system's components.
struct Step {
  /// Times are counted from `origin`, so that short steps keep their digits.
  double origin = 0;
  double time = 0;
  /// Negative to go back in time.
  double length = 0;
  std::vector<double> values;
  std::vector<double> next;
  /// The error that is allowed is `tolerance` times the larger of `sizes` and |next|.
  std::vector<double> sizes;
  double tolerance = 0;

  /// The largest share of its allowance that any entry has. NaN if any is.
  [[nodiscard]] double measure(std::span<const double> errors) const;
};

class Stepper {
 public:
  virtual ~Stepper() = default;

  /// Forgets the steps before, as it must after a jump.
  virtual void restart(const Step& step) = 0;
  /// Writes `step.next`, and returns the measure of its error.
  virtual double attempt(Step& step) = 0;
  /// The components at a time within the last attempt.
  virtual void interpolate(const Step& step, double time, std::vector<double>& out) const = 0;
  /// The last attempt is taken.
  virtual void accept(const Step& step) = 0;

  /// The power of the step's length that the error grows with.
  [[nodiscard]] virtual double error_order() const = 0;
  /// Whether stability, rather than accuracy, has held back the last several steps.
  [[nodiscard]] virtual bool is_held_back() const { return false; }
};

/// Dormand and Prince's pair of orders 5 and 4.
[[nodiscard]] std::unique_ptr<Stepper> make_explicit_stepper(const System& system,
                                                             Tangents& slopes);

/// Radau IIA of order 5, for stiff systems. `jacobian` has a direction for each state, and no
/// seeds.
[[nodiscard]] std::unique_ptr<Stepper> make_implicit_stepper(const System& system, Tangents& slopes,
                                                             Tangents& jacobian);

}  // namespace talweg::ode
