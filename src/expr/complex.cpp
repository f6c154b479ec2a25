// Complex arithmetic on pairs of real nodes.
#include "expr/complex.hpp"

#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

// x + iy. The graph drops the terms of a part that is zero.
struct Cartesian {
  Expr x;
  Expr y;
};

Cartesian operator*(const Cartesian& a, const Cartesian& b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

Cartesian polar(const Expr& radius, const Expr& angle) {
  return {radius * cos(angle), radius * sin(angle)};
}

Expr squared_modulus(const Cartesian& z) { return square(z.x) + square(z.y); }
Cartesian times_i(const Cartesian& z) { return {-z.y, z.x}; }
Cartesian over_i(const Cartesian& z) { return {z.y, -z.x}; }

Cartesian complex_log(const Cartesian& z, double unit = 1) {
  return {log(squared_modulus(z)) * (unit / 2), atan2(z.y, z.x) * unit};
}

Cartesian complex_sinh(const Cartesian& z) { return {sinh(z.x) * cos(z.y), cosh(z.x) * sin(z.y)}; }
Cartesian complex_cosh(const Cartesian& z) { return {cosh(z.x) * cos(z.y), sinh(z.x) * sin(z.y)}; }

// In terms of tanh(x) alone, which does not overflow as sinh and cosh do.
Cartesian complex_tanh(const Cartesian& z) {
  const Expr level = tanh(z.x);
  const Expr fade = 1 - square(level);
  const Expr divisor = square(level) + fade * square(cos(z.y));
  return {level / divisor, fade * sin(z.y) * cos(z.y) / divisor};
}

Cartesian complex_quotient(Graph& graph, const Cartesian& a, const Cartesian& b) {
  if (b.y.node_in(graph) == Graph::zero) return {a.x / b.x, a.y / b.x};
  if (b.x.node_in(graph) == Graph::zero) return {a.y / b.y, -a.x / b.y};
  const Cartesian top = a * Cartesian{b.x, -b.y};
  return {top.x / squared_modulus(b), top.y / squared_modulus(b)};
}

Cartesian complex_power(Graph& graph, const Cartesian& z, const Cartesian& n) {
  // Whole powers up to this are products, which need no logarithm.
  constexpr double most_factors = 8;
  if (n.y.node_in(graph) != Graph::zero) {
    const Cartesian exponent = complex_log(z) * n;
    const Cartesian power = polar(exp(exponent.x), exponent.y);
    const Expr vanishes = squared_modulus(z) == 0;
    return {where(vanishes, 0, power.x), where(vanishes, 0, power.y)};
  }
  const Node exponent = graph[n.x.node_in(graph)];
  const double count = std::abs(exponent.value);
  if (exponent.op != Op::constant || count != std::floor(count) || count > most_factors)
    return polar(pow(sqrt(squared_modulus(z)), n.x), n.x * atan2(z.y, z.x));
  Cartesian product = {1, 0};
  for (int k = 0; k < static_cast<int>(count); ++k) product = product * z;
  return exponent.value < 0 ? complex_quotient(graph, {1, 0}, product) : product;
}

// The operations whose value is complex.
Cartesian complex_value(Graph& graph, Op op, const Cartesian& a, const Cartesian& b,
                        const Cartesian& c) {
  const auto is_real = [&](const Cartesian& z) { return z.y.node_in(graph) == Graph::zero; };
  switch (op) {
    case Op::add:
    case Op::subtract:
    case Op::negate:
    case Op::sum:
    case Op::cumsum:
      return {Expr::apply(op, a.x, b.x), Expr::apply(op, a.y, b.y)};
    case Op::multiply:
      return a * b;
    case Op::square:
      return a * a;
    case Op::divide:
      return complex_quotient(graph, a, b);
    case Op::pow:
      return complex_power(graph, a, b);
    case Op::sqrt:
      return complex_power(graph, a, {0.5, 0});
    case Op::exp:
      return polar(exp(a.x), a.y);
    case Op::log:
      return complex_log(a);
    case Op::log2:
      return complex_log(a, std::numbers::log2e);
    case Op::log10:
      return complex_log(a, std::numbers::log10e);
    case Op::sinh:
      return complex_sinh(a);
    case Op::cosh:
      return complex_cosh(a);
    case Op::tanh:
      return complex_tanh(a);
    case Op::sin:
      return over_i(complex_sinh(times_i(a)));
    case Op::cos:
      return complex_cosh(times_i(a));
    case Op::tan:
      return over_i(complex_tanh(times_i(a)));
    case Op::convolve:
      return {convolve(a.x, b.x) - convolve(a.y, b.y), convolve(a.x, b.y) + convolve(a.y, b.x)};
    case Op::where:
    case Op::interp:
      if (is_real(a) && op == Op::where) return {where(a.x, b.x, c.x), where(a.x, b.y, c.y)};
      if (is_real(a) && is_real(b)) return {interp(a.x, b.x, c.x), interp(a.x, b.x, c.y)};
      [[fallthrough]];
    default:
      const Operation& operation = describe(op);
      fail("'{}' cannot take a complex value; use real, imag, abs or arg first",
           operation.symbol.empty() ? operation.name : operation.symbol);
  }
}

}  // namespace

std::vector<ComplexNode> as_complex(std::span<const NodeId> values) {
  std::vector<ComplexNode> all;
  all.reserve(values.size());
  for (const NodeId value : values) all.push_back({value});
  return all;
}

ComplexNode make_complex(Graph& graph, Op op, const ComplexNode& a, const ComplexNode& b,
                         const ComplexNode& c) {
  if (!a.imag && !b.imag && !c.imag) return {graph.make(op, a.real, b.real, c.real)};
  const auto parts = [&](const ComplexNode& z) {
    return Cartesian{{graph, z.real}, {graph, z.imag_or_zero()}};
  };
  const Cartesian u = parts(a);
  const Cartesian v = parts(b);
  if (op == Op::abs) return {sqrt(squared_modulus(u)).node_in(graph)};
  if (op == Op::equal) return {(u.x == v.x && u.y == v.y).node_in(graph)};
  if (op == Op::unequal) return {(u.x != v.x || u.y != v.y).node_in(graph)};
  const Cartesian value = complex_value(graph, op, u, v, parts(c));
  return {value.x.node_in(graph), value.y.node_in(graph)};
}

NodeId argument_of(Graph& graph, const ComplexNode& z) {
  return graph.make(Op::atan2, z.imag_or_zero(), z.real);
}

ComplexNode conjugate_of(Graph& graph, const ComplexNode& z) {
  return z.imag ? ComplexNode{z.real, graph.make(Op::negate, *z.imag)} : z;
}

}  // namespace talweg
