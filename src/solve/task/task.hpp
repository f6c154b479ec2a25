// What the minimizers are given, and what they hand back.
#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "solve/task/box.hpp"
#include "solve/task/evaluator.hpp"
#include "talweg/method.hpp"
#include "talweg/minimize.hpp"

namespace talweg::descent {

/// Up to this many variables, Hessians are formed and factored whole.
inline constexpr std::size_t dense_variables = 100;
/// The same, for problems with constraints and for the last resort of those without.
inline constexpr std::size_t most_dense_variables = 400;

/// A breach of a constraint below this share of its terms is none. Below the second, a point is
/// feasible enough to start from, or to compare by its value.
inline constexpr double feasibility_tolerance = 1e-9;
inline constexpr double rough_feasibility = 1e-7;
/// Stands for an infinite slope that presses on a bound.
inline constexpr double huge_slope = 1e100;
/// Below this, a number is too close to underflow to divide by.
inline constexpr double tiny = 1e-290;

/// The share of its predicted decrease that a step must bring (Armijo's condition).
inline constexpr double sufficient_decrease = 1e-4;

/// What is known of the objective beyond its values.
struct Structure {
  /// False where the derivative is estimated by differences, which is costly and less exact.
  bool exact_gradient = true;
  bool exact_hessian = true;
  /// A sum of squares, for which `gauss_newton` is worth using.
  bool squares = false;
  /// Built from pieces (abs, max, where), so that it can be truly constant over a region.
  bool piecewise = false;
  /// Has `floor`, whose small steps can pass for rounding error. Known only of equations.
  bool staircase = false;
  /// Opaque code, which may hide kinks.
  bool opaque = false;
  /// A value that the objective cannot go below.
  double floor = -infinity;
};

struct Point {
  Vector x;
  double value = unknown;
  Vector gradient;
  /// The largest breach of a constraint, relative to the size of its terms.
  double violation = 0;
  /// Estimates, from a method that keeps them. The verdict on a large problem begins from these.
  Vector multipliers;
};

class Kkt;

/// Minimize `objective` inside `box`, with each of `constraints` inside its `limits`.
struct Task {
  Evaluator& objective;
  const Box& box;
  Structure structure;
  VectorEvaluator* constraints = nullptr;
  std::span<const Interval> limits;
  /// If set, the method and the verdict work with its sparse factor.
  Kkt* kkt = nullptr;

  [[nodiscard]] Task with(Kkt& sparse) const {
    return {objective, box, structure, constraints, limits, &sparse};
  }
  [[nodiscard]] bool constrained() const { return !limits.empty(); }

  /// Whether calls have long brought no gain: for as many as a few full verdicts take.
  [[nodiscard]] bool has_stopped_gaining(std::size_t size) const {
    return !constrained() && objective.counts.idle > 1000 + std::min(10 * size * size, 1000 * size);
  }

  /// Fills in the value and gradient at `point.x`, and says whether both can be used. A slope that
  /// is infinite where it presses on a bound is usable, and becomes `huge_slope`.
  bool evaluate(Point& point) const;
  /// The point x, with its value, gradient and violation.
  [[nodiscard]] Point point_at(Vector x) const;
  /// The 2-norm of the gradient, less the parts that press on a bound.
  [[nodiscard]] double gradient_norm(const Point& point) const;
};

/// Numbers iterations across the stages of one solve, and shows each to the user's callback and
/// trace.
class Progress {
 public:
  using Callback = std::function<bool(const Iterate&)>;

  Progress() = default;
  /// The objective is shown times `sign`. The callback may be empty and the trace null; both must
  /// outlive this.
  Progress(const Callback& callback, Trace* trace, double sign)
      : callback_(callback ? &callback : nullptr), trace_(trace), sign_(sign) {}

  [[nodiscard]] bool watched() const { return callback_ != nullptr || trace_ != nullptr; }
  [[nodiscard]] std::size_t iterations() const { return iterations_; }
  /// Whether the callback, Ctrl-C or the budget has asked for a stop.
  [[nodiscard]] bool stopped() const;

  /// Shows the start, unless an earlier stage has.
  void begin(In x, double value, double gradient_norm);
  /// Counts an iteration, and shows it.
  void advance(In x, double value, double gradient_norm);
  /// Counts iterations that were not shown.
  void skip(std::size_t iterations) { iterations_ += iterations; }

  /// Keeps the lowest objective before each tenfold growth of `size`, the norm of a feasible x.
  void note_size(double size, double value);
  /// Whether x has grown far beyond where nearly all of the decrease was made, as it does along a
  /// valley that only nears its limit at infinity.
  [[nodiscard]] bool has_drifted_to(const Point& point) const;

  /// While a stage works in other units, the factors that undo them.
  In units;

 private:
  void show(In x, double value, double gradient_norm);

  const Callback* callback_ = nullptr;
  Trace* trace_ = nullptr;
  double sign_ = 1;
  std::size_t iterations_ = 0;
  std::vector<std::pair<double, double>> lows_;  // Size and value.
  double first_value_ = unknown;
  bool begun_ = false;
  bool stopped_ = false;
};

inline constexpr double default_tolerance = 1e-8;

struct Settings {
  Method method = Method::newton;
  /// Whether the user asked for the method, so that it may not be helped along by another.
  bool named = false;
  /// Whether other methods may start afresh if it fails.
  bool retries = true;
  /// Whether to give up once `Task::has_stopped_gaining`. A named method does not.
  bool impatient = false;
  /// If not, a textbook rule ends the run with no verdict.
  bool verified = true;
  std::optional<double> step;
  double momentum = 0.9;
  double tolerance = default_tolerance;
  std::optional<double> gtol;
  std::optional<double> xtol;
  std::optional<double> ftol;
  /// The user's limit, on the iterations of all stages together.
  std::optional<std::size_t> max_iterations;
  /// The user's limit on evaluations, which shows that they are costly. A `Meter` enforces it.
  std::optional<std::size_t> max_evaluations;
  /// A limit on this stage alone, in place of the method's own.
  std::optional<std::size_t> budget;
  /// The objective where the first stage began, if this is a later one.
  double first_value = unknown;
  /// The size of the first simplex, or of the first region of `quadratic`.
  std::optional<double> radius;
  std::uint64_t seed = 0;
  /// If set, each iteration is an epoch of minibatches.
  Minibatches* minibatches = nullptr;
  std::size_t batch_size = 32;

  [[nodiscard]] bool textbook() const { return gtol || xtol || ftol; }
  [[nodiscard]] bool out_of_iterations(const Progress& progress) const {
    return max_iterations && progress.iterations() >= *max_iterations;
  }
  [[nodiscard]] bool must_stop(const Progress& progress) const {
    return progress.stopped() || out_of_iterations(progress);
  }
};

struct Outcome {
  Status status = Status::stalled;
  std::string message;
  Method method = Method::automatic;
  Point point;
  /// Variables that can move without changing the objective.
  Indices undetermined;
  /// One for each constraint: the gradient of f + multipliers . c vanishes along free variables.
  Vector multipliers;
  /// The Hessian that the verdict formed, if it formed one and there are no constraints.
  Matrix hessian;
  /// The objective where the first stage began.
  double first_value = unknown;
  bool left_saddle = false;
  /// Whether it ended on finding the objective too noisy for its method.
  bool too_noisy = false;

  [[nodiscard]] bool converged() const { return status == Status::converged; }
  /// Sets the status and the message; by default, the status's own, which says what to try.
  void end(Status ending, std::string text = {});
};

inline constexpr const char* never_reached =
    "The objective levels off as some variables grow without end, so no point on this path is an "
    "optimum. Try another start, or add bounds or a penalty.";

/// |x|, or 1 where x is 0 and so says nothing of its units.
[[nodiscard]] inline double magnitude(double x) { return x == 0 ? 1 : std::abs(x); }
[[nodiscard]] Vector magnitudes(In x);

/// Changes in the objective below this may be rounding error.
[[nodiscard]] inline double rounding_in(double value) { return 16 * epsilon * std::abs(value); }

/// Feasible points by their value, ahead of infeasible ones by their violation; NaN comes last.
[[nodiscard]] bool better(const Point& a, const Point& b);

}  // namespace talweg::descent
