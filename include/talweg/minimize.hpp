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

#include "talweg/fit_result.hpp"
#include "talweg/function.hpp"
#include "talweg/method.hpp"
#include "talweg/options.hpp"
#include "talweg/parameters.hpp"
#include "talweg/result.hpp"
#include "talweg/search_rules.hpp"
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

// clang-format off
#define TALWEG_MINIMIZE_OPTIONS(X)                                                                 \
  X(Values, start, {}, "", "Starts, by name or in the order of first appearance. Code needs all; " \
    "a formula's variables begin at 0, or at 1 where 0 is not finite", .flag = none)               \
  X(std::vector<std::string>, names, {}, "", "What formulas, bounds and the result call the "      \
    "variables of code, in place of p0, p1, ...", .flag = none, .internal = true)                  \
  X(std::vector<Bound>, bounds, {}, "a=LO:HI", "Keep a variable in a range; an end may be open",   \
    .flag = "bound", .also = "compare landscape")                                                  \
  X(std::vector<Interval>, box, {}, "",                                                            \
    "Bounds in order: one for each variable, or one for all", .flag = none, .internal = true)      \
  X(std::vector<NamedValue>, fix, {}, "a=V", "Hold a variable", .also = "compare grad landscape")  \
  X(std::vector<Definition>, ties, {}, "a=FORMULA",                                                \
    "Compute a variable from others", .keyword = "tie", .also = "compare grad landscape")          \
  X(std::vector<Constraint>, subject_to, {}, "'L <= R'",                                           \
    "A [constraint](#constraints-and-kinks) with `<=`, `>=` or `==`", .also = "compare landscape") \
  X(std::vector<std::string>, penalties, {}, "FORMULA", "Add this when minimizing, and subtract "  \
    "it when maximizing", .keyword = "penalty", .also = "compare grad landscape")                  \
  X(std::vector<Definition>, derive, {}, "a=FORMULA", "Report a function of the variables")        \
  X(Data, data, {}, "FILE",                                                                        \
    "The [columns](#data) that `sum` and `mean` run over", .also = "compare grad landscape")       \
  X(std::string, x, {}, "COLUMN",                                                                  \
    "The column that x stands for, by name or by number from 1", .also = "compare grad landscape") \
  X(std::string, y, {}, "COLUMN",                                                                  \
    "The column that y stands for", .also = "compare grad landscape")                              \
  X(Range, range, {}, "LO:HI", "Use the rows with x in this range of numbers, dates or times, "    \
    "ends included", .also = "compare grad landscape")                                             \
  X(std::string, where, {}, "CONDITION",                                                           \
    "Use the rows that meet it", .also = "compare grad landscape")                                 \
  X(Method, method, Method::automatic, "NAME", "One of the [methods](#methods) `lm`, `newton`, "   \
    "`interior-point`, `bfgs`, `lbfgs`, `cg`, `gd`, `momentum`, `nesterov`, `adam`, `sgd`, "       \
    "`nelder-mead`, `quadratic`, `de`, `grid` and `hopping`. By default it is chosen from the "    \
    "problem")                                                                                     \
  X(bool, global, false, "", "[Search](#global-search) the bounds for the best of many optima",    \
    .keyword = "global_search", .flag = "global")                                                  \
  X(std::optional<double>, step, {}, "H", "A fixed step (learning rate), in place of a line "      \
    "search or trust region", .also = "compare landscape", .check = positive("the step"))          \
  X(double, momentum, 0.9, "M", "The share of the velocity that is kept, and Adam's beta1",        \
    .also = "compare landscape", .check = fraction("the momentum"))                                \
  X(std::optional<double>, tolerance, {}, "T", "The relative accuracy; 0 goes as far as rounding " \
    "allows", .also = "compare landscape", .check = fraction("the tolerance"))                     \
  X(std::optional<double>, gtol, {}, "G",                                                          \
    "Stop when the gradient's norm is this small. The three textbook rules replace the tolerance " \
    "and the verdict", .also = "compare landscape", .check = not_negative("gtol"))                 \
  X(std::optional<double>, xtol, {}, "X", "Stop when the step's norm is this small",               \
    .also = "compare landscape", .check = not_negative("xtol"))                                    \
  X(std::optional<double>, ftol, {}, "F", "Stop when the objective changes this little",           \
    .also = "compare landscape", .check = not_negative("ftol"))                                    \
  X(std::optional<std::size_t>, max_iterations, {}, "N",                                           \
    "Stop after this many iterations", .keyword = "max_iter", .also = "compare landscape")         \
  X(std::optional<std::size_t>, max_evaluations, {}, "N", "Stop at the best point so far after "   \
    "this many evaluations, which is a [budget](#budgets) for the whole run", .also = "compare",   \
    .check = at_least_one("max-evaluations"))                                                      \
  X(std::optional<double>, max_seconds, {}, "S", "The same for the time", .also = "compare",       \
    .check = not_negative("max-seconds"))                                                          \
  X(std::optional<double>, radius, {}, "R", "How far from the start `quadratic` and "              \
    "`nelder-mead` first look; by default a share of each variable", .also = "compare",            \
    .check = positive("the radius"))                                                               \
  X(std::optional<std::size_t>, batch_size, {}, "N", "Rows in a minibatch of a `sum` or `mean`; "  \
    "32 by default", .also = "compare landscape", .check = at_least_one("the batch size"))         \
  X(std::optional<std::size_t>, epochs, {}, "N",                                                   \
    "Passes of minibatches over the data", .also = "compare landscape")                            \
  X(std::uint64_t, seed, 0, "N",                                                                   \
    "The seed of whatever is drawn at random", .also = "compare landscape")                        \
  X(std::vector<std::size_t>, grid, {}, "N", "The points along an axis of a grid search: one "     \
    "count for each variable, or one for all", .also = "compare landscape")                        \
  X(std::optional<std::size_t>, population, {}, "N", "The members of `de`; by default 16 for "     \
    "each variable, from 48 to 256", .check = {"the population", 4, 1e6, "be from 4 to 1000000"})  \
  X(std::optional<std::size_t>, hops, {}, "N", "Make this many [hops](#basin-hopping), in place "  \
    "of going on while they gain. With it, `--method` chooses the descents")                       \
  X(std::optional<double>, hop_size, {}, "D", "The most that the first hop moves each variable",   \
    .check = positive("the hop size"))                                                             \
  X(std::optional<double>, temperature, {}, "T", "The rise that a hop is likely to accept; by "    \
    "default it follows the rises that are met", .check = not_negative("the temperature"))         \
  X(bool, polish, true, "", "Refine the best point of a search locally", .flag = none)             \
  X(std::optional<bool>, errors, {}, "",                                                           \
    "Take the objective for ln L or -ln L, and give standard errors: an errordef of 0.5")          \
  X(std::optional<double>, errordef, {}, "D", "Give [standard errors](#standard-errors), each "    \
    "marked by this change in the objective: 0.5 for -ln L, and 1 for chi-square or -2 ln L",      \
    .check = positive("errordef"))                                                                 \
  X(Intervals, intervals, Intervals::none, "symmetric|profile", "Confidence intervals, for a "     \
    "likelihood or a chi-square whose errordef is given or shown by its formula")                  \
  X(double, level, 0.95, "P", "The probability of intervals", .check = probability("the level"))   \
  X(bool, hessian, false, "", "Give the Hessian too", .also = "grad")                              \
  X(bool, trace, false, "", "Keep every iterate in the result", .flag = none)                      \
  X(std::function<bool(const Iterate&)>, callback, {}, "",                                         \
    "Is given the start and each iterate, and may return false to stop the run", .flag = none)     \
  X(int, threads, 0, "N", "Use at most this many, not every core; the result is the same",         \
    .also = "compare grad landscape")
// clang-format on

struct MinimizeOptions {
  TALWEG_MINIMIZE_OPTIONS(TALWEG_OPTION_FIELD)
  SearchRules rules;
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

  /// How each `Estimate::interval` was found.
  Intervals intervals = Intervals::none;
  double level = 0.95;
  std::vector<Profile> profiles;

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
