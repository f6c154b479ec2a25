// Random expressions that are smooth and finite everywhere.
#pragma once

#include <span>

#include "core/random.hpp"
#include "talweg/expression.hpp"

namespace talweg::testing {

inline Expr random_expression(Random& random, std::span<const Expr> leaves, int depth) {
  if (depth == 0) {
    return random.below(5) == 0 ? Expr(random.uniform(-2, 2)) : leaves[random.below(leaves.size())];
  }
  const Expr a = random_expression(random, leaves, depth - 1);
  const Expr b = random_expression(random, leaves, static_cast<int>(random.below(depth)));
  const Expr positive = 1 + b * b;
  const Expr small = tanh(a) / 2;
  const Expr choices[] = {a + b,
                          a - b,
                          a * b,
                          a / positive,
                          -a,
                          a * a - b,
                          (a - b) * a,
                          b * b * b,
                          a * a + a * b,
                          exp(small * tanh(b)),
                          log(positive),
                          sqrt(positive) * a,
                          sin(a),
                          cos(a),
                          tan(small),
                          atan(a),
                          pow(positive, small),
                          pow(positive, -1.5),
                          asin(small),
                          acos(small),
                          atanh(small),
                          asinh(a),
                          acosh(1 + positive),
                          sinh(small),
                          cosh(small),
                          erf(a),
                          erfc(a),
                          erfcx(small),
                          expm1(small),
                          log1p(small),
                          log10(positive),
                          log2(positive),
                          lgamma(positive),
                          cbrt(positive),
                          atan2(a, positive),
                          where(positive > 0, a, log(-positive)),
                          max(positive, small),
                          abs(-positive)};
  return choices[random.below(std::size(choices))];
}

}  // namespace talweg::testing
