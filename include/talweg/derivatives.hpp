// Derivatives, as values and as formulas; and a check on a gradient written by hand.
//
//   talweg::gradient([](auto p) { return p[0] * exp(p[1]); }, {2, 0});   // {1, 2}
//   talweg::differentiate("a*exp(b)").gradient_formulas;                 // {"exp(b)", "a*exp(b)"}
//
// Those of a formula or a generic lambda are exact. Those of a callback are estimated by
// differences.
#pragma once

#include <string>
#include <vector>

#include "talweg/minimize.hpp"

namespace talweg {

[[nodiscard]] std::vector<double> gradient(const Function& function, const Values& at);
/// n by n.
[[nodiscard]] std::vector<double> hessian(const Function& function, const Values& at);

struct Derivatives {
  std::string model;
  std::vector<std::string> names;
  /// Empty for a callback, and for code that uses slices.
  std::vector<std::string> gradient_formulas;
  std::vector<std::string> hessian_formulas;

  /// The variables that were given no value. If there are any, there are only formulas.
  std::vector<std::string> unvalued;
  std::vector<double> x;
  double value = unknown;
  std::vector<double> gradient;
  std::vector<double> hessian;

  DataUse data;
  std::vector<Warning> warnings;

  /// Whether the value and the gradient, if there are any, are finite.
  [[nodiscard]] bool converged() const;
};

[[nodiscard]] std::string to_text(const Derivatives& found);
[[nodiscard]] std::string to_json(const Derivatives& found);

/// The derivatives at `options.start`, with the Hessian if `options.hessian` is set. The options
/// for data, fixes, ties and penalties apply as they do to `minimize`.
[[nodiscard]] Derivatives differentiate(const Function& function,
                                        const MinimizeOptions& options = {});

struct GradientCheck {
  std::vector<double> given;
  /// By extrapolated differences of the function's values, with an estimate of their own error.
  std::vector<double> estimated;
  std::vector<double> uncertainty;
  /// The entries that differ by more than that explains.
  std::vector<std::size_t> wrong;
  std::string message;

  [[nodiscard]] bool passed() const { return wrong.empty(); }
};

/// Compares the gradient that a function gives at x with differences of its values.
[[nodiscard]] GradientCheck check_gradient(const Function& function, const Values& at);

}  // namespace talweg
