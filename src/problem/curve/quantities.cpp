// Formulas in a fit's parameters: derived quantities, constraints and penalties.
#include "problem/curve/quantities.hpp"

#include <algorithm>
#include <numbers>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "expr/parser.hpp"

namespace talweg {

Quantities::Quantities(const PreparedModel& prepared, std::span<const Definition> derive)
    : graph(prepared.graph), free_count_(prepared.free_count) {
  for (const PreparedParameter& parameter : prepared.parameters) {
    names.push_back(parameter.name);
    nodes.push_back(parameter.node);
  }
  for (const auto& [name, formula] : derive) {
    if (std::ranges::count(names, name) > 0)
      fail("'{}' cannot be derived: that name is already taken", name);
    nodes.push_back(
        bind(parse_expression(graph, formula), fmt::format("the formula for '{}'", name)));
    names.push_back(name);
  }
  program_ = compile_with_slopes(graph, nodes, prepared.free_count);
}

NodeId Quantities::bind(NodeId parsed, std::string_view what) {
  if (!is_row_by_row(graph, {&parsed, 1})) fail("{} may use only parameters, not rows", what);
  return substitute(graph, {&parsed, 1}, [&](NodeId, const Node& leaf) {
    const Symbol symbol = graph.symbols()[leaf.index];
    const auto found = std::ranges::find(names, symbol.name);
    if (found != names.end() && !symbol.equals_text) return nodes[found - names.begin()];
    if (symbol.name == "pi" || symbol.name == "π") return graph.constant(std::numbers::pi);
    if (symbol.is_base) return graph.constant(std::numbers::e);
    fail("{} uses '{}', but may use only {}{}", what, symbol.name, list_in_words(names),
         suggestion(symbol.name, names));
  })[0];
}

bool Quantities::reads_only(NodeId node, std::span<const char> marked) const {
  return std::ranges::all_of(leaves_used(graph, {&node, 1}, Op::parameter), [&](std::size_t slot) {
    return slot >= free_count_ || marked[slot] != 0;
  });
}

Expansion Quantities::at(std::span<const double> slots) const {
  return run_with_slopes(program_, size(), slots);
}

Program compile_with_slopes(Graph& graph, std::span<const NodeId> nodes, std::size_t free_count) {
  Outputs outputs = {.values = {nodes.begin(), nodes.end()}};
  Differentiator differentiator(graph, nodes);
  outputs.values.resize(nodes.size() * (1 + free_count));
  for (std::size_t slot = 0; slot < free_count; ++slot) {
    const std::vector<NodeId> slopes = differentiator.by(graph.parameter(slot));
    for (std::size_t k = 0; k < nodes.size(); ++k)
      outputs.values[nodes.size() + k * free_count + slot] = slopes[k];
  }
  return compile(graph, outputs);
}

Expansion run_with_slopes(const Program& program, std::size_t nodes,
                          std::span<const double> slots) {
  Expansion expansion = {.values = std::vector<double>(program.values.size())};
  Evaluator(program).run(slots, {.values = expansion.values});
  expansion.slopes.assign(expansion.values.begin() + static_cast<std::ptrdiff_t>(nodes),
                          expansion.values.end());
  expansion.values.resize(nodes);
  return expansion;
}

std::vector<Estimate*> estimates_of(FitResult& result) {
  std::vector<Estimate*> all;
  for (auto* list : {&result.parameters, &result.derived}) {
    for (Estimate& estimate : *list) all.push_back(&estimate);
  }
  return all;
}

}  // namespace talweg
