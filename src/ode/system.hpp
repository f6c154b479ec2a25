// A system of ordinary differential equations, compiled with its forward sensitivities.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "eval/program.hpp"

namespace talweg::ode {

/// y' = f(t, y, q) and y(t₀) = y₀(q), in a graph of their own. Its parameters are the inputs q, the
/// time, and the states.
struct Problem {
  Graph graph;
  /// The first `varying` inputs have sensitivities. The last is the relative tolerance.
  std::size_t inputs = 0;
  std::size_t varying = 0;
  std::vector<NodeId> slopes;
  std::vector<NodeId> initial;
  NodeId initial_time = Graph::zero;
  /// For one solution; 0 leaves that to the tolerance.
  std::size_t most_steps = 0;
  /// The columns that `interp` reads, by their index.
  std::map<std::int32_t, std::vector<double>> tables;

  [[nodiscard]] std::size_t time() const { return inputs; }
  [[nodiscard]] std::size_t state(std::size_t i) const { return inputs + 1 + i; }
};

/// A place where the slopes may jump or have a narrow peak. Its mode, such as the outcome of a
/// comparison, is held during a step, and the integration stops wherever the mode would change.
struct Switch {
  /// The programs read its mode; or a point of a table's line, and that line's gradient.
  static constexpr std::size_t parameters = 3;

  /// For a table, the mode at an abscissa.
  [[nodiscard]] double mode_at(double place) const;
  [[nodiscard]] double parameter(double mode, std::size_t which) const;

  /// Of a table that is interpolated, whose mode is the number of abscissae passed; or null.
  const std::vector<double>* x = nullptr;
  const std::vector<double>* y = nullptr;
};

/// Threads may share it. Each program gives some values, and then their rates of change along one
/// direction, in which the inputs move at `seed`, the time at the last seed, and the states at
/// `tangent`.
class System {
 public:
  explicit System(Problem given);

  [[nodiscard]] std::size_t size() const { return problem.slopes.size(); }
  /// The states, and then their derivatives by each varying input in turn.
  [[nodiscard]] std::size_t components() const { return size() * (1 + problem.varying); }

  /// The programs' further parameters.
  [[nodiscard]] std::size_t tangent(std::size_t i) const { return problem.state(size()) + i; }
  [[nodiscard]] std::size_t seed(std::size_t j) const { return tangent(size()) + j; }
  [[nodiscard]] std::size_t mode(std::size_t k) const {
    return seed(problem.varying + 1) + Switch::parameters * k;
  }

  /// The system whose states are this one's components, for derivatives of higher order.
  [[nodiscard]] std::shared_ptr<const System> augmented() const;

  Problem problem;
  std::vector<Switch> switches;
  Program slopes;
  /// The states' values and then their time.
  Program initial;
  /// The mode that each switch calls for, or its place in a table. The rates are those of the
  /// quantities that decide the modes.
  Program modes;

 private:
  bool jumps_move_ = false;
  mutable std::once_flag augmenting_;
  mutable std::shared_ptr<const System> augmented_;
};

}  // namespace talweg::ode
