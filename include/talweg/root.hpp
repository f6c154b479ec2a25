// Solving one equation, or a system with as many equations as unknowns.
//
//   talweg::root("x^2 - 2", {.start = {1}});
//   talweg::root({"x^2 + y^2 == 4", "y == x"}, {.start = {1, 0.5}});
//   talweg::root([](double x) { return std::cos(x) - x; }, {.box = {{0, 1}}});
//
// `converged` means that the equations are met to rounding error, at a point that is not a pole, a
// jump, a near miss or an underflow.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "talweg/minimize.hpp"
#include "talweg/options.hpp"

namespace talweg {

/// What is to be made zero. A formula may also be a relation, "L == R" or "L = R".
class Equations {
 public:
  using Form = std::variant<std::vector<std::string>, Traced, VectorCallbacks>;

  Equations(const char* formula) : form_(std::vector<std::string>{formula}) {}
  Equations(std::string formula) : form_(std::vector{std::move(formula)}) {}
  Equations(std::initializer_list<std::string> formulas) : form_(std::vector(formulas)) {}
  Equations(std::vector<std::string> formulas) : form_(std::move(formulas)) {}
  Equations(VectorCallbacks callbacks) : form_(std::move(callbacks)) {}
  Equations(Traced code) : form_(std::move(code)) {}
  /// A generic lambda that returns one residual, a slice of them, or an array of them.
  template <TraceableCode Code>
  Equations(Code code) : form_(Traced(std::move(code))) {}
  /// Opaque code in one unknown.
  template <class Code>
    requires(!TraceableCode<Code> && std::invocable<Code, double>)
  Equations(Code code)
      : form_(VectorCallbacks{.values = [code](auto x, auto values) { values[0] = code(x[0]); }}) {}

  [[nodiscard]] const Form& form() const { return form_; }

 private:
  Form form_;
};

enum class RootMethod {
  automatic,  ///< `brent` for one unknown with both bounds and no start; otherwise `newton`.
  newton,     ///< Full Newton steps for as long as they help, and shorter or bracketed ones if not.
  brent,      ///< Brent's method inside the bounds, for one unknown.
  bisection,  ///< Halving inside the bounds, for one unknown.
};

[[nodiscard]] RootMethod root_method_named(std::string_view name);

// clang-format off
#define TALWEG_ROOT_OPTIONS(X)                                                                     \
  X(Values, start, {}, "", "Starts, in order or by name", .flag = none)                            \
  X(std::vector<Bound>, bounds, {}, "x=LO:HI",                                                     \
    "Look only in this range; an end may be open", .flag = "bound")                                \
  X(std::vector<Interval>, box, {}, "",                                                            \
    "Bounds in order: one for each unknown, or one for all", .flag = none, .internal = true)       \
  X(std::vector<NamedValue>, fix, {}, "a=V", "Make a name a constant")                             \
  X(Data, data, {}, "FILE", "The columns that `sum` and `mean` run over")                          \
  X(RootMethod, method, RootMethod::automatic, "NAME", "`newton`, `brent` or `bisection`")         \
  X(std::optional<double>, step, {}, "H", "Take this multiple of each Newton step, with no "       \
    "safeguard: 1 is the textbook's method", .check = positive("the step"))                        \
  X(std::optional<double>, xtol, {}, "X", "Stop when the step, or the bracket, is this small. By " \
    "default a root has every digit", .check = not_negative("xtol"))                               \
  X(std::optional<double>, ftol, {}, "F",                                                          \
    "Stop when the residuals' norm is this small", .check = not_negative("ftol"))                  \
  X(std::optional<std::size_t>, max_iterations, {}, "N",                                           \
    "Stop after this many iterations", .keyword = "max_iter")                                      \
  X(std::optional<std::size_t>, max_evaluations, {}, "N", "Stop at the best point so far after "   \
    "this many evaluations", .check = at_least_one("max-evaluations"))                             \
  X(std::optional<double>, max_seconds, {}, "S", "The same for the time",                          \
    .check = not_negative("max-seconds"))                                                          \
  X(bool, trace, false, "", "Keep every iterate in the result", .flag = none)                      \
  X(std::function<bool(const Iterate&)>, callback, {}, "",                                         \
    "Is given the start and each iterate, and may return false to stop the run", .flag = none)
// clang-format on

struct RootOptions {
  TALWEG_ROOT_OPTIONS(TALWEG_OPTION_FIELD)
};

/// `objective` is the 2-norm of the residuals.
struct RootResult : Result {
  std::vector<std::string> equations;
  /// The unknowns that are not fixed, as in `trace`.
  std::vector<double> x;
  std::vector<double> residuals;
  Trace trace;
};

[[nodiscard]] RootResult root(const Equations& equations, const RootOptions& options = {});

[[nodiscard]] std::string to_text(const RootResult& result);
[[nodiscard]] std::string to_json(const RootResult& result);

}  // namespace talweg
