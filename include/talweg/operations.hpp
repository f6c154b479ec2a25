// The one table of elementwise operations. The parser, the printer, the derivatives, the vector
// code, the GPU code and the functions of Expr are all generated from it.
#pragma once

// X(name, arity, symbol, value, partial derivatives...)
//
// The operands are a, b and c. `symbol` is the operator's spelling, or "" for a function, which
// formulas call by its name. `value` is written in the words of src/kernel/number.hpp, with N the
// number type. The partial derivatives are formulas in the operands and the value v. Those of
// `min`, `max` and `where` are conditions: the derivative is selected, not multiplied.
// The `wofz` operations are the parts of the Faddeeva function w(a + ib) and of its derivative.
// `norm` and `pow_by_log` (a^b, where c is log(a)) come only from rewriting.
// clang-format off
#define TALWEG_OPERATIONS(X)                                                                     \
  X(add,         2, "+",   a + b,                                    1, 1)                       \
  X(subtract,    2, "-",   a - b,                                    1, -1)                      \
  X(multiply,    2, "*",   a * b,                                    b, a)                       \
  X(divide,      2, "/",   a / b,                                    1 / b, -v / b)              \
  X(negate,      1, "-",   -a,                                       -1)                         \
  X(square,      1, "^2",  a * a,                                    2 * a)                      \
  X(pow,         2, "^",   pow(a, b),           b * pow(a, b - 1), where(a == 0, 0, v * log(a))) \
  X(pow_by_log,  3, "",    power_from_log(a, b, c),                  0, 0, 0)                    \
  X(less,        2, "<",   where(a < b, N(1), N(0)),                 0, 0)                       \
  X(at_most,     2, "<=",  where(a <= b, N(1), N(0)),                0, 0)                       \
  X(equal,       2, "==",  where(a == b, N(1), N(0)),                0, 0)                       \
  X(unequal,     2, "!=",  where(a == b, N(0), N(1)),                0, 0)                       \
  X(both,        2, "and", where(a == N(0) || b == N(0), N(0), N(1)), 0, 0)                      \
  X(either,      2, "or",  where(a == N(0) && b == N(0), N(0), N(1)), 0, 0)                      \
  X(where,       3, "",    where(a == N(0), c, b),                   0, a, a == 0)               \
  X(min,         2, "",    where(b == b, smaller(a, b), b),          a <= b, b < a)              \
  X(max,         2, "",    where(b == b, larger(a, b), b),           b <= a, a < b)              \
  X(abs,         1, "",    abs(a),                                   sign(a))                    \
  X(sign,        1, "",    where(a > N(0), N(1), where(a < N(0), N(-1), a)), 0)                  \
  X(floor,       1, "",    floor(a),                                 0)                          \
  X(mod,         2, "",    modulo(a, b),                             1, floor(0.5 + (v - a) / b)) \
  X(sqrt,        1, "",    sqrt(a),                                  0.5 / v)                    \
  X(norm,        1, "",    sqrt(a),                                  where(v == 0, 0, 0.5 / v))  \
  X(cbrt,        1, "",    cbrt(a),                                  1 / (3 * v * v))            \
  X(exp,         1, "",    exp(a),                                   v)                          \
  X(expm1,       1, "",    expm1(a),                                 exp(a))                     \
  X(log,         1, "",    log(a),                                   1 / a)                      \
  X(log1p,       1, "",    log1p(a),                                 1 / (1 + a))                \
  X(log2,        1, "",    log2(a),                                  1.4426950408889634074 / a)  \
  X(log10,       1, "",    log10(a),                                 0.43429448190325182765 / a) \
  X(sin,         1, "",    sin(a),                                   cos(a))                     \
  X(cos,         1, "",    cos(a),                                   -sin(a))                    \
  X(tan,         1, "",    tan(a),                                   1 + v * v)                  \
  X(asin,        1, "",    asin(a),                                  1 / sqrt(1 - a * a))        \
  X(acos,        1, "",    acos(a),                                  -1 / sqrt(1 - a * a))       \
  X(atan,        1, "",    atan(a),                                  1 / (1 + a * a))            \
  X(atan2,       2, "",    atan2(a, b),               b / (a * a + b * b), -a / (a * a + b * b)) \
  X(sinh,        1, "",    sinh(a),                                  cosh(a))                    \
  X(cosh,        1, "",    cosh(a),                                  sinh(a))                    \
  X(tanh,        1, "",    tanh(a),                                  1 - v * v)                  \
  X(asinh,       1, "",    asinh(a),                                 1 / sqrt(a * a + 1))        \
  X(acosh,       1, "",    acosh(a),                                 1 / sqrt(a * a - 1))        \
  X(atanh,       1, "",    atanh(a),                                 1 / (1 - a * a))            \
  X(erf,         1, "",    erf(a),                        1.1283791670955125739 * exp(-(a * a))) \
  X(erfc,        1, "",    erfc(a),                      -1.1283791670955125739 * exp(-(a * a))) \
  X(erfcx,       1, "",    scaled_erfc(a),                    2 * a * v - 1.1283791670955125739) \
  X(lgamma,      1, "",    lgamma(a),                                polygamma(0, a))            \
  X(polygamma,   2, "",    polygamma_of(a, b),                       0, polygamma(a + 1, b))     \
  X(wofz_real,   2, "",    faddeeva(a, b).real,   wofz_slope_real(a, b), -wofz_slope_imag(a, b)) \
  X(wofz_imag,   2, "",    faddeeva(a, b).imag,   wofz_slope_imag(a, b), wofz_slope_real(a, b))  \
  X(wofz_slope_real, 2, "", faddeeva_slope(a, b).real,                                           \
    -2 * (wofz_real(a, b) + a * v - b * wofz_slope_imag(a, b)),                                  \
    2 * (wofz_imag(a, b) + b * v + a * wofz_slope_imag(a, b)))                                   \
  X(wofz_slope_imag, 2, "", faddeeva_slope(a, b).imag,                                           \
    -2 * (wofz_imag(a, b) + a * v + b * wofz_slope_real(a, b)),                                  \
    -2 * (wofz_real(a, b) - b * v + a * wofz_slope_real(a, b)))
// clang-format on

namespace talweg {

enum class Op : unsigned char {
#define TALWEG_NAME(name, ...) name,
  TALWEG_OPERATIONS(TALWEG_NAME)
#undef TALWEG_NAME
  // Across rows.
  sum,
  cumsum,
  convolve,
  interp,
  interp_slope,
  gather,
  scatter,
  call,
  // Leaves.
  constant,
  symbol,
  parameter,
  row_count,
  column,
  window,
};

}  // namespace talweg
