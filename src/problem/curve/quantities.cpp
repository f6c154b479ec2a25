// Formulas in a fit's parameters: derived quantities, constraints and penalties.
#include "problem/curve/quantities.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"

namespace talweg {

Quantities::Quantities(const PreparedModel& prepared, std::span<const Definition> derive)
    : graph(prepared.graph), known_(prepared.parameters), free_count_(prepared.free_count) {
  const Data no_data;
  Binder binder(graph, no_data);
  append_derived(binder, {}, derive, known_);
  for (const Parameter& quantity : known_) {
    names.push_back(quantity.name);
    nodes.push_back(quantity.node);
  }
  for (const Parameter& parameter : prepared.parameters) {
    NodeId& logarithm = logarithms.emplace_back(Graph::zero);
    if (parameter.exponent == Graph::zero) continue;
    const Expr centred(graph, graph.parameter(parameter.slot));
    logarithm = (log(abs(centred)) + Expr(graph, parameter.exponent)).node_in(graph);
  }
  known_in_rows_ = known_;
  const auto add = [&](const std::string& name, NodeId node) {
    if (std::ranges::count(known_in_rows_, name, &Parameter::name) == 0)
      known_in_rows_.push_back({.name = name, .node = node});
  };
  if (!prepared.callback) {
    for (const auto& [name, column] : prepared.predictors) add(name, graph.column(column));
    const std::vector<std::string>& labels = prepared.column_labels;
    if (prepared.response_column < labels.size()) {
      const bool y_is_taken = std::ranges::count(labels, "y") > 0;
      if (!y_is_taken) add("y", prepared.response);
      if (labels[prepared.response_column].find(' ') == std::string::npos)
        add(labels[prepared.response_column], prepared.response);
    }
    add("fit", prepared.curve);
  }
  program_ = compile_with_slopes(graph, nodes, prepared.free_count);
}

NodeId Quantities::bind(NodeId parsed, std::string_view what) {
  if (!is_row_by_row(graph, {&parsed, 1})) fail("{} may use only parameters, not rows", what);
  const Data no_data;
  Binder binder(graph, no_data);
  return bind_among(binder, {}, parsed, known_, what);
}

NodeId Quantities::bind_in_rows(NodeId parsed, std::string_view what) {
  if (!is_row_by_row(graph, {&parsed, 1})) fail("{} may not read across rows", what);
  const Data no_data;
  Binder binder(graph, no_data);
  return bind_among(binder, {}, parsed, known_in_rows_, what);
}

bool Quantities::reads_only(NodeId node, std::span<const char> marked) const {
  return std::ranges::all_of(leaves_used(graph, {&node, 1}, Op::parameter), [&](std::size_t slot) {
    return slot >= free_count_ || marked[slot] != 0;
  });
}

Expansion Quantities::at(std::span<const double> slots) const {
  return run_with_slopes(program_, size(), slots);
}

Warning not_finite_warning(const std::vector<std::string>& names) {
  return {"not_finite", names,
          fmt::format("The fitted values give {} no finite value.", list_in_words(names))};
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

double unit_error(const squares::Determination& found, std::span<const double> gradient) {
  if (!found.determines(gradient)) return unknown;
  double error = 0;
  double uncancelled = 0;
  for (std::size_t k = 0; k < found.rank; ++k) {
    double change = 0;
    for (std::size_t i = 0; i < gradient.size(); ++i) {
      const double term = found.whitening[k * gradient.size() + i] * gradient[i];
      change += term;
      uncancelled = std::max(uncancelled, std::abs(term));
    }
    error = std::hypot(error, change);
  }
  return error < 1e-14 * uncancelled ? 0 : error;
}

std::vector<Estimate*> estimates_of(FitResult& result) {
  std::vector<Estimate*> all;
  for (auto* list : {&result.parameters, &result.derived}) {
    for (Estimate& estimate : *list) all.push_back(&estimate);
  }
  return all;
}

}  // namespace talweg
