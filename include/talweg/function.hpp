// The ways to hand a function of several variables to `minimize`, `root` and `gradient`.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "talweg/expression.hpp"

namespace talweg {

struct Tape;

namespace traced {

/// What a generic lambda is called with. `p[i]` is one variable. `p` itself, a slice or a column
/// has a value for each row, and `sum` or `mean` makes one value of it; such code stays small and
/// runs as vector code however many variables there are:
///
///     [](auto p) {
///       auto a = p.slice(0, p.size() - 1), b = p.slice(1, p.size() - 1);
///       return sum(100 * square(b - a * a) + square(1 - a));
///     }
class Variables : public Expr {
 public:
  explicit Variables(Tape& tape);

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] Expr operator[](std::size_t index) const;
  /// Row i is variable `first + i * stride`.
  [[nodiscard]] Expr slice(std::size_t first, std::size_t count, std::ptrdiff_t stride = 1) const;
  /// A copy of some data, with a row for each value.
  [[nodiscard]] Expr column(std::span<const double> values) const;

 private:
  Tape* tape_;
};

}  // namespace traced

using traced::Variables;

template <class Code>
concept TraceableCode = std::invocable<Code, const Variables&>;

/// Code that is called once, to record what it computes. It returns an Expr, or a range of them.
struct Traced {
  template <TraceableCode Code>
  explicit Traced(Code given)
      : code([given = std::move(given)](const Variables& variables) {
          const auto results = given(variables);
          if constexpr (std::convertible_to<decltype(results), Expr>) {
            return std::vector<Expr>(1, results);
          } else {
            return std::vector<Expr>(results.begin(), results.end());
          }
        }) {}

  std::function<std::vector<Expr>(const Variables&)> code;
};

/// Opaque code for one value. Only `value` or `value_and_gradient` is needed: what is left out is
/// estimated by differences. Callbacks are only ever called on the caller's thread, and an
/// exception thrown by one passes through the solver.
struct Callbacks {
  using Point = std::span<const double>;

  std::function<double(Point x)> value;
  std::function<double(Point x, std::span<double> gradient)> value_and_gradient;
  /// Fills the n by n matrix of second derivatives.
  std::function<void(Point x, std::span<double> hessian)> hessian;
  std::function<void(Point x, Point direction, std::span<double> product)> hessian_times;
};

/// Opaque code for several values: the sides of constraints, or a system of equations.
struct VectorCallbacks {
  std::size_t count = 1;
  std::function<void(std::span<const double> x, std::span<double> values)> values;
  /// Optional. Fills `count` rows, each with one derivative for each variable.
  std::function<void(std::span<const double> x, std::span<double> jacobian)> jacobian;
};

/// A function to minimize or differentiate. It converts from
///
///     "(1 - x)^2 + 100*(y - x^2)^2"                                  a formula
///     [](auto p) { return square(1 - p[0]) + exp(p[1]); }            a generic lambda
///     [](std::span<const double> x) { return ...; }                  a callback
///     [](std::span<const double> x, std::span<double> gradient) {}   one that fills the gradient
///     Callbacks{...}                                                 one with second derivatives
class Function {
 public:
  using Form = std::variant<std::string, Traced, Callbacks>;

  Function(const char* formula) : form_(std::string(formula)) {}
  Function(std::string formula) : form_(std::move(formula)) {}
  Function(Callbacks callbacks) : form_(std::move(callbacks)) {}
  Function(Traced code) : form_(std::move(code)) {}
  template <TraceableCode Code>
  Function(Code code) : form_(Traced(std::move(code))) {}
  template <class Code>
    requires(!TraceableCode<Code> && std::invocable<Code, std::span<const double>>)
  Function(Code code) : form_(Callbacks{.value = std::move(code)}) {}
  template <std::invocable<std::span<const double>, std::span<double>> Code>
  Function(Code code) : form_(Callbacks{.value_and_gradient = std::move(code)}) {}

  [[nodiscard]] const Form& form() const { return form_; }

 private:
  Form form_;
};

}  // namespace talweg
