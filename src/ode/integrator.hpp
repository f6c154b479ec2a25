// Solving a system at many times: the control of steps, the choice of method, and switches.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ode/stepper.hpp"

namespace talweg::ode {

/// With a tolerance of this or more, a solution is only a trial, and is soon given up.
inline constexpr double trial_tolerance = 1e-5;

/// The steps that this thread has attempted, each times its system's components: some tens of
/// nanoseconds each.
[[nodiscard]] double work_of_thread();

/// For one thread. The system must outlive it. A result does not depend on the calls before.
class Integrator {
 public:
  explicit Integrator(const System& system);

  /// Writes the system's components at each of some rising times. They are NaN from where the
  /// solution blows up or takes too many steps. Returns false if it was interrupted.
  bool solve(std::span<const double> inputs, std::span<const double> times, std::span<double> out);

 private:
  /// The times on one side of the initial one, in the order in which they are reached.
  struct Leg {
    std::ptrdiff_t next = 0;
    std::ptrdiff_t end = 0;
    std::ptrdiff_t direction = 1;
  };

  void set_everywhere(std::size_t parameter, double value);
  bool solve_both_legs();
  bool follow(Leg leg);
  void begin();
  void update_sizes();
  [[nodiscard]] double first_length(double span) const;
  void write_outputs(Leg& leg, double until);

  /// Whether any switch calls for another mode than it has. It leaves those in `wanted_`.
  bool modes_change(double time, const std::vector<double>& values);
  void adopt_mode(std::size_t k);
  double time_of_switch(double resolution);
  void cross_switches();

  const System& system_;
  Tangents slopes_;
  Tangents initial_;
  Tangents modes_;
  /// With one more direction, in which the time moves.
  Tangents crossings_;
  Tangents jacobian_;
  std::unique_ptr<Stepper> explicit_;
  std::unique_ptr<Stepper> implicit_;
  Stepper* stepper_ = nullptr;

  std::span<const double> times_;
  std::span<double> out_;
  /// The initial program's results.
  std::vector<double> start_;
  /// For each state: the least size that its error is judged by, and the most that it has reached.
  std::vector<double> floors_;
  std::vector<double> peaks_;
  /// For each varying input, a sensitivity's size for each unit of its state's.
  std::vector<double> leverage_;
  std::vector<double> held_;
  std::vector<double> wanted_;
  Step step_;
  std::vector<double> scratch_;
  std::size_t steps_ = 0;
  std::size_t most_steps_ = 0;
};

}  // namespace talweg::ode
