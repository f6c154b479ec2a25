// Running one of a system's programs along several directions at once, one in each SIMD lane.
#pragma once

#include <span>
#include <vector>

#include "eval/machine.hpp"
#include "ode/system.hpp"

namespace talweg::ode {

/// For one thread. The system must outlive it.
class Tangents {
 public:
  /// Direction j has the seed j, if that is below `seeded`, and no other.
  Tangents(const System& system, const Program& program, std::size_t directions,
           std::size_t seeded);

  /// Sets an input or a mode.
  void set(std::size_t parameter, double value);

  /// `in` has the states and then their tangents in each direction. `out` gets the program's values
  /// and then their rates in each direction.
  void run(double time, const double* in, double* out);

 private:
  struct Move {
    double* lane;
    std::size_t entry;
  };

  double run_machines(bool zero_wins, double* out);

  const Program& program_;
  std::vector<Machine> machines_;
  /// By parameter; or `unused`.
  std::vector<Place> places_;
  std::vector<double*> times_;
  std::vector<Move> loads_;
  std::vector<const double*> results_;
};

}  // namespace talweg::ode
