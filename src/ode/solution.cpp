// The call nodes of a solution. Each is one column: a state, or one of its sensitivities. They all
// have the same operands, and each thread remembers its last solutions, so the first to run
// integrates and the rest copy.
#include "ode/solution.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "eval/lane_call.hpp"
#include "expr/arrays.hpp"
#include "expr/operations.hpp"
#include "ode/integrator.hpp"
#include "talweg/result.hpp"

namespace talweg::ode {
namespace {

using SharedSystem = std::shared_ptr<const System>;
/// The varying inputs, the times, and the other inputs.
using OperandNodes = std::array<NodeId, 3>;

thread_local double work_done = 0;

bool has_same_bits(std::span<const double> a, std::span<const double> b) {
  return a.size() == b.size() &&
         (a.empty() || std::memcmp(a.data(), b.data(), a.size_bytes()) == 0);
}

// Enough steps for a cycle between each two times; and for some hundreds more, unless it is a
// trial.
double usual_budget(double tolerance, std::ptrdiff_t times) {
  constexpr double steps_in_trial_cycle = 20;
  const double cycles = static_cast<double>(times) + (tolerance >= trial_tolerance ? 50 : 500);
  return cycles * steps_in_trial_cycle * std::pow(trial_tolerance / tolerance, 0.2);
}

// Of one fit, or of one in each lane. Operands and results have a number for each, side by side.
class LastSolutions {
 public:
  LastSolutions(SharedSystem given, std::size_t count)
      : system(std::move(given)),
        courses(count),
        integrator_(integrators().make(*system, count > 1)) {}

  void write(const Call::Operands& in, std::size_t component, std::span<double> out) {
    const auto& [varying, times, others] = in;
    if (!has_same_bits(times, given_times_)) sort_times(times);
    if (inputs_.empty() || !has_same_bits(varying, std::span(inputs_).first(varying.size())) ||
        !has_same_bits(others, std::span(inputs_).last(others.size()))) {
      inputs_.assign(varying.begin(), varying.end());
      inputs_.insert(inputs_.end(), others.begin(), others.end());
      solve();
    }
    for (std::size_t k = 0; k < out.size(); ++k) out[k] = values_[places_[k] + component];
  }

  const SharedSystem system;
  std::vector<Course> courses;

 private:
  void solve() {
    const auto given = static_cast<double>(system->problem.most_steps);
    const double* tolerance = &inputs_[inputs_.size() - courses.size()];
    for (Course& course : courses)
      course.most_steps = given > 0 ? given : usual_budget(*tolerance++, course.count);
    std::ranges::fill(values_, unknown);
    if (!integrator_->solve(inputs_.data(), courses.data())) inputs_.clear();
    work_done += static_cast<double>(integrator_->steps * system->components());
  }

  // A time that is not finite gets the values after a course's last, which are NaN.
  void sort_times(std::span<const double> times) {
    // This many numbers take 4 GB.
    constexpr std::size_t most_values = 500'000'000;
    const std::size_t count = courses.size();
    inputs_.clear();
    given_times_.clear();
    places_.resize(times.size());
    std::size_t first = 0;
    for (std::size_t s = 0; s < count; ++s) {
      std::vector<double>& own = times_[s];
      own.clear();
      for (std::size_t k = s; k < times.size(); k += count) {
        if (std::isfinite(times[k])) own.push_back(times[k]);
      }
      own = distinct_values(std::move(own));
      for (std::size_t k = s; k < times.size(); k += count) {
        const auto found =
            std::isfinite(times[k]) ? std::ranges::lower_bound(own, times[k]) : own.end();
        places_[k] = (first + (found - own.begin())) * system->components();
      }
      first += own.size() + 1;
    }
    if (first * system->components() > most_values) {
      fail("the states and their derivatives at {} times are over {} numbers", first - count,
           most_values);
    }
    values_.resize(first * system->components());
    double* out = values_.data();
    for (std::size_t s = 0; s < count; ++s) {
      courses[s] = {times_[s].data(), std::ssize(times_[s]), out};
      out += (times_[s].size() + 1) * system->components();
    }
    given_times_.assign(times.begin(), times.end());
  }

  std::unique_ptr<Integrator> integrator_;
  std::vector<double> inputs_;
  std::vector<double> given_times_;
  std::vector<std::vector<double>> times_{courses.size()};
  std::vector<std::size_t> places_;
  std::vector<double> values_;
};

LastSolutions& last_solutions(const SharedSystem& system, std::size_t count) {
  // A model may have several systems, and each has another for its second derivatives.
  constexpr std::size_t most_kept = 8;
  thread_local std::vector<std::unique_ptr<LastSolutions>> kept;
  for (const auto& each : kept) {
    if (each->system == system && each->courses.size() == count) return *each;
  }
  std::erase_if(kept, [](const auto& each) { return each->system.use_count() == 1; });
  if (kept.size() == most_kept) kept.erase(kept.begin());
  return *kept.emplace_back(std::make_unique<LastSolutions>(system, count));
}

class Component final : public LaneCall {
 public:
  Component(SharedSystem system, std::size_t index, std::size_t rows)
      : LaneCall({system->problem.varying, rows, system->problem.inputs - system->problem.varying},
                 rows),
        system_(std::move(system)),
        index_(index) {}

  static NodeId node(Graph& graph, const SharedSystem& system, std::size_t index, std::size_t rows,
                     const OperandNodes& in) {
    return squeezed(graph, graph.call(*std::make_shared<Component>(system, index, rows), in));
  }

  [[nodiscard]] std::string_view name() const override { return "odeint"; }

  void run(const Operands& in, std::span<double> out, int /*threads*/) const override {
    run_in_lanes(in, out, 1);
  }
  void run_in_lanes(const Operands& in, std::span<double> out, std::size_t lanes) const override {
    last_solutions(system_, lanes).write(in, index_, out);
  }

  NodeId forward(Graph& graph, NodeId self, const OperandNodes& rates) const override {
    const OperandNodes in = graph[self].in;
    if (rates[2] != Graph::zero) refuse_other_inputs();
    Expr total = rates[1] == Graph::zero ? Expr() : slope(graph, in) * Expr(graph, rates[1]);
    for (std::size_t j = 0; j < operand_lengths[0]; ++j) {
      const NodeId rate = slice(graph, {rates[0], operand_lengths[0]}, j, 1);
      if (rate != Graph::zero) total += sensitivity(graph, in, j) * Expr(graph, rate);
    }
    return total.node_in(graph);
  }

  NodeId reverse(Graph& graph, NodeId self, NodeId adjoint, std::size_t operand) const override {
    const OperandNodes in = graph[self].in;
    if (operand == 2) refuse_other_inputs();
    if (operand == 1) return (slope(graph, in) * Expr(graph, adjoint)).node_in(graph);
    std::vector<Run> totals;
    for (std::size_t j = 0; j < operand_lengths[0]; ++j) {
      const NodeId terms = (sensitivity(graph, in, j) * Expr(graph, adjoint)).node_in(graph);
      totals.push_back({graph.sum(terms, graph.extent_of(length)), 1});
    }
    return concatenate(graph, totals);
  }

  [[nodiscard]] bool equals(const Rule& other) const override {
    const auto* same = dynamic_cast<const Component*>(&other);
    return same != nullptr && same->system_ == system_ && same->index_ == index_ &&
           same->length == length;
  }
  [[nodiscard]] std::uint64_t hash() const override { return index_; }

 private:
  [[noreturn]] static void refuse_other_inputs() {
    fail("the solution of a differential equation has no derivative by a value that is held");
  }

  // The system of which this is a state.
  [[nodiscard]] SharedSystem owner() const {
    return index_ < system_->size() ? system_ : system_->augmented();
  }

  [[nodiscard]] Expr sensitivity(Graph& graph, const OperandNodes& in, std::size_t input) const {
    const SharedSystem system = owner();
    return {graph, node(graph, system, (input + 1) * system->size() + index_, length, in)};
  }

  [[nodiscard]] Expr slope(Graph& graph, const OperandNodes& in) const {
    const SharedSystem system = owner();
    const Problem& problem = system->problem;
    const auto copy = [&](NodeId, const Node& part, OperandNodes operands) {
      if (part.op == Op::constant) return graph.constant(part.value);
      if (part.op == Op::column) return graph.column(part.index, part.extent);
      if (part.op != Op::parameter) return graph.remake(part, operands);
      const auto k = static_cast<std::size_t>(part.index);
      if (k < problem.varying) return slice(graph, {in[0], operand_lengths[0]}, k, 1);
      if (k < problem.inputs)
        return slice(graph, {in[2], operand_lengths[2]}, k - problem.varying, 1);
      return k == problem.time() ? in[1] : node(graph, system, k - problem.state(0), length, in);
    };
    return {graph, rewrite(problem.graph, {&problem.slopes[index_], 1}, copy)[0]};
  }

  SharedSystem system_;
  std::size_t index_;
};

// Cuts the equations out of the caller's graph. What reads neither the time nor a state is computed
// there, once, and is an input.
class Excerpt {
 public:
  Excerpt(const Graph& graph, const Equations& equations, std::size_t varying_below)
      : graph_(graph), equations_(equations), roots_(equations.slopes), marks_(graph.size()) {
    roots_.insert(roots_.end(), equations.initial.begin(), equations.initial.end());
    roots_.push_back(equations.initial_time);
    order_ = reachable(graph, roots_);
    marks_[equations.time].moves = true;
    for (const NodeId state : equations.states) marks_[state].moves = true;
    for (const NodeId id : order_) {
      const Node& node = graph[id];
      Marks& own = marks_[id];
      own.varies = is_leaf(node.op) && node.has_parameter &&
                   static_cast<std::size_t>(node.index) < varying_below;
      for (const NodeId operand : node.operands())
        own = {own.moves || marks_[operand].moves, own.varies || marks_[operand].varies};
    }
    choose_inputs();
  }

  [[nodiscard]] Problem problem(const TableLookup& tables) const {
    Problem made = {.inputs = varying.size() + others.size(), .varying = varying.size()};
    made.most_steps = equations_.most_steps;
    Graph& own = made.graph;
    std::vector<NodeId> image(graph_.size());
    std::size_t next = 0;
    for (const std::vector<Run>* list : {&varying, &others}) {
      for (const Run input : *list) image[input.node] = own.parameter(next++);
    }
    image[equations_.time] = own.parameter(made.time());
    for (std::size_t i = 0; i < equations_.states.size(); ++i)
      image[equations_.states[i]] = own.parameter(made.state(i));
    for (const NodeId id : order_) {
      const Node& node = graph_[id];
      if (!marks_[id].needed || (image[id] != Graph::zero && node.op != Op::constant)) continue;
      if (node.op == Op::constant) {
        image[id] = own.constant(node.value);
      } else if (node.op == Op::column && node.extent > 0 && tables) {
        const std::span<const double> table = tables(node.index);
        made.tables[node.index].assign(table.begin(), table.end());
        image[id] = own.column(node.index, node.extent);
      } else if (is_elementwise(node.op) || node.op == Op::interp) {
        image[id] = own.remake(node, {image[node.in[0]], image[node.in[1]], image[node.in[2]]});
      } else {
        fail("a differential equation cannot use {}",
             is_leaf(node.op) ? "an array" : describe(node.op).name);
      }
    }
    for (const NodeId slope : equations_.slopes) made.slopes.push_back(image[slope]);
    for (const NodeId value : equations_.initial) made.initial.push_back(image[value]);
    made.initial_time = image[equations_.initial_time];
    return made;
  }

  std::vector<Run> varying;
  std::vector<Run> others;

 private:
  struct Marks {
    bool moves = false;
    bool varies = false;
    bool needed = false;
  };

  // Sums stay inside, so that k1, k2 and k1 + k2 need two sensitivities and not three.
  void choose_inputs() {
    for (const NodeId root : roots_) marks_[root].needed = true;
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Node& node = graph_[*id];
      if (!marks_[*id].needed || node.op == Op::constant) continue;
      const bool is_cheap = node.op == Op::add || node.op == Op::subtract ||
                            node.op == Op::negate ||
                            (node.op == Op::multiply &&
                             (graph_.is_constant(node.in[0]) || graph_.is_constant(node.in[1])));
      if (marks_[*id].moves || node.per_row() || is_cheap) {
        for (const NodeId operand : node.operands()) marks_[operand].needed = true;
      } else {
        (marks_[*id].varies ? varying : others).push_back({*id, 1});
      }
    }
    others.push_back({equations_.tolerance, 1});
  }

  const Graph& graph_;
  const Equations& equations_;
  std::vector<NodeId> roots_;
  std::vector<NodeId> order_;
  std::vector<Marks> marks_;
};

}  // namespace

Integrator::~Integrator() = default;

double work_of_thread() { return work_done; }

std::vector<NodeId> solution(Graph& graph, const Equations& equations, NodeId times,
                             std::size_t varying, const TableLookup& tables) {
  const Excerpt excerpt(graph, equations, varying);
  const auto system = std::make_shared<const System>(excerpt.problem(tables));
  const OperandNodes in = {concatenate(graph, excerpt.varying), times,
                           concatenate(graph, excerpt.others)};
  const Extent extent = graph[times].extent;
  const std::size_t rows = extent == data_rows ? any_rows : graph.length(extent);
  std::vector<NodeId> states(system->size());
  for (std::size_t i = 0; i < states.size(); ++i)
    states[i] = Component::node(graph, system, i, rows, in);
  return states;
}

}  // namespace talweg::ode
