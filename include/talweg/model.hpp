// A model: a formula, a generic lambda, or an opaque callback.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/expression.hpp"

namespace talweg {

struct ModelDefinition;

/// A model that Talweg cannot see into. Without a Jacobian, derivatives come from differences.
struct Callback {
  using Function = std::function<void(std::span<const double> x, std::span<const double> parameters,
                                      std::span<double> out)>;

  std::vector<std::string> parameters;
  /// Writes the model's value at each x.
  Function values;
  /// Optional. Writes, for each x in turn, the derivatives by all the parameters.
  Function jacobian;
};

/// The parameters that a generic lambda is called with.
class TracedParameters : public std::span<const Expr> {
 public:
  using span::span;

  /// Refuses an index past the end.
  const Expr& operator[](std::size_t index) const;
};

/// Immutable and cheap to copy. It keeps what it has compiled, so reuse it; threads may share it.
class Model {
 public:
  using Traceable = std::function<Expr(Expr, TracedParameters)>;

  /// "a*exp(-k*x) + c", or with a response: "rate ~ Vm*conc/(K + conc)".
  Model(std::string_view formula);
  Model(const char* formula) : Model(std::string_view(formula)) {}
  Model(const std::string& formula) : Model(std::string_view(formula)) {}

  /// A generic lambda of x and `count` parameters, which are named p0, p1, ...
  Model(const Traceable& function, std::size_t count);
  explicit Model(Callback callback);
  explicit Model(std::shared_ptr<const ModelDefinition> definition)
      : definition_(std::move(definition)) {}

  [[nodiscard]] const std::string& formula() const;
  [[nodiscard]] const std::shared_ptr<const ModelDefinition>& definition() const {
    return definition_;
  }

 private:
  std::shared_ptr<const ModelDefinition> definition_;
};

/// p0, p1, ...
[[nodiscard]] std::vector<std::string> numbered_parameters(std::size_t count);

template <class Function>
concept TraceableCurve = std::invocable<Function, Expr, TracedParameters>;

template <class Function>
concept CurveFunction =
    TraceableCurve<Function> || std::invocable<Function, double, std::span<const double>>;

/// Traces a generic function of (x, p). One that takes only doubles becomes a callback.
template <CurveFunction Function>
[[nodiscard]] Model to_model(const Function& function, std::size_t count) {
  if constexpr (TraceableCurve<Function>) {
    return {Model::Traceable(function), count};
  } else {
    const auto values = [function](std::span<const double> x, std::span<const double> p,
                                   std::span<double> out) {
      for (std::size_t row = 0; row < x.size(); ++row) out[row] = function(x[row], p);
    };
    return Model(Callback{.parameters = numbered_parameters(count), .values = values});
  }
}

}  // namespace talweg
