// Formulas in a fit's parameters: derived quantities, constraints and penalties.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg {

/// Everything that a result reports: the parameters in order, then the derived quantities.
class Quantities {
 public:
  Quantities(const PreparedModel& prepared, std::span<const Definition> derive);

  /// A formula that was parsed into `graph`, in terms of the slots. `what` names it in a refusal.
  [[nodiscard]] NodeId bind(NodeId parsed, std::string_view what);
  /// The same for one that may have a value in each row: it may also name the model's predictors,
  /// its response, and `fit`, the model's value.
  [[nodiscard]] NodeId bind_in_rows(NodeId parsed, std::string_view what);

  /// Whether the node depends on no free slot but those that are marked.
  [[nodiscard]] bool reads_only(NodeId node, std::span<const char> marked) const;

  [[nodiscard]] std::size_t size() const { return nodes.size(); }
  [[nodiscard]] std::size_t free_count() const { return free_count_; }
  [[nodiscard]] Expansion at(std::span<const double> slots) const;

  /// The prepared model's, with more nodes.
  Graph graph;
  std::vector<std::string> names;
  std::vector<NodeId> nodes;
  /// By parameter: for the amplitude of a centred exponential, the logarithm of its size.
  std::vector<NodeId> logarithms;

 private:
  std::vector<Parameter> known_;
  std::vector<Parameter> known_in_rows_;
  std::size_t free_count_;
  Program program_;
};

/// The standard error of a quantity with this gradient, where the variance is 1.
[[nodiscard]] double unit_error(const squares::Determination& found,
                                std::span<const double> gradient);

/// The parameters, and then the derived quantities.
[[nodiscard]] std::vector<Estimate*> estimates_of(FitResult& result);

/// For derived quantities.
[[nodiscard]] Warning not_finite_warning(const std::vector<std::string>& names);

/// A program for the values of uniform nodes, and then each one's derivatives by the free slots.
[[nodiscard]] Program compile_with_slopes(Graph& graph, std::span<const NodeId> nodes,
                                          std::size_t free_count);
[[nodiscard]] Expansion run_with_slopes(const Program& program, std::size_t nodes,
                                        std::span<const double> slots);

}  // namespace talweg
