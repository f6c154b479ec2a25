// Giving parameters their roles, resolving ties, and reading starts and bounds.
#include "problem/binding/parameters.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <optional>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "expr/parser.hpp"

namespace talweg {
namespace {

using Kind = ParameterSpace::Kind;

// The index of a parameter to which the options give `what`.
std::size_t require_index(const ParameterSpace& space, const std::string& name,
                          std::string_view what) {
  if (const Parameter* found = space.find(name)) return found - space.parameters.data();
  const std::vector<std::string> names = names_of(space.parameters);
  if (space.kind == Kind::model) {
    fail("'{}' is not in the model, whose parameters are {}{}", name, list_in_words(names),
         suggestion(name, names));
  }
  fail("'{}' has {}, but is not among the variables: {}{}", name, what, list_in_words(names),
       suggestion(name, names));
}

std::string name_in_slot(const ParameterSpace& space, std::size_t slot) {
  for (const Parameter& parameter : space.parameters) {
    if (parameter.role == Role::free && parameter.slot == slot) return parameter.name;
  }
  return numbered_name(slot);
}

// Replaces tied parameters by their formulas until none is left. Each round halves every chain.
std::vector<NodeId> resolve_ties(Graph& graph, std::vector<NodeId> values,
                                 std::span<const Parameter> parameters) {
  for (std::size_t depth = 1;; depth *= 2) {
    const std::vector<std::size_t> used = leaves_used(graph, values, Op::parameter);
    const auto tied =
        std::ranges::find(used, Role::tied, [&](std::size_t k) { return parameters[k].role; });
    if (tied == used.end()) return values;
    if (depth > parameters.size())
      fail("the ties go round in a circle through '{}'", parameters[*tied].name);
    values = with_parameters(graph, values, values);
  }
}

void read_start(const ParameterSpace& space, const Values& start, std::span<double> slots) {
  // A fixed value or a tie overrides a start, so that either can be added to a command as it
  // stands.
  const auto set = [&](const Parameter& parameter, double value) {
    const auto name = [&] {
      return parameter.name.empty() ? name_in_slot(space, parameter.slot) : parameter.name;
    };
    if (!std::isfinite(value)) fail("the start of '{}' is {}; it must be finite", name(), value);
    if (parameter.role != Role::free) return;
    if (!std::isnan(slots[parameter.slot])) fail("'{}' is given two starts", name());
    slots[parameter.slot] = value;
  };
  const bool model = space.kind == Kind::model;
  const std::size_t count = model ? space.parameters.size() : space.free_count;
  if (!start.ordered.empty() && start.ordered.size() != count) {
    fail("the start has {}, but the {} has {}", count_of(start.ordered.size(), "value"),
         model ? "model" : "problem", count_of(count, model ? "parameter" : "free variable"));
  }
  for (std::size_t k = 0; k < start.ordered.size(); ++k)
    model ? set(space.parameters[k], start.ordered[k]) : set({.slot = k}, start.ordered[k]);
  for (const auto& [name, value] : start.named)
    set(space.parameters[require_index(space, name, "a start")], value);
}

}  // namespace

std::vector<std::string> names_of(std::span<const Parameter> parameters) {
  std::vector<std::string> names(parameters.size());
  std::ranges::transform(parameters, names.begin(), &Parameter::name);
  return names;
}

std::string numbered_name(std::size_t index) { return 'p' + std::to_string(index); }

std::vector<std::string> ParameterOptions::names() const {
  std::vector<std::string> all;
  all.reserve(start.named.size() + bounds.size() + fix.size() + ties.size());
  for (const NamedValue& each : start.named) all.push_back(each.name);
  for (const Bound& each : bounds) all.push_back(each.name);
  for (const NamedValue& each : fix) all.push_back(each.name);
  for (const Definition& each : ties) all.push_back(each.name);
  return all;
}

const Parameter* ParameterSpace::find(std::string_view name) const {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  return found != parameters.end() ? &*found : nullptr;
}

void ParameterSpace::assign_roles(Binder& binder, const NameRules& rules,
                                  const ParameterOptions& options, std::span<NodeId> roots) {
  assert(parameters.empty());
  Graph& graph = binder.graph();
  std::vector<NodeId> ties;
  for (const auto& [name, formula] : options.ties) {
    ties.push_back(binder.bind(parse_expression(graph, formula), rules));
    if (graph[ties.back()].per_row())
      fail("the tie of '{}' uses a column, so it would have a value for each row", name);
  }
  // A name may have been simplified away, as in 0*a.
  for (const std::string& name : rules.declared) {
    if (std::ranges::count(graph.symbols(), name, &Symbol::name) > 0) binder.parameter(name);
  }
  std::vector<NodeId> values;  // In terms of the binder's parameters.
  for (const std::string& name : binder.parameters) {
    values.push_back(graph.parameter(parameters.size()));
    parameters.push_back({name});
  }
  const auto hold = [&](const std::string& name, Role role, std::optional<NodeId> value) {
    const std::size_t k = require_index(*this, name, role == Role::tied ? "a tie" : "a value");
    if (std::exchange(parameters[k].role, role) != Role::free)
      fail("'{}' is fixed or tied more than once", name);
    values[k] = value.value_or(values[k]);
  };
  for (const auto& [name, value] : options.fix)
    hold(name, Role::fixed,
         kind == Kind::model ? std::nullopt : std::optional(graph.constant(value)));
  for (std::size_t k = 0; k < ties.size(); ++k) hold(options.ties[k].name, Role::tied, ties[k]);
  for (const auto& each : options.start.named) (void)require_index(*this, each.name, "a start");
  for (const auto& each : options.bounds) (void)require_index(*this, each.name, "bounds");

  slot_count = free_count = std::ranges::count(parameters, Role::free, &Parameter::role);
  std::vector<NodeId> slots;
  for (std::size_t next_free = 0; Parameter & parameter : parameters) {
    if (parameter.role == Role::free) parameter.slot = next_free++;
    if (parameter.role == Role::fixed && kind == Kind::model) parameter.slot = slot_count++;
    slots.push_back(graph.parameter(parameter.slot));
  }
  values = with_parameters(graph, resolve_ties(graph, values, parameters), slots);
  for (std::size_t k = 0; k < values.size(); ++k) parameters[k].node = values[k];
  std::ranges::copy(with_parameters(graph, roots, values), roots.begin());
}

void ParameterSpace::read_values(const ParameterOptions& options, std::span<double> slots,
                                 std::span<double> lower, std::span<double> upper) const {
  assert(slots.size() >= slot_count && lower.size() == upper.size());
  for (const auto& [name, least, most] : options.bounds) {
    const Parameter& parameter = parameters[require_index(*this, name, "bounds")];
    if (parameter.role == Role::tied)
      fail("'{}' is tied, so it cannot have bounds; bound what it is tied to", name);
    if (parameter.role == Role::fixed) {
      const double value = std::ranges::find(options.fix, name, &NamedValue::name)->value;
      if (value >= least && value <= most) continue;
      fail("'{}' is fixed at {}, outside its bounds {}:{}", name, value, least, most);
    }
    // In this order of arguments, a NaN is kept and then refused.
    lower[parameter.slot] = std::max(least, lower[parameter.slot]);
    upper[parameter.slot] = std::min(most, upper[parameter.slot]);
  }
  for (const auto& [name, value] : options.fix) {
    if (!std::isfinite(value)) fail("'{}' is fixed at {}; it must be finite", name, value);
    const Parameter& parameter = parameters[require_index(*this, name, "a fixed value")];
    if (parameter.role == Role::free) {
      if (std::ranges::count(options.fix, name, &NamedValue::name) > 1)
        fail("'{}' is fixed more than once", name);
      lower[parameter.slot] = upper[parameter.slot] = value;
    } else if (kind == Kind::model) {
      slots[parameter.slot] = value;
    }
  }
  for (std::size_t slot = 0; slot < lower.size(); ++slot) {
    if (lower[slot] <= upper[slot] && lower[slot] < infinity && upper[slot] > -infinity) continue;
    fail("the bounds of '{}' are crossed, or hold no value: {} to {}", name_in_slot(*this, slot),
         lower[slot], upper[slot]);
  }
  read_start(*this, options.start, slots);
}

NodeId bind_among(Binder& binder, const NameRules& rules, NodeId parsed,
                  std::span<const Parameter> known, std::string_view what) {
  Graph& graph = binder.graph();
  NodeId root = substitute(graph, {&parsed, 1}, [&](NodeId id, const Node& leaf) {
    if (leaf.op != Op::symbol || graph.symbols()[leaf.index].equals_text) return id;
    const auto found = std::ranges::find(known, graph.symbols()[leaf.index].name, &Parameter::name);
    return found != known.end() ? found->node : id;
  })[0];
  const std::size_t before = binder.parameters.size();
  root = binder.bind(root, rules);
  if (binder.parameters.size() == before) return root;
  const std::vector<std::string> names = names_of(known);
  fail("{} uses '{}', but may use only {}{}", what, binder.parameters[before], list_in_words(names),
       suggestion(binder.parameters[before], names));
}

void append_derived(Binder& binder, const NameRules& rules, std::span<const Definition> derive,
                    std::vector<Parameter>& known) {
  for (const auto& [name, formula] : derive) {
    if (std::ranges::count(known, name, &Parameter::name) > 0)
      fail("the name '{}' is already taken, so it cannot also be derived", name);
    const NodeId parsed = parse_expression(binder.graph(), formula);
    const std::string what = fmt::format("the formula for '{}'", name);
    if (!binder.has_data() && !is_row_by_row(binder.graph(), {&parsed, 1}))
      fail("{} may use only parameters, not rows", what);
    const NodeId node = bind_among(binder, rules, parsed, known, what);
    if (binder.graph()[node].per_row()) fail("'{}' would have a value for each row", name);
    known.push_back({.name = name, .role = Role::derived, .node = node});
  }
}

}  // namespace talweg
