// The losses on a linear score with a link: logistic, and Poisson with a log link.
#pragma once

#include "kernel/number.hpp"

namespace talweg {

/// A row's loss, and its first two derivatives by the score.
template <class Number>
struct ScoreLoss {
  Number value;
  Number slope;
  Number curvature;
};

/// (atanh(z) - z) / z³, by its series, to rounding for |z| <= 1/3.
template <class Number>
[[gnu::always_inline]] TALWEG_KERNEL Number atanh_tail(Number z) {
  const Number square = z * z;
  const Number fourth = square * square;
  Number even(1. / 31);
  Number odd(1. / 33);
#pragma GCC unroll 8
  for (int power = 27; power >= 3; power -= 4) {
    even = fma(even, fourth, Number(1. / power));
    odd = fma(odd, fourth, Number(1. / (power + 2)));
  }
  return fma(odd, square, even);
}

/// log(1 + exp(-score)) for a row of the `positive` class, and log(1 + exp(score)) for another,
/// whose slope is therefore the probability of the positive class. The value is 0 unless
/// `with_value`.
template <class Number, class Condition>
[[gnu::always_inline]] TALWEG_KERNEL ScoreLoss<Number> logistic_loss(Number score,
                                                                     Condition positive,
                                                                     bool with_value) {
  const Number zero(0);
  const Number one(1);
  const Number margin = where(positive, score, -score);
  const Number odds = exp(-abs(margin));
  const Number likelier = one / (one + odds);
  const Number miss = where(margin > zero, odds * likelier, likelier);
  ScoreLoss<Number> loss{zero, where(positive, -miss, miss), odds * likelier * likelier};
  if (!with_value) return loss;
  // log(1 + odds) is 2 atanh(z).
  const Number z = odds / (Number(2) + odds);
  loss.value = where(margin > zero, zero, -margin) + fma(z * z, atanh_tail(z), one) * (z + z);
  return loss;
}

/// Half the deviance about the mean exp(score), which is also the curvature. The value is 0 unless
/// `with_value`.
template <class Number>
[[gnu::always_inline]] TALWEG_KERNEL ScoreLoss<Number> poisson_loss(Number score, Number count,
                                                                    bool with_value) {
  const Number mean = exp(score);
  const Number excess = mean - count;
  if (!with_value) return {Number(0), excess, mean};
  // Near the count the terms of the definition cancel, and a series takes over (Loader, 2000).
  const Number z = excess / (mean + count);
  const Number near = z * (excess - (count + count) * z * z * atanh_tail(z));
  const Number far = excess - count * (score - log(where(count > Number(0), count, Number(1))));
  return {where(abs(z) < Number(1. / 3), near, far), excess, mean};
}

}  // namespace talweg
