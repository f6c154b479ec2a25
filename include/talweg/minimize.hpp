// Minimizing and maximizing a function of several variables.
//
//   talweg::minimize("(1 - x)^2 + 100*(y - x^2)^2", {.start = {-1.2, 1}});
//   talweg::minimize("x*y", {.subject_to = {"x^2 + y^2 <= 1"}});
//
// With no method named, the answer is the minimum that the start leads to, whatever the units. With
// one, the iterates are the textbook's. Either way `converged` means that a check apart from the
// method found the point feasible and stationary, and neither a saddle nor a plateau.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "talweg/function.hpp"
#include "talweg/method.hpp"
#include "talweg/parameters.hpp"
#include "talweg/result.hpp"
#include "talweg/table.hpp"

namespace talweg {

/// A hard constraint: a relation such as "x + y <= 1", or a function held between limits. Equal
/// limits make an equality.
struct Constraint {
  Constraint(const char* relation) : form(Function(relation)) {}
  Constraint(std::string relation) : form(Function(std::move(relation))) {}
  /// Traced code may give several values, each of which is then held between the limits.
  Constraint(Function function, Interval limits) : form(std::move(function)), limits{limits} {}
  /// `limits` holds one interval for each value, or one for them all.
  Constraint(Traced code, std::vector<Interval> limits)
      : form(Function(std::move(code))), limits(std::move(limits)) {}
  Constraint(VectorCallbacks functions, std::vector<Interval> limits)
      : form(std::move(functions)), limits(std::move(limits)) {}

  std::variant<Function, VectorCallbacks> form;
  std::vector<Interval> limits;
};

/// What a callback sees after each iteration. The start is iteration 0.
struct Iterate {
  std::size_t iteration = 0;
  std::span<const double> x;
  double objective = unknown;
  /// The 2-norm, less the parts that push on a bound. NaN for methods that use no gradient.
  double gradient_norm = unknown;
};

struct MinimizeOptions {
  /// A formula's variables are ordered as they first appear in it, and those with no start begin at
  /// 0, or at 1 where 0 is not finite. Code needs a start for every variable.
  Values start;
  /// What formulas, bounds and the result call the variables of code, in place of p0, p1, ...
  std::vector<std::string> names;
  std::vector<Bound> bounds;
  /// Bounds in the order of the variables: one interval for each, or one for them all.
  std::vector<Interval> box;
  std::vector<NamedValue> fix;
  std::vector<Definition> ties;
  std::vector<Constraint> subject_to;
  /// Formulas that make the objective worse: added when minimizing, subtracted when maximizing.
  std::vector<std::string> penalties;
  std::vector<Definition> derive;

  /// The columns that `sum` and `mean` run over, and the rows of them to use.
  Data data;
  std::string x;
  std::string y;
  std::optional<Interval> range;
  std::string where;

  Method method = Method::automatic;
  /// Search the bounds for the lowest of many minima.
  bool global = false;
  /// A fixed step (learning rate), in place of the method's line search or trust region.
  std::optional<double> step;
  /// The share of the velocity that momentum and Nesterov keep; Adam's beta1.
  double momentum = 0.9;

  /// The unit-free accuracy of the default stopping rule; 0 is as far as double precision goes.
  std::optional<double> tolerance;
  /// The textbook rules: the 2-norm of the gradient, that of the step, and the change in the
  /// objective. Any of them replaces the default rule and its verdict; the first one met stops.
  std::optional<double> gtol;
  std::optional<double> xtol;
  std::optional<double> ftol;
  std::optional<std::size_t> max_iterations;

  /// Rows in a minibatch of a `sum` or `mean`, for gd, sgd, momentum, nesterov and adam.
  std::optional<std::size_t> batch_size;
  std::optional<std::size_t> epochs;
  std::uint64_t seed = 0;
  /// Points along each axis for `Method::grid`: one count for each variable, or one for them all.
  std::vector<std::size_t> grid;
  /// Whether `grid` and `de` refine their best point with a local method.
  bool polish = true;

  /// Says that the objective is a log-likelihood (negated, if it is minimized), so that the inverse
  /// Hessian gives standard errors. By default it is taken for one if it is a `sum` over data that
  /// is maximized, or that has a variable inside a logarithm.
  std::optional<bool> errors;
  /// Keep the Hessian and its inverse in the result.
  bool hessian = false;
  /// Keep every iterate in the result.
  bool trace = false;
  /// Called at the start and after each iteration. Returning false stops the run as `interrupted`.
  std::function<bool(const Iterate&)> callback;
  /// 0 is one for each core. The answer does not depend on it.
  int threads = 0;
};

/// Every iterate of a run, from the start on.
struct Trace {
  std::size_t variables = 0;
  /// One row of `variables` values for each iterate.
  std::vector<double> points;
  std::vector<double> objective;
  std::vector<double> gradient_norm;

  [[nodiscard]] std::size_t size() const { return objective.size(); }
  [[nodiscard]] std::span<const double> operator[](std::size_t iteration) const {
    return std::span(points).subspan(iteration * variables, variables);
  }
};

struct ConstraintState {
  std::string text;
  /// The left side less the right, or the function's value.
  double value = unknown;
  /// The rate at which the optimal objective changes as the right side, or the limit, is raised.
  double multiplier = 0;
  bool active = false;
  /// How far the value lies outside its limits.
  double violation = 0;
};

/// One of the distinct minima that a global search found.
struct LocalMinimum {
  std::vector<double> x;
  double objective = unknown;
  /// How many starts led here.
  std::size_t hits = 1;
};

/// The objective at every point of a grid. The last variable varies fastest.
struct Surface {
  std::vector<std::vector<double>> axes;
  std::vector<double> values;
};

/// What a formula took from the data.
struct DataUse {
  std::size_t rows = 0;
  /// Each name in the formula that is a column, with that column's label.
  std::vector<std::pair<std::string, std::string>> columns;
  std::vector<std::string> unused;
};

struct MinimizeResult : Result {
  /// The formula, if the objective was one.
  std::string model;
  bool maximized = false;
  DataUse data;
  std::vector<std::string> notes;

  /// The solver's variables. A formula's fixed and tied names are in `parameters` but not here, nor
  /// in the gradient, the Hessian, the minima, the surface and the trace.
  std::vector<double> x;
  std::vector<double> gradient;
  /// How many of the evaluations included the gradient, and how many Hessians were formed.
  std::size_t gradient_evaluations = 0;
  std::size_t hessian_evaluations = 0;
  /// n by n, if asked for. The inverse is taken along the directions that the active bounds and
  /// constraints leave free, and is empty where it does not exist.
  std::vector<double> hessian;
  std::vector<double> inverse_hessian;
  /// For a callback without constraints, the Hessian that the verdict formed, if any. It costs no
  /// further calls, and from values alone is good to about three digits.
  std::vector<double> checked_hessian;

  std::vector<ConstraintState> constraints;
  /// Best first.
  std::vector<LocalMinimum> minima;
  Surface surface;
  Trace trace;
};

[[nodiscard]] MinimizeResult minimize(const Function& objective,
                                      const MinimizeOptions& options = {});
[[nodiscard]] MinimizeResult maximize(const Function& objective,
                                      const MinimizeOptions& options = {});

enum class Goal { minimize, maximize };

class ObjectiveProblem;

/// An objective parsed, differentiated and compiled once, to be solved or evaluated many times. It
/// looks at the options' data, which must outlive it. Use one from one thread at a time.
class Problem {
 public:
  explicit Problem(const Function& objective, const MinimizeOptions& options = {},
                   Goal goal = Goal::minimize);
  Problem(Problem&&) noexcept;
  Problem& operator=(Problem&&) noexcept;
  ~Problem();

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::string name(std::size_t variable) const;
  [[nodiscard]] std::span<const double> start() const;
  [[nodiscard]] Interval bounds(std::size_t variable) const;

  [[nodiscard]] MinimizeResult solve();
  [[nodiscard]] MinimizeResult solve(std::span<const double> start);

  /// The objective, penalties included, at each row of `points`.
  [[nodiscard]] std::vector<double> values(std::span<const double> points);
  [[nodiscard]] double value(std::span<const double> x);
  [[nodiscard]] std::vector<double> gradient(std::span<const double> x);
  /// n by n.
  [[nodiscard]] std::vector<double> hessian(std::span<const double> x);
  /// The value of each constraint, as `ConstraintState::value`.
  [[nodiscard]] std::vector<double> constraints(std::span<const double> x);

 private:
  std::unique_ptr<ObjectiveProblem> problem_;
};

struct Comparison {
  Method method;
  MinimizeResult result;
  /// Without the time taken to parse, differentiate and compile.
  double seconds = 0;
};

struct Comparisons {
  std::vector<Comparison> runs;

  /// The run with the best objective, among those that converged if any did.
  [[nodiscard]] const Comparison& best() const;
  [[nodiscard]] bool converged() const { return best().result.converged(); }
};

/// Runs each of `methods` from the same start; by default, every method that suits the problem.
[[nodiscard]] Comparisons compare(const Function& objective, const MinimizeOptions& options = {},
                                  std::vector<Method> methods = {}, Goal goal = Goal::minimize);

[[nodiscard]] std::string to_text(const MinimizeResult& result);
[[nodiscard]] std::string to_json(const MinimizeResult& result);
[[nodiscard]] std::string to_text(const Comparisons& comparisons);
[[nodiscard]] std::string to_json(const Comparisons& comparisons);

}  // namespace talweg
