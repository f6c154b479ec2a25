// How one row enters a fit, written once for graph nodes and for plain numbers.
#pragma once

#include "kernel/loss.hpp"
#include "talweg/expression.hpp"

namespace talweg {

/// Least squares on `residual`, with the model's derivatives times `factor`, has the loss's
/// gradient.
template <class Number>
struct WeightedRow {
  Number factor;
  Number residual;
  Number cost;
};

/// `precision` is 1/sigma, or the root of a weight.
template <class Number>
WeightedRow<Number> weigh_row(Loss loss, Number model, Number response, Number precision,
                              Number scale) {
  const Number residual = (model - response) * precision;
  Charge<Number> charge = robust_charge(loss, residual, scale);
  if (loss == Loss::poisson) {
    charge = poisson_charge(model, response);
    charge.cost = charge.cost * precision * precision;
  }
  const Number root = sqrt(charge.weight);
  return {precision * root, residual * root, charge.cost};
}

struct PreparedModel;

/// A row of a bound model, in its own graph or a copy of that.
[[nodiscard]] WeightedRow<Expr> weighted_row(const PreparedModel& prepared, Graph& graph);

}  // namespace talweg
