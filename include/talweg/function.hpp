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

namespace talweg {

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
///     [](std::span<const double> x) { return ...; }                  a callback
///     [](std::span<const double> x, std::span<double> gradient) {}   one that fills the gradient
///     Callbacks{...}                                                 one with second derivatives
class Function {
 public:
  using Form = std::variant<std::string, Callbacks>;

  Function(const char* formula) : form_(std::string(formula)) {}
  Function(std::string formula) : form_(std::move(formula)) {}
  Function(Callbacks callbacks) : form_(std::move(callbacks)) {}
  template <std::invocable<std::span<const double>> Code>
  Function(Code code) : form_(Callbacks{.value = std::move(code)}) {}
  template <std::invocable<std::span<const double>, std::span<double>> Code>
  Function(Code code) : form_(Callbacks{.value_and_gradient = std::move(code)}) {}

  [[nodiscard]] const Form& form() const { return form_; }

 private:
  Form form_;
};

}  // namespace talweg
