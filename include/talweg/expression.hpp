// The number type that a generic lambda is called with, so that Talweg can record what it computes.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "talweg/operations.hpp"

namespace talweg {

class Graph;
using NodeId = std::int32_t;

// A namespace of their own keeps these functions from hiding those of <cmath>. Call them without a
// prefix: `exp(-k * x)`.
namespace traced {

/// A constant, or a node of a graph. It does not convert to bool, so a branch on a traced value
/// does not compile, rather than being frozen one way: write `where(x < c, a, b)`.
class Expr {
 public:
  Expr(double value = 0) : value_(value) {}
  Expr(Graph& graph, NodeId node) : graph_(&graph), node_(node) {}

  /// Null for a constant.
  [[nodiscard]] Graph* graph() const { return graph_; }
  /// Its node in that graph, which a constant is added to.
  [[nodiscard]] NodeId node_in(Graph& graph) const;

  static Expr apply(Op op, const Expr& a, const Expr& b = {}, const Expr& c = {});

 private:
  Graph* graph_ = nullptr;
  NodeId node_ = 0;
  double value_ = 0;
};

#define TALWEG_FUNCTION_1(name) \
  inline Expr name(const Expr& a) { return Expr::apply(Op::name, a); }
#define TALWEG_FUNCTION_2(name) \
  inline Expr name(const Expr& a, const Expr& b) { return Expr::apply(Op::name, a, b); }
#define TALWEG_FUNCTION_3(name)                                   \
  inline Expr name(const Expr& a, const Expr& b, const Expr& c) { \
    return Expr::apply(Op::name, a, b, c);                        \
  }
#define TALWEG_FUNCTION(name, arity, ...) TALWEG_FUNCTION_##arity(name)
TALWEG_OPERATIONS(TALWEG_FUNCTION)
/// The sum over rows.
TALWEG_FUNCTION_1(sum)
/// The running sum over rows.
TALWEG_FUNCTION_1(cumsum)
/// Row i is the sum over j of a[i - j]·b[j].
TALWEG_FUNCTION_2(convolve)
/// At a, the broken line through the points (b, c), held level beyond its ends.
TALWEG_FUNCTION_3(interp)
#undef TALWEG_FUNCTION
#undef TALWEG_FUNCTION_1
#undef TALWEG_FUNCTION_2
#undef TALWEG_FUNCTION_3

[[nodiscard]] Expr mean(const Expr& a);

/// Any function that formulas have, by name.
[[nodiscard]] Expr call(std::string_view name, std::span<const Expr> arguments);

inline Expr operator+(const Expr& a, const Expr& b) { return add(a, b); }
inline Expr operator-(const Expr& a, const Expr& b) { return subtract(a, b); }
inline Expr operator*(const Expr& a, const Expr& b) { return multiply(a, b); }
inline Expr operator/(const Expr& a, const Expr& b) { return divide(a, b); }
inline Expr operator+(const Expr& a) { return a; }
inline Expr operator-(const Expr& a) { return negate(a); }
inline Expr& operator+=(Expr& a, const Expr& b) { return a = a + b; }
inline Expr& operator-=(Expr& a, const Expr& b) { return a = a - b; }
inline Expr& operator*=(Expr& a, const Expr& b) { return a = a * b; }
inline Expr& operator/=(Expr& a, const Expr& b) { return a = a / b; }
inline Expr operator<(const Expr& a, const Expr& b) { return less(a, b); }
inline Expr operator>(const Expr& a, const Expr& b) { return less(b, a); }
inline Expr operator<=(const Expr& a, const Expr& b) { return at_most(a, b); }
inline Expr operator>=(const Expr& a, const Expr& b) { return at_most(b, a); }
inline Expr operator==(const Expr& a, const Expr& b) { return equal(a, b); }
inline Expr operator!=(const Expr& a, const Expr& b) { return unequal(a, b); }
inline Expr operator&&(const Expr& a, const Expr& b) { return both(a, b); }
inline Expr operator||(const Expr& a, const Expr& b) { return either(a, b); }
inline Expr operator!(const Expr& a) { return equal(a, 0); }

}  // namespace traced

using traced::Expr;

}  // namespace talweg
