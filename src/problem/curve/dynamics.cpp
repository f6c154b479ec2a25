// Binding a model's differential equations.
#include "problem/curve/dynamics.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"

namespace talweg {
namespace {

// Until the solution is built, a state is a column that no data have.
NodeId stand_in(Graph& graph, std::size_t state) {
  constexpr std::size_t beyond_all_columns = 1 << 30;
  return graph.column(beyond_all_columns + state);
}

// A0 for A, and dx0 for x'.
std::string initial_name(const std::string& state) {
  const std::size_t stem = std::min(state.find('\''), state.size());
  return std::string(state.size() - stem, 'd') + state.substr(0, stem) + "0";
}

bool reads(const Graph& graph, NodeId root, NodeId leaf) {
  return std::ranges::binary_search(reachable(graph, {&root, 1}), leaf);
}

// The names that come before columns and parameters.
std::map<std::string, NodeId> reserved_names(const DifferentialEquations& written, Graph& graph,
                                             const NameRules& rules,
                                             const PreparedModel& prepared) {
  std::map<std::string, NodeId> names = {{"t", graph.column(rules.axes.x.value_or(0))}};
  for (std::size_t k = 0; k < written.states.size(); ++k)
    names[written.states[k].name] = stand_in(graph, k);
  for (const std::string& name : rules.declared) {
    if (!names.contains(name)) continue;
    if (name == "t") fail("'t' is the time, so it cannot be given a value or bounds");
    fail("'{}' is a state, not a parameter; where its initial value is fitted, that is {}", name,
         initial_name(name));
  }
  for (std::size_t k = 0; k < prepared.measured.size(); ++k) {
    const std::string& name = prepared.measured[k].name;
    const auto length = static_cast<Extent>(prepared.measured[k].y.size());
    names[name + ".x"] = graph.column(prepared.first_table() + 2 * k, length);
    names[name] = names[name + ".y"] = graph.column(prepared.first_table() + 2 * k + 1, length);
  }
  return names;
}

void require_fixed_start(const Graph& graph, const Dynamics& dynamics) {
  const ode::Equations& equations = dynamics.equations;
  for (std::size_t k = 0; k < dynamics.names.size(); ++k) {
    if (!graph[equations.initial[k]].per_row() && !graph[equations.initial_time].per_row())
      continue;
    fail(
        "the initial value of '{}' and its time may use only parameters and columns that are "
        "constant; not the time or a state",
        dynamics.names[k]);
  }
}

// The states that the curve reads, and those that they depend on. The rest would only disturb the
// choice of steps, and so give their parameters an effect that they do not have.
ode::Equations part_behind(const Graph& graph, NodeId curve, const ode::Equations& all) {
  std::vector<NodeId> roots = {curve};
  std::vector<char> taken(all.states.size());
  for (std::size_t known = 0; std::exchange(known, roots.size()) < roots.size();) {
    const std::vector<NodeId> read = reachable(graph, roots);
    for (std::size_t k = 0; k < taken.size(); ++k) {
      if (std::ranges::binary_search(read, all.states[k]) && std::exchange(taken[k], 1) == 0)
        roots.push_back(all.slopes[k]);
    }
  }
  std::vector<std::size_t> places = first_places(taken.size());
  std::erase_if(places, [&](std::size_t k) { return taken[k] == 0; });
  ode::Equations part = all;
  for (std::vector<NodeId>* list : {&part.states, &part.slopes, &part.initial})
    *list = picked(list->data(), places);
  return part;
}

// A state that is not seen, and that drains into another at a constant rate, shapes that one just
// as the other's own constant rate of loss does.
std::vector<Exchange> exchanges_of_rates(const Dynamics& dynamics, PreparedModel& prepared) {
  const ode::Equations& equations = dynamics.equations;
  Graph& graph = prepared.graph;
  const auto loss_rate = [&](std::size_t i) {
    const NodeId slope =
        Differentiator(graph, {&equations.slopes[i], 1}).by(equations.states[i])[0];
    return graph[slope].per_row() ? Graph::zero : graph.make(Op::negate, slope);
  };
  const auto own_slot = [&](NodeId rate, NodeId other) -> std::optional<std::size_t> {
    const std::vector<std::size_t> theirs = leaves_used(graph, {&other, 1}, Op::parameter);
    for (const std::size_t slot : leaves_used(graph, {&rate, 1}, Op::parameter)) {
      if (slot < prepared.free_count && std::ranges::count(theirs, slot) == 0) return slot;
    }
    return {};
  };
  // Each pair costs a fit to try.
  constexpr std::size_t most_exchanges = 4;
  std::vector<Exchange> exchanges;
  for (std::size_t i = 0; i < equations.states.size(); ++i) {
    if (reads(graph, dynamics.observed, equations.states[i])) continue;
    const NodeId inflow = loss_rate(i);
    for (std::size_t j = 0; inflow != Graph::zero && j < equations.states.size(); ++j) {
      if (!reads(graph, equations.slopes[j], equations.states[i]) ||
          reads(graph, equations.slopes[i], equations.states[j]))
        continue;
      const NodeId outflow = loss_rate(j);
      const std::optional first = own_slot(outflow, inflow);
      const std::optional second = own_slot(inflow, outflow);
      if (first && second && exchanges.size() < most_exchanges)
        exchanges.push_back({outflow, inflow, *first, *second});
    }
  }
  return exchanges;
}

}  // namespace

std::optional<double> finer_tolerance(double unexplained, std::size_t rows) {
  constexpr double share_of_errors = 1e-4;
  constexpr double tightest = 1e-12;
  const double wanted = share_of_errors * std::sqrt(unexplained / static_cast<double>(rows));
  return wanted < usual_tolerance / 10 ? std::optional(std::max(wanted, tightest)) : std::nullopt;
}

std::vector<NodeId> bind_equations(const DifferentialEquations& written, NodeId curve,
                                   Binder& binder, NameRules rules, const PreparedModel& prepared) {
  if (!rules.axes.x) fail("the equations need a column of times; choose it with --x");
  Graph& graph = binder.graph();
  std::vector<NodeId> roots = {curve, written.initial_time.value_or(Graph::zero)};
  for (const StateEquation& state : written.states) roots.push_back(state.slope);
  for (const StateEquation& state : written.states)
    roots.push_back(state.initial ? *state.initial : graph.symbol({initial_name(state.name)}));
  const std::map<std::string, NodeId> reserved = reserved_names(written, graph, rules, prepared);
  roots = substitute(graph, roots, [&](NodeId id, const Node& leaf) {
    const auto found =
        leaf.op == Op::symbol ? reserved.find(graph.symbols()[leaf.index].name) : reserved.end();
    return found != reserved.end() ? found->second : id;
  });
  // A rate such as `a` is not the column `A`.
  for (std::size_t column = 0; column < prepared.column_labels.size(); ++column)
    rules.guarded.push_back(column);
  // One at a time, so that the parameters are listed in the order in which they are written.
  for (const std::size_t symbol : leaves_used(graph, roots, Op::symbol))
    (void)binder.bind(graph.symbol(Symbol(graph.symbols()[symbol])), rules);
  for (NodeId& root : roots) root = binder.bind(root, rules);
  return roots;
}

void solve_equations(const DifferentialEquations& written, std::vector<NodeId> roots,
                     PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  const std::size_t time = prepared.axes.x.value_or(0);
  const auto dynamics = std::make_shared<Dynamics>();
  std::vector<BoundName>& predictors = prepared.predictors;
  const std::vector<std::size_t> read = leaves_used(graph, std::span(roots).subspan(1), Op::column);
  const auto is_constant = [&](const BoundName& name) {
    return name.column != time && std::ranges::count(read, name.column) > 0;
  };
  std::ranges::copy_if(predictors, std::back_inserter(dynamics->constants), is_constant);
  std::erase_if(predictors, is_constant);
  if (std::ranges::count(predictors, time, &BoundName::column) == 0)
    predictors.push_back({"t", time});
  std::ranges::stable_partition(predictors,
                                [&](const BoundName& name) { return name.column == time; });
  for (const BoundName& constant : dynamics->constants)
    prepared.other_columns.push_back(constant.column);
  dynamics->tolerance_slot = prepared.slot_count;
  prepared.slot_count = dynamics->constant_slot(dynamics->constants.size());
  roots = substitute(graph, roots, [&](NodeId id, const Node& leaf) {
    const auto found = std::ranges::find(dynamics->constants, static_cast<std::size_t>(leaf.index),
                                         &BoundName::column);
    if (leaf.op != Op::column || found == dynamics->constants.end()) return id;
    return graph.parameter(dynamics->constant_slot(found - dynamics->constants.begin()));
  });

  const std::size_t count = written.states.size();
  dynamics->starts_at_first_row = !written.initial_time;
  dynamics->observed = roots[0];
  ode::Equations& equations = dynamics->equations;
  equations.time = graph.column(time);
  equations.initial_time =
      written.initial_time ? roots[1] : graph.parameter(dynamics->first_time_slot());
  equations.tolerance = graph.parameter(dynamics->tolerance_slot);
  for (std::size_t k = 0; k < count; ++k) {
    dynamics->names.push_back(written.states[k].name);
    equations.states.push_back(stand_in(graph, k));
    equations.slopes.push_back(roots[2 + k]);
    equations.initial.push_back(roots[2 + count + k]);
  }
  require_fixed_start(graph, *dynamics);
  const auto solution_of = [&](const ode::Equations& system) {
    return ode::solution(graph, system, system.time, prepared.free_count,
                         [&](std::size_t column) -> std::span<const double> {
                           return prepared.tables[column - prepared.first_table()];
                         });
  };
  dynamics->solution = solution_of(equations);
  const ode::Equations needed = part_behind(graph, roots[0], equations);
  const bool is_part = !needed.states.empty() && needed.states.size() < count;
  const std::vector<NodeId> solved = is_part ? solution_of(needed) : dynamics->solution;
  prepared.curve = substitute(graph, {roots.data(), 1}, [&](NodeId id, const Node&) {
    const auto state = std::ranges::find(needed.states, id);
    return state != needed.states.end() ? solved[state - needed.states.begin()] : id;
  })[0];
  dynamics->exchanges = exchanges_of_rates(*dynamics, prepared);
  prepared.dynamics = dynamics;
}

double sole_value(const Data& data, std::size_t column, const Rows& rows, std::string_view cure) {
  double value = unknown;
  for (std::size_t row = 0; row < rows.count; ++row) {
    const double next = data.columns[column].values[rows.number_of(row)];
    if (std::isnan(next)) continue;
    if (!std::isnan(value) && next != value) {
      fail(
          "{}'{}' is in a differential equation or an initial value, but its column varies from "
          "row to row. {}",
          place_of(data), column_label(data, column), cure);
    }
    value = next;
  }
  return value;
}

void read_constants(const Data& data, const FitOptions& options, FitProblem& problem) {
  const Dynamics& dynamics = *problem.prepared->dynamics;
  const Rows& rows = problem.rows;
  problem.slots[dynamics.tolerance_slot] = usual_tolerance;
  problem.slots[dynamics.first_time_slot()] =
      std::ranges::min(rows.column(problem.prepared->predictors[0].column));
  // Data that are yet to be divided into groups have a value for each.
  const ColumnIndex by = chosen_column(data, options.by, "by");
  for (std::size_t row = 0; by && row < rows.count; ++row) {
    const std::span<const double> labels = data.columns[*by].values;
    if (labels[rows.number_of(row)] != labels[rows.number_of(0)]) return;
  }
  for (std::size_t k = 0; k < dynamics.constants.size(); ++k) {
    const auto& [name, column] = dynamics.constants[k];
    const std::string cure = fmt::format(
        "If it is a state, give it an equation {0}' = ...; if it has a value for each run, fit the "
        "runs with --by; if it is an input that changes in time, give it with --measured and read "
        "it as interp(t, {0})",
        name);
    const double value = problem.slots[dynamics.constant_slot(k)] =
        sole_value(data, column, rows, cure);
    if (!std::isfinite(value))
      fail("{}the equations read '{}', which has no finite value in the rows of a fit",
           place_of(data), name);
  }
}

void require_common_first_time(std::span<const FitProblem> blocks, std::span<const char> shared) {
  const PreparedModel& prepared = *blocks[0].prepared;
  if (shared.empty() || !prepared.dynamics || !prepared.dynamics->starts_at_first_row) return;
  const auto first_time = [](const FitProblem& block) {
    return block.slots[block.prepared->dynamics->first_time_slot()];
  };
  const auto [earliest, latest] = std::ranges::minmax_element(blocks, {}, first_time);
  if (first_time(*earliest) == first_time(*latest)) return;
  for (const std::string& state : prepared.dynamics->names) {
    const Parameter* initial = prepared.find(initial_name(state));
    if (initial == nullptr || initial->role != Role::free || shared[initial->slot] == 0) continue;
    fail(
        "{0} is shared, but the groups begin at times from {2} to {3}; say when it holds, as in "
        "{1}({2}) = {0}",
        initial->name, state, first_time(*earliest), first_time(*latest));
  }
}

std::span<const double> slots_of_dynamics(const FitProblem& problem) {
  const PreparedModel& prepared = *problem.prepared;
  if (!prepared.dynamics) return {};
  return std::span(problem.slots)
      .first(prepared.slot_count)
      .subspan(prepared.dynamics->tolerance_slot);
}

std::shared_ptr<const PreparedModel> with_held_constants(const FitProblem& problem) {
  const auto prepared = std::make_shared<PreparedModel>(*problem.prepared);
  const auto dynamics = std::make_shared<Dynamics>(*prepared->dynamics);
  const std::span held = slots_of_dynamics(problem);
  dynamics->held.assign(held.begin(), held.end());
  dynamics->held[0] = ode::fine_tolerance;
  prepared->dynamics = dynamics;
  return prepared;
}

}  // namespace talweg
