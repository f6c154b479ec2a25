// The exponentials of a curve: exp(-k*x), 2^(x/T), b^x, exp(-E/x) and x^b.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "expr/graph.hpp"

namespace talweg {

/// What an exponential varies with: a column, or a short formula of columns such as x - 2000.
struct Abscissa {
  NodeId node = Graph::zero;
  /// Whether it is the base of a power.
  bool must_be_positive = false;

  bool operator==(const Abscissa&) const = default;
};

struct Exponential {
  /// A term of the exponent: a uniform rate times the abscissa, or divided by it.
  struct Term {
    NodeId node = Graph::zero;
    double sign = 1;
    Abscissa abscissa;
    bool divides = false;
  };

  NodeId node = Graph::zero;
  /// For x^b, one term, which is the exponent.
  std::vector<Term> terms;
};

/// Those whose exponent is 0 at the origin. One such as exp(-k*(x - t)) has an origin of its own.
[[nodiscard]] std::vector<Exponential> exponentials_of(const Graph& graph, NodeId curve);

/// Each abscissa once, in the order of their formulas with these names for the columns.
[[nodiscard]] std::vector<Abscissa> abscissas_of(const Graph& graph, NodeId curve,
                                                 std::span<const std::string> columns);

/// An exponential is `node` times the exp of the uniform `logarithm`.
struct Recentred {
  NodeId node = Graph::zero;
  NodeId logarithm = Graph::zero;
};

/// Measures each term's abscissa from its reference, which is uniform; or from 0 if that is zero.
[[nodiscard]] Recentred recentre(Graph& graph, const Exponential& exponential,
                                 std::span<const NodeId> references);

}  // namespace talweg
