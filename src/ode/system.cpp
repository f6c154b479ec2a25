// Compiling a system: finding its switches, and differentiating it.
#include "ode/system.hpp"

#include <algorithm>
#include <numbers>

#include "core/fail.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "expr/operations.hpp"

namespace talweg::ode {
namespace {

bool is_comparison(Op op) { return op == Op::less || op == Op::at_most || op == Op::sign; }

// Rewrites the slopes so that each jump reads a mode, and lists the switches.
class SwitchFinder {
 public:
  SwitchFinder(System& system, Graph& graph)
      : system_(system), graph_(graph), reads_(graph.size()), image_(graph.size()) {
    const Problem& problem = system.problem;
    const std::vector<NodeId> all = reachable(graph, problem.slopes);
    std::ranges::copy_if(all, std::back_inserter(compared_),
                         [&](NodeId id) { return is_comparison(graph[id].op); });
    compared_ = reachable(graph, compared_);
    for (const NodeId id : all) {
      const Node node = graph[id];
      if (node.op == Op::parameter) {
        const auto index = static_cast<std::size_t>(node.index);
        reads_[id] = index > problem.time()    ? state
                     : index == problem.time() ? time
                     : index < problem.varying ? input
                                               : 0;
      }
      for (const NodeId operand : node.operands()) reads_[id] |= reads_[operand];
      image_[id] = is_leaf(node.op) ? id : with_modes(id, node);
    }
    for (const NodeId slope : problem.slopes) slopes.push_back(image_[slope]);
  }

  std::vector<NodeId> slopes;
  /// For each switch: the mode that it calls for, and the quantity that decides that.
  std::vector<NodeId> modes;
  std::vector<NodeId> deciders;
  /// Whether the time of any jump depends on the varying inputs.
  bool jumps_move = false;

 private:
  static constexpr unsigned time = 1;
  static constexpr unsigned state = 2;
  static constexpr unsigned input = 4;

  // Returns the place of the switch's parameters.
  std::size_t add(NodeId mode, NodeId decider, Switch kind = {}) {
    const std::size_t k = std::ranges::find(modes, mode) - modes.begin();
    if (k < modes.size() && kind.x == nullptr && system_.switches[k].x == nullptr)
      return system_.mode(k);
    modes.push_back(mode);
    deciders.push_back(decider);
    system_.switches.push_back(kind);
    return system_.mode(modes.size() - 1);
  }

  NodeId with_modes(NodeId id, const Node& node) {
    const Expr a(graph_, image_[node.in[0]]);
    const Expr b(graph_, image_[node.in[1]]);
    if (node.op == Op::interp) return on_line_of_table(node, a);
    if (!is_elementwise(node.op))
      fail("{} cannot be used in a differential equation", describe(node.op).name);
    const NodeId same =
        graph_.remake(node, {image_[node.in[0]], image_[node.in[1]], image_[node.in[2]]});
    if ((reads_[id] & (time | state)) == 0) return same;
    if (is_comparison(node.op) || node.op == Op::floor)
      return jump(id, {graph_, same}, a - b).node_in(graph_);
    if (node.op == Op::mod) return (a - b * jump(id, floor(a / b), a / b)).node_in(graph_);
    if (node.op == Op::min || node.op == Op::max) mark_turns(id, a - b);
    mark_landmarks(id, node, a, b);
    return same;
  }

  // What stands in the slopes for a value that jumps as its decider passes a threshold.
  Expr jump(NodeId id, const Expr& value, const Expr& decider) {
    mark_turns(id, decider);
    jumps_move |= (reads_[id] & (state | input)) != 0;
    return {graph_, graph_.parameter(add(value.node_in(graph_), decider.node_in(graph_)))};
  }

  // Between its turns a function of the time passes a threshold only once, which a step must see.
  void mark_turns(NodeId id, const Expr& decider) {
    if ((reads_[id] & state) != 0) return;
    const NodeId root = decider.node_in(graph_);
    const std::size_t clock = system_.problem.time();
    const NodeId rate = Differentiator(graph_, {&root, 1}).by(graph_.parameter(clock))[0];
    if (std::ranges::count(leaves_used(graph_, {&rate, 1}, Op::parameter), clock) > 0)
      add((Expr(graph_, rate) < 0).node_in(graph_), Graph::zero);
  }

  // A function of the time has its peak, kink or rise where its argument passes zero, and a wave at
  // each quarter of a turn. A step that ends there cannot miss it.
  // Of a state, those count that could take a threshold there and back.
  void mark_landmarks(NodeId self, const Node& node, const Expr& a, const Expr& b) {
    const auto is_timed = [&](NodeId id) { return (reads_[id] & (time | state)) == time; };
    const bool turns =
        node.op == Op::sin || node.op == Op::cos || node.op == Op::abs || node.op == Op::square;
    const auto mark = [&](const Expr& mode) { add(mode.node_in(graph_), Graph::zero); };
    const bool first =
        is_timed(node.in[0]) || (turns && std::ranges::binary_search(compared_, self));
    const bool second = is_timed(node.in[1]);
    if (node.op == Op::min || node.op == Op::max) {
      if ((first || second) && ((reads_[node.in[0]] | reads_[node.in[1]]) & state) == 0)
        mark(a < b);
    } else if (node.op == Op::multiply) {
      if (first && second) mark(sign(a) + 3 * sign(b));
    } else if (first && (node.op == Op::sin || node.op == Op::cos)) {
      mark(floor(a * (2 / std::numbers::pi)));
    } else if (first && node.op != Op::where &&
               (describe(node.op).symbol.empty() || node.op == Op::square || node.op == Op::pow)) {
      mark(a < 0);
    }
  }

  NodeId on_line_of_table(const Node& node, const Expr& at) {
    const auto table = [&](NodeId id) {
      const auto found = system_.problem.tables.find(graph_[id].index);
      if (graph_[id].op != Op::column || found == system_.problem.tables.end())
        fail("in a differential equation, interp reads only a measured curve, as it stands");
      return &found->second;
    };
    const Switch kind = {table(node.in[1]), table(node.in[2])};
    if (!std::ranges::is_sorted(*kind.x))
      fail("in a differential equation, a measured curve must be in rising order of x");
    const std::size_t place = add(at.node_in(graph_), Graph::zero, kind);
    const auto held = [&](std::size_t k) { return Expr(graph_, graph_.parameter(place + k)); };
    return (held(1) + held(2) * (at - held(0))).node_in(graph_);
  }

  System& system_;
  Graph& graph_;
  std::vector<unsigned> reads_;
  std::vector<NodeId> image_;
  /// What the comparisons read, in rising order.
  std::vector<NodeId> compared_;
};

Program compile_with_rates(const System& system, Graph& graph, std::vector<NodeId> values,
                           std::span<const NodeId> differentiated) {
  const Problem& problem = system.problem;
  const std::vector<NodeId> rates =
      Differentiator(graph, differentiated).along([&](NodeId, const Node& leaf) {
        const auto index = static_cast<std::size_t>(leaf.index);
        if (index < problem.varying) return graph.parameter(system.seed(index));
        if (index == problem.time()) return graph.parameter(system.seed(problem.varying));
        const bool is_state = index > problem.time() && index < problem.state(system.size());
        return is_state ? graph.parameter(system.tangent(index - problem.state(0))) : Graph::zero;
      });
  values.insert(values.end(), rates.begin(), rates.end());
  return compile(graph, {.values = std::move(values)});
}

// s' = f_y·s + f_q, and s(t₀) = ∂y₀/∂q - f·∂t₀/∂q.
Problem with_sensitivities(const Problem& plain) {
  Problem both = plain;
  Graph& graph = both.graph;
  const std::size_t size = plain.slopes.size();
  const auto state_of = [&](const Node& leaf) {
    return leaf.op == Op::parameter ? leaf.index - static_cast<int>(plain.state(0)) : -2;
  };
  const std::vector<NodeId> first_slopes =
      substitute(graph, plain.slopes, [&](NodeId id, const Node& leaf) {
        const int i = state_of(leaf);
        return i >= 0 ? plain.initial[i] : i == -1 ? plain.initial_time : id;
      });
  for (std::size_t j = 0; j < plain.varying; ++j) {
    const NodeId input = graph.parameter(j);
    const auto seed = [&](NodeId id, const Node& leaf) {
      if (state_of(leaf) < 0) return id == input ? Graph::one : Graph::zero;
      return graph.parameter(leaf.index + (j + 1) * size);
    };
    std::ranges::copy(Differentiator(graph, plain.slopes).along(seed),
                      std::back_inserter(both.slopes));
    const std::vector<NodeId> initial = Differentiator(graph, plain.initial).by(input);
    const Expr delay(graph, Differentiator(graph, {&plain.initial_time, 1}).by(input)[0]);
    for (std::size_t i = 0; i < size; ++i)
      both.initial.push_back(
          (Expr(graph, initial[i]) - Expr(graph, first_slopes[i]) * delay).node_in(graph));
  }
  return both;
}

}  // namespace

double Switch::mode_at(double place) const {
  return static_cast<double>(std::ranges::upper_bound(*x, place) - x->begin());
}

double Switch::parameter(double mode, std::size_t which) const {
  if (x == nullptr) return mode;
  const auto above = static_cast<std::size_t>(mode);
  const std::size_t below = std::max<std::size_t>(above, 1) - 1;
  if (which < 2) return (which == 0 ? *x : *y)[below];
  const bool inside = above > 0 && above < x->size();
  return inside ? ((*y)[above] - (*y)[below]) / ((*x)[above] - (*x)[below]) : 0;
}

System::System(Problem given) : problem(std::move(given)) {
  Graph graph = problem.graph;
  const SwitchFinder found(*this, graph);
  jumps_move_ = found.jumps_move;
  slopes = compile_with_rates(*this, graph, found.slopes, found.slopes);
  modes = compile_with_rates(*this, graph, found.modes, found.deciders);
  std::vector<NodeId> start = problem.initial;
  start.push_back(problem.initial_time);
  initial = compile_with_rates(*this, graph, start, start);
}

std::shared_ptr<const System> System::augmented() const {
  if (jumps_move_)
    fail("a differential equation whose jumps move with the parameters has no second derivatives");
  std::call_once(augmenting_,
                 [&] { augmented_ = std::make_shared<const System>(with_sensitivities(problem)); });
  return augmented_;
}

}  // namespace talweg::ode
