// Solving a system at many times, in SIMD vectors. Either the lanes hold one solution's
// sensitivities, or each lane holds another solution and takes steps of its own.
#pragma once

#include <cstddef>
#include <memory>

#include "core/simd_target.hpp"
#include "ode/system.hpp"

namespace talweg::ode {

/// With a tolerance of this or more, a solution is only a trial, and is soon given up.
inline constexpr double trial_tolerance = 1e-5;

/// The steps that this thread has attempted, each times its system's components: some tens of
/// nanoseconds each.
[[nodiscard]] double work_of_thread();

/// Where one solution is wanted.
struct Course {
  /// Rising.
  const double* times = nullptr;
  std::ptrdiff_t count = 0;
  /// Receives the system's components at each time, until the solution blows up or has taken too
  /// many steps.
  double* out = nullptr;
  double most_steps = 0;
};

/// For one thread. A result depends neither on the calls before nor on the other lanes.
class Integrator {
 public:
  virtual ~Integrator();

  /// Takes a course for each solution, and for each input a number for each solution. Returns
  /// false if it was interrupted.
  virtual bool solve(const double* inputs, const Course* courses) = 0;

  /// Attempted in the last call.
  std::size_t steps = 0;
};

struct Integrators {
  /// The system must outlive the result.
  std::unique_ptr<Integrator> (*make)(const System& system, bool solution_in_each_lane);
};
TALWEG_DECLARE_SIMD(Integrators, integrators)

}  // namespace talweg::ode
