// The methods that can be asked for by name, in one table.
#pragma once

#include <string_view>

// X(enumerator, name, traits). The traits are the fields of `descent::MethodTraits` that differ
// from a line search on any number of variables; only the library reads them. docs/minimizing.md
// describes each method, and `compare` runs them in this order.
// clang-format off
#define TALWEG_METHODS(X)                                                                          \
  X(lm,          "lm",          .rule = Rule::trust_region)                                        \
  X(newton,      "newton",      .rule = Rule::trust_region, .direction = make<PlainNewton>)        \
  X(interior_point, "interior-point", .rule = Rule::interior, .most_compared = 0)                  \
  X(bfgs,        "bfgs",        .direction = make<Bfgs>, .most = 5000, .most_compared = 1000)      \
  X(lbfgs,       "lbfgs",       .direction = make_lbfgs)                                           \
  X(cg,          "cg",          .direction = make<ConjugateGradient>, .flatness = 0.1)             \
  X(gd,          "gd",          .rule = Rule::update, .direction = make<Steepest>, .flatness = 0.1) \
  X(momentum,    "momentum",    .rule = Rule::update)                                              \
  X(nesterov,    "nesterov",    .rule = Rule::update)                                              \
  X(adam,        "adam",        .rule = Rule::update)                                              \
  X(sgd,         "sgd",         .rule = Rule::update)                                              \
  X(nelder_mead, "nelder-mead", .rule = Rule::simplex, .most = 1000, .most_compared = 20)          \
  X(quadratic,   "quadratic",   .rule = Rule::interpolation, .most = 100, .most_compared = 20)     \
  X(de,          "de",          .rule = Rule::search, .most = 1000, .most_compared = 50)           \
  X(grid,        "grid",        .rule = Rule::search, .most = 1000, .most_compared = 4)           \
  X(hopping,     "hopping",     .rule = Rule::search, .most_compared = 0)
// clang-format on

namespace talweg {

enum class Method {
  automatic,  ///< Chosen from the problem.
#define TALWEG_ENUMERATOR(enumerator, ...) enumerator,
  TALWEG_METHODS(TALWEG_ENUMERATOR)
#undef TALWEG_ENUMERATOR
};

/// The name that `--method` takes: "nelder-mead". `Method::automatic` is "auto".
[[nodiscard]] std::string_view to_string(Method method);

/// The method of that name; an empty name is `Method::automatic`. Throws InputError otherwise.
[[nodiscard]] Method method_named(std::string_view name);

}  // namespace talweg
