// Drawing plausible values for nonlinear parameters.
#pragma once

#include <memory>
#include <span>

#include "start/features.hpp"

namespace talweg::start {

class Proposer {
 public:
  virtual ~Proposer() = default;

  /// Gives each entry that is NaN a value inside its bounds.
  virtual void propose(std::span<double> point, Features& features) = 0;
  /// The most radians through which any sine or cosine turns across the data; 0 if unknown.
  [[nodiscard]] virtual double swept_angle(std::span<const double> /*point*/) { return 0; }
  /// How many draws do the work of one that knows each parameter's role.
  [[nodiscard]] virtual std::size_t dilution() const { return 1; }
};

/// Reads each parameter's role from the graph; or, where there is none to read, draws blindly. Its
/// arguments must outlive it. Only if it `seeks_poles` does it often give a divisor a zero among
/// the rows.
[[nodiscard]] std::unique_ptr<Proposer> make_proposer(const FitProblem& sample, Random& random,
                                                      bool seeks_poles);

/// Draws each parameter as if it had any one of the usual roles.
[[nodiscard]] std::unique_ptr<Proposer> make_blind_proposer(const FitProblem& sample,
                                                            Random& random);

/// The value if it is within the bounds; otherwise a draw that is.
[[nodiscard]] double kept_inside(double value, double lower, double upper, Random& random);

}  // namespace talweg::start
