// Plausible sizes for the parameters of differential equations, by dimensional analysis. The terms
// of a sum are of like size, a function's argument is near 1, and each term of a slope changes its
// state on a time scale that the data can show. In logarithms these are linear equations. They are
// given random errors, and solved by least squares.
#pragma once

#include <span>
#include <vector>

#include "core/random.hpp"
#include "problem/curve/dynamics.hpp"

namespace talweg::start {

struct DrawnPoint {
  std::vector<double> point;
  /// For a parameter that may change its sign, the size on which it varies. 0 for the others.
  std::vector<double> units;
};

class Magnitudes {
 public:
  /// The rows of the sample are in order of time, and it must outlive this.
  explicit Magnitudes(const FitProblem& sample);

  /// The values that are `given`, and a draw inside the bounds for each NaN. `spread` is that of
  /// the errors, in natural logarithms. Unless `any_sign`, rates are positive, as they are written
  /// to be.
  [[nodiscard]] DrawnPoint draw(std::span<const double> given, double spread, bool any_sign,
                                Random& random) const;

 private:
  class Balance;

  /// One response's model, in terms of the states, and what its rows show.
  struct Observation {
    NodeId node = Graph::zero;
    double first = 0;
    double largest = 0;
  };

  enum class Role : char {
    factor,
    /// Of any sign, as an offset or an amplitude is.
    level,
    exponent,
    /// The p of exp(p) or 10^p.
    logarithm,
  };

  void observe_responses();
  void find_roles();

  const FitProblem& sample_;
  const ode::Equations& equations_;
  Graph graph_;
  std::vector<Observation> observations_;
  std::vector<NodeId> order_;
  std::vector<Role> roles_;
  /// For a logarithm, the natural logarithm of its base.
  std::vector<double> bases_;
  /// From the initial time to the last row, and the shortest step between rows.
  double duration_ = 1;
  double finest_ = 1;
  bool has_negative_values_ = false;
};

}  // namespace talweg::start
