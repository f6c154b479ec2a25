// The losses, each as a cost and a weight.
#pragma once

#include "kernel/number.hpp"
#include "talweg/loss.hpp"

namespace talweg {

/// A row's cost, and the weight w that makes 2·w·r its derivative by the residual r. Least squares
/// on rows scaled by sqrt(w) then has the loss's own gradient.
template <class Number>
struct Charge {
  Number cost;
  Number weight;
};

template <class Number>
TALWEG_KERNEL Charge<Number> robust_charge(Loss loss, Number residual, Number scale) {
  const Number one(1);
  const Number area = scale * scale;
  const Number u = residual / scale;
  const Number z = u * u;
  switch (loss) {
    case Loss::huber:
      return {where(z <= one, residual * residual, scale * (Number(2) * abs(residual) - scale)),
              where(z <= one, one, one / abs(u))};
    case Loss::soft_l1:
      return {area * Number(2) * z / (sqrt(one + z) + one), one / sqrt(one + z)};
    case Loss::cauchy:
      return {area * log1p(z), one / (one + z)};
    case Loss::arctan:
      return {area * atan(z), one / (one + z * z)};
    case Loss::tukey: {
      const Number inside = where(z > one, one, z);
      return {area * inside * (one - inside + inside * inside / Number(3)),
              (one - inside) * (one - inside)};
    }
    case Loss::welsch:
      return {-area * expm1(-z), exp(-z)};
    default:
      return {residual * residual, one};
  }
}

/// Half of a robust cost's second derivative, as a share of the weight. It is at most 1.
template <class Number>
TALWEG_KERNEL Number curvature_share(Loss loss, Number residual, Number scale) {
  const Number zero(0);
  const Number one(1);
  const Number u = residual / scale;
  const Number z = u * u;
  switch (loss) {
    case Loss::huber:
      return where(z <= one, one, zero);
    case Loss::soft_l1:
      return one / (one + z);
    case Loss::cauchy:
      return Number(2) / (one + z) - one;
    case Loss::arctan:
      return Number(4) / (one + z * z) - Number(3);
    case Loss::tukey:
      return where(z < one, (one - Number(5) * z) / (one - z), zero);
    case Loss::welsch:
      return one - Number(2) * z;
    default:
      return one;
  }
}

/// The cost is not finite where the model is negative, or zero under a count that is not.
template <class Number>
TALWEG_KERNEL Charge<Number> poisson_charge(Number model, Number count) {
  const Number zero(0);
  const Number excess = model - count;
  const Number ratio = model / count;
  // Near 1, what rounding took from the ratio is put back, as in log1p.
  const Number lost = (excess / count - (ratio - Number(1))) * (count / model);
  const Number ratio_log = log(ratio) + where(ratio < Number(0.5), zero, lost);
  const Number empty = where(model < zero, sqrt(Number(-1)), model);
  return {Number(2) * where(count > zero, excess - count * ratio_log, empty),
          where(model > Number(1e-300), Number(1) / model, zero)};
}

/// For one trial, of which the proportion `successes` succeeded. The cost is not finite where that
/// exceeds 1, nor where the successes or the failures could not be counts about the model.
template <class Number>
TALWEG_KERNEL Charge<Number> binomial_charge(Number model, Number successes) {
  const Number one(1);
  const Charge<Number> won = poisson_charge(model, successes);
  const Charge<Number> lost = poisson_charge(one - model, one - successes);
  return {where(successes > one, sqrt(one - successes), won.cost + lost.cost),
          won.weight + lost.weight};
}

}  // namespace talweg
