// Taking a model apart into its additive terms.
#include <fmt/format.h>

#include <algorithm>

#include "expr/analysis.hpp"
#include "expr/print.hpp"
#include "fit/predict/fitted.hpp"
#include "report/figure/fit_panels.hpp"

namespace talweg::picture {
namespace {

struct Summand {
  NodeId node;
  /// The slots that give it its shape: those in which the model is not linear.
  std::vector<std::size_t> shaping;
};

std::vector<NodeId> summands_of(Graph& graph, NodeId root) {
  constexpr std::size_t most = 1000;
  std::vector<NodeId> found;
  std::vector<std::pair<NodeId, bool>> pending = {{root, false}};
  while (!pending.empty()) {
    const auto [id, negated] = pending.back();
    pending.pop_back();
    const Node node = graph[id];
    if (node.op == Op::negate) {
      pending.emplace_back(node.in[0], !negated);
    } else if (node.op == Op::add || node.op == Op::subtract) {
      pending.emplace_back(node.in[1], negated != (node.op == Op::subtract));
      pending.emplace_back(node.in[0], negated);
    } else {
      found.push_back(negated ? graph.make(Op::negate, id) : id);
    }
    if (found.size() > most) return {root};
  }
  return found;
}

// Whether a term is a polynomial in x, whatever its coefficients.
bool is_polynomial(const Graph& graph, NodeId term) {
  return std::ranges::all_of(reachable(graph, {&term, 1}), [&](NodeId id) {
    const Node& node = graph[id];
    if (!node.per_row() || node.op == Op::column) return true;
    if (node.op == Op::divide) return !graph[node.in[1]].per_row();
    if (node.op == Op::pow) return graph.is_constant(node.in[1]);
    return node.op == Op::add || node.op == Op::subtract || node.op == Op::multiply ||
           node.op == Op::negate || node.op == Op::square;
  });
}

// Its formula if that is short, and otherwise its parameters.
std::string term_label(const PreparedModel& prepared, const Graph& graph, NodeId term,
                       std::size_t number) {
  std::vector<std::string> slots(prepared.scale_slot() + 1);
  for (const Parameter& parameter : prepared.parameters) {
    if (parameter.role != Role::tied) slots[parameter.slot] = parameter.name;
  }
  std::vector<std::string> columns = prepared.column_labels;
  for (const auto& [name, column] : prepared.predictors) columns[column] = name;
  constexpr std::size_t longest = 24;
  std::string label = to_formula(graph, term, {slots, columns, 2 * longest});
  if (label.size() <= longest && prepared.reference_count == 0) return label;
  label.clear();
  for (const std::size_t slot : leaves_used(graph, {&term, 1}, Op::parameter)) {
    if (!slots[slot].empty()) label += (label.empty() ? "" : ", ") + slots[slot];
  }
  return label.empty() || label.size() > longest ? fmt::format("term {}", number)
                                                 : fmt::format("term in {}", label);
}

}  // namespace

Parts additive_parts(const FitResult& result, std::span<const double> x) {
  const PreparedModel& prepared = *result.prepared;
  if (prepared.callback || prepared.dynamics || !response_labels(prepared).empty()) return {};
  Predictor predictor(result, x);
  Graph& graph = predictor.graph();
  const std::vector<char> linear = linear_parameters(graph, prepared.curve, prepared.scale_slot());
  // Terms of one shape are one term: a·sin(wx) + b·cos(wx).
  std::vector<Summand> terms;
  bool has_baseline = false;
  for (const NodeId node : summands_of(graph, prepared.curve)) {
    if (is_polynomial(graph, node) || !is_row_by_row(graph, {&node, 1})) {
      has_baseline = true;
      continue;
    }
    std::vector<std::size_t> shaping = leaves_used(graph, {&node, 1}, Op::parameter);
    std::erase_if(shaping, [&](std::size_t slot) { return linear[slot] != 0; });
    const auto same = std::ranges::find(terms, shaping, &Summand::shaping);
    if (same == terms.end() || shaping.empty()) {
      terms.push_back({node, std::move(shaping)});
    } else {
      same->node = graph.make(Op::add, same->node, node);
    }
  }
  if (terms.empty() || (terms.size() == 1 && !has_baseline)) return {};

  Parts parts = {.has_baseline = has_baseline, .shows_terms = terms.size() > 1};
  for (const Summand& term : terms) {
    parts.terms.push_back({term_label(prepared, graph, term.node, parts.terms.size() + 1),
                           predictor.values_of(term.node)});
  }
  return parts;
}

}  // namespace talweg::picture
