// The pieces of `talweg.odeint`: stand-ins for the time and the states, and their solution as
// nodes.
#include <map>

#include "core/fail.hpp"
#include "curve_trace.hpp"
#include "expr/call.hpp"
#include "expr/operations.hpp"
#include "expr/print.hpp"
#include "ode/solution.hpp"
#include "problem/curve/definition.hpp"
#include "tracer.hpp"

namespace talweg::python {
namespace {

// They are parameters beyond the function's own, so that a branch on one ends the trace.
NodeId stand_in(Recording& recording, std::size_t k) {
  return recording.graph.parameter(recording.point.size() + k);
}

// Writes slopes that use arrays, as `A @ y` and `y.sum()` do, in scalars.
class ScalarWriter {
 public:
  ScalarWriter(Graph& graph, NodeId first_stand_in) : graph_(graph), first_(first_stand_in) {}

  NodeId write(NodeId id, std::int32_t row = 0) {
    // The limit of the recursion.
    constexpr int deepest = 2000;
    const Node node = graph_[id];
    if (row == no_row) return Graph::zero;
    const auto [known, is_new] = images_.try_emplace({id, node.per_row() ? row : 0}, id);
    if (!is_new) return known->second;
    if (id < first_ || !node.has_parameter || is_leaf(node.op))
      return known->second =
                 slice(graph_, {id, graph_.length(node.extent)}, node.per_row() ? row : 0, 1);
    if (++depth_ > deepest) fail("its slopes are nested over {} deep", deepest);
    known->second = from_operands(node, row);
    --depth_;
    return known->second;
  }

 private:
  NodeId from_operands(const Node& node, std::int32_t row) {
    // Of a matrix product that is written out.
    constexpr std::size_t most_terms = 1'000'000;
    const auto [a, b, c] = node.in;
    if (is_elementwise(node.op)) {
      const std::array in = {write(a, row), write(b, row), write(c, row)};
      return graph_.remake(node, in);
    }
    if (node.op == Op::gather) return write(a, node.map().rows()[row]);
    if (node.op == Op::call) {
      if (const auto plain = node.call().written_out(graph_, node.in, most_terms))
        return write(*plain, row);
      fail("its slopes use {}", node.call().name());
    }
    RowList terms;
    if (node.op == Op::scatter) {
      const std::span<const std::int32_t> sources = node.map().sources()[row];
      terms.assign(sources.begin(), sources.end());
    } else if (node.op == Op::sum || node.op == Op::cumsum) {
      terms = list_rows(node.op == Op::sum ? graph_.length(node.index) : row + 1, std::identity());
    } else {
      fail("its slopes use {}", describe(node.op).name);
    }
    NodeId total = Graph::zero;
    for (const std::int32_t term : terms) total = graph_.make(Op::add, total, write(a, term));
    return total;
  }

  Graph& graph_;
  NodeId first_;
  std::map<std::pair<NodeId, std::int32_t>, NodeId> images_;
  int depth_ = 0;
};

// The time, and then the states.
nb::list stand_ins(std::size_t states) {
  nb::list all;
  for (std::size_t k = 0; k <= states; ++k)
    all.append(to_python(Tracer(current_recording(), {stand_in(*current_recording(), k)})));
  return all;
}

// A tracer of the times' shape for each state.
nb::list solve_traced(const Tracer& slopes, const Tracer& initial, const Tracer& times,
                      std::size_t most_steps) {
  Recording& recording = recording_of(slopes);
  Graph& graph = recording.graph;
  ode::Equations equations = {.time = stand_in(recording, 0),
                              .initial_time = slice(graph, {times.node(), times.size()}, 0, 1),
                              .tolerance = graph.constant(ode::fine_tolerance),
                              .most_steps = most_steps};
  ScalarWriter writer(graph, equations.time);
  for (std::size_t k = 0; k < slopes.size(); ++k) {
    equations.states.push_back(stand_in(recording, k + 1));
    equations.slopes.push_back(writer.write(slopes.node(), static_cast<std::int32_t>(k)));
    equations.initial.push_back(slice(graph, {initial.node(), initial.size()}, k, 1));
  }
  ++recording.reads_across_rows;
  nb::list states;
  Recording::Solved& solved = recording.solved.emplace_back(
      Recording::Solved{times.node(),
                        ode::solution(graph, equations, times.node(), recording.point.size()),
                        {equations.initial_time}});
  for (const auto* nodes : {&equations.slopes, &equations.initial})
    solved.equations.insert(solved.equations.end(), nodes->begin(), nodes->end());
  for (const NodeId state : solved.states)
    states.append(to_python(Tracer(times.recording, {state}, times.shape)));
  return states;
}

// The numbers that a function of no arguments computes with tracers; or None, if it cannot.
nb::object traced_numbers(nb::handle function, bool mirrored) {
  const auto recording = std::make_shared<Recording>(0, std::vector<double>(), mirrored);
  NodeId root = Graph::zero;
  Shape shape;
  const auto finish = [&](const Tracer& result) {
    root = result.node();
    shape = result.shape;
  };
  if (record(recording, function, [] { return nb::tuple(); }, finish))
    return to_numpy(recording->evaluate(root, element_count(shape), {}), shape);
  return mirrored ? nb::none() : traced_numbers(function, true);
}

const Bindings odeint_bindings([](nb::module_& module) {
  module.def("ode_stand_ins", stand_ins);
  module.def("ode_solution", solve_traced);
  module.def("traced_numbers", [](nb::handle function) { return traced_numbers(function, false); });
});

}  // namespace

NodeId define_equations(RowFormula& formula, ModelDefinition& definition) {
  const std::size_t count = definition.parameters.size();
  const std::size_t size = formula.equations.size() / 2 - 1;
  std::vector<std::string> names = definition.parameters;
  names.emplace_back("t");
  for (std::size_t k = 1; k <= size; ++k)
    names.push_back(unused_name(fmt::format("u{}", k), names));
  Graph& graph = definition.graph;
  std::vector<NodeId> roots = formula.equations;
  roots.back() = definition.sides.right;
  roots = substitute(graph, roots, [&](NodeId id, const Node& leaf) {
    return leaf.op == Op::parameter ? graph.symbol({names[leaf.index]}) : id;
  });
  definition.sides.right = roots.back();
  DifferentialEquations written = {.initial_time = roots[0]};
  ode::Equations equations = {.time = formula.graph.parameter(count),
                              .initial_time = formula.equations[0],
                              .tolerance = formula.graph.constant(ode::fine_tolerance)};
  for (std::size_t k = 1; k <= size; ++k) {
    written.states.push_back({names[count + k], roots[k], roots[size + k]});
    definition.formula +=
        fmt::format("{0}' = {1}; {0}({2}) = {3}; ", names[count + k], to_formula(graph, roots[k]),
                    to_formula(graph, roots[0]), to_formula(graph, roots[size + k]));
    equations.states.push_back(formula.graph.parameter(count + k));
    equations.slopes.push_back(formula.equations[k]);
    equations.initial.push_back(formula.equations[size + k]);
  }
  definition.formula += "y ~ ";
  definition.statements = {{definition.sides}, std::move(written)};
  const std::vector<NodeId> states =
      ode::solution(formula.graph, equations, formula.equations.back(), 0);
  return substitute(formula.graph, {&formula.root, 1}, [&](NodeId id, const Node& leaf) {
    const auto index = static_cast<std::size_t>(leaf.index);
    return leaf.op == Op::parameter && index > count ? states[index - count - 1] : id;
  })[0];
}

}  // namespace talweg::python
