// An operation on whole arrays that brings its own code and its own rules of differentiation, such
// as a matrix product or the solution of a differential equation.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "expr/graph.hpp"

namespace talweg {

/// It has up to three operands and one result, all flat. `concatenate` packs more into one, and
/// `gather` unpacks. The rules build ordinary nodes, so derivatives of any order follow from them.
/// In the rules, a uniform node stands for an array that is filled with it.
class Call : public Rule {
 public:
  using Operands = std::array<std::span<const double>, 3>;

  /// An operand of length 0 is not used.
  Call(std::array<std::size_t, 3> operand_lengths, std::size_t length)
      : operand_lengths(operand_lengths), length(length) {}

  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Writes all of `out`, with NaN where there is no answer. Several threads may call it at once.
  /// The bits must not depend on `threads`.
  virtual void run(const Operands& in, std::span<double> out, int threads) const = 0;

  /// The rate of the node `self`, given those of its operands, which may be Graph::zero.
  [[nodiscard]] virtual NodeId forward(Graph& graph, NodeId self,
                                       const std::array<NodeId, 3>& rates) const = 0;
  /// The adjoint of one operand, given that of `self`.
  [[nodiscard]] virtual NodeId reverse(Graph& graph, NodeId self, NodeId adjoint,
                                       std::size_t operand) const = 0;

  /// Its degree as a polynomial, from those of its operands; 2 stands for anything nonlinear.
  [[nodiscard]] virtual int degree(int a, int b, int c) const { return a + b + c == 0 ? 0 : 2; }

  /// The same by gathers, scatters and arithmetic on arrays of at most `most_rows`, if it can be so
  /// written. That form shows which entries of a Jacobian are zero.
  [[nodiscard]] virtual std::optional<NodeId> written_out(Graph& /*graph*/,
                                                          const std::array<NodeId, 3>& /*in*/,
                                                          std::size_t /*most_rows*/) const {
    return {};
  }

  /// If the first operand and the result are both made of `whole` records, and each record of the
  /// result depends on no other: the same call for `part` records. Otherwise null.
  [[nodiscard]] virtual std::shared_ptr<const Call> for_records(std::size_t /*whole*/,
                                                                std::size_t /*part*/) const {
    return {};
  }

  const std::array<std::size_t, 3> operand_lengths;
  const std::size_t length;
};

}  // namespace talweg
