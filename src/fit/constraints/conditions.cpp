// A fit's constraints and its penalty, as functions of its slots.
#include "fit/constraints/conditions.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/derivative.hpp"
#include "expr/parser.hpp"

namespace talweg {
namespace {

bool presses(const FitConstraint& constraint) {
  return constraint.active && constraint.text.find_first_of("<>") != std::string::npos;
}

}  // namespace

Conditions::Conditions(Quantities& quantities, const FitOptions& options,
                       std::span<const char> shared, std::size_t blocks)
    : free_count_(quantities.free_count()) {
  Graph& graph = quantities.graph;
  std::vector<NodeId> terms;
  for (const std::string& text : options.subject_to) {
    for (Relation relation : parse_constraint(graph, text)) {
      relation.difference =
          quantities.bind_in_rows(relation.difference, fmt::format("the constraint '{}'", text));
      if (graph[relation.difference].per_row()) {
        if (blocks > 1)
          fail("the constraint '{}' holds in each row, so the groups must share nothing", text);
        row_relations.push_back(std::move(relation));
        continue;
      }
      terms.push_back(relation.difference);
      relations.push_back(std::move(relation));
    }
  }
  for (const std::string& text : options.penalty) {
    NodeId term =
        quantities.bind(parse_expression(graph, text), fmt::format("the penalty '{}'", text));
    if (blocks > 1 && quantities.reads_only(term, shared))
      term = graph.make(Op::divide, term, graph.constant(static_cast<double>(blocks)));
    penalty = graph.make(Op::add, penalty, term);
  }
  terms.push_back(penalty);
  terms_ = compile_with_slopes(graph, terms, free_count_);
  if (has_penalty()) {
    penalty_gradient_ =
        compile_with_slopes(graph, derivatives(graph, penalty, free_count_), free_count_);
  }
}

Expansion Conditions::at(std::span<const double> slots) const {
  return run_with_slopes(terms_, relations.size() + 1, slots);
}

std::vector<double> Conditions::curvature_at(std::span<const double> slots) const {
  if (!has_penalty()) return {};
  return run_with_slopes(penalty_gradient_, free_count_, slots).slopes;
}

bool Conditions::leave_alone(std::span<const double> slots) const {
  if (relations.empty() || !row_relations.empty() || has_penalty()) return empty();
  const Expansion terms = at(slots);
  for (std::size_t k = 0; k < relations.size(); ++k) {
    const auto [lower, upper] = relations[k].limits;
    if (!(terms.values[k] > lower && terms.values[k] < upper)) return false;
  }
  return true;
}

ConditionState Conditions::slack() const {
  ConditionState state;
  for (const auto* list : {&relations, &row_relations}) {
    for (const Relation& relation : *list) state.constraints.push_back({relation.text});
  }
  return state;
}

std::vector<double> Conditions::normals_at(std::span<const double> slots,
                                           const ConditionState& state) const {
  const Expansion terms = at(slots);
  std::vector<double> normals = state.row_normals;
  for (std::size_t k = 0; k < relations.size(); ++k) {
    if (!state.constraints[k].active) continue;
    std::ranges::copy(std::span(terms.slopes).subspan(k * free_count_, free_count_),
                      std::back_inserter(normals));
  }
  return normals;
}

ConditionState combined(std::span<const ConditionState> states) {
  ConditionState total = {0, states[0].constraints};
  for (const auto& [penalty, constraints, normals] : states) {
    total.penalty += penalty;
    for (std::size_t i = 0; i < constraints.size(); ++i)
      total.constraints[i].active |= constraints[i].active;
  }
  return total;
}

void note_conditions(const ConditionState& state, FitResult& result) {
  result.constraints = state.constraints;
  result.objective += state.penalty;
  result.penalty_value = state.penalty;
  std::vector<std::string> pressing;
  for (const FitConstraint& constraint : state.constraints) {
    if (presses(constraint)) pressing.push_back(constraint.text);
  }
  if (pressing.empty() || !result.converged()) return;
  result.warnings.push_back(
      {"at_constraint",
       {},
       fmt::format("The fit presses against {}. The errors are those along that limit.",
                   list_in_words(pressing))});
}

void drop_errors_at_limits(FitResult& result) {
  if (std::ranges::none_of(result.constraints, presses)) return;
  for (Estimate* estimate : estimates_of(result)) {
    if (estimate->error != 0) continue;
    estimate->error = unknown;
    if (result.intervals == Intervals::symmetric) estimate->interval.reset();
  }
}

}  // namespace talweg
