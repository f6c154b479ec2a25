// The methods that can be asked for by name.
#pragma once

#include <string_view>

namespace talweg {

enum class Method {
  automatic,    ///< Chosen from the problem.
  lm,           ///< Levenberg-Marquardt, for a sum of squares.
  gd,           ///< Gradient descent.
  momentum,     ///< Polyak's heavy ball.
  nesterov,     ///< Nesterov's accelerated gradient.
  adam,         ///< Kingma and Ba's Adam.
  sgd,          ///< Gradient descent on minibatches of a sum's rows.
  cg,           ///< Nonlinear conjugate gradients (Polak-Ribiere+).
  bfgs,         ///< Quasi-Newton, with a dense inverse Hessian.
  lbfgs,        ///< Quasi-Newton, in memory linear in the variables.
  newton,       ///< Newton's method in a trust region.
  nelder_mead,  ///< The simplex search, which needs no derivatives.
  grid,         ///< Every point of a grid over the bounds.
  de,           ///< Differential evolution inside the bounds.
};

/// The name that `--method` takes: "nelder-mead". `Method::automatic` is "auto".
[[nodiscard]] std::string_view to_string(Method method);

/// The method of that name; an empty name is `Method::automatic`. Throws InputError otherwise.
[[nodiscard]] Method method_named(std::string_view name);

}  // namespace talweg
