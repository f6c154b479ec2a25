// A point's twins: each of the model's exchanges is made, and the other parameters are refitted to
// the point's own curve.
#include "start/twins.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "problem/curve/dynamics.hpp"
#include "problem/curve/residuals.hpp"
#include "problem/curve/whole_series.hpp"
#include "solve/squares/solve.hpp"
#include "start/assignment.hpp"
#include "start/sample.hpp"

namespace talweg::start {
namespace {

bool is_same_value(double one, double other) {
  constexpr double refit_error = 1e-7;
  return std::abs(one - other) <= refit_error * std::abs(one);
}

// A rate may be a formula, as clearance over volume is, and is then solved for its slot.
std::vector<double> exchanged(const Exchange& exchange, const FitProblem& problem,
                              std::span<const double> point) {
  const Graph& graph = problem.prepared->graph;
  std::vector<double> other(point.begin(), point.end());
  for (const std::size_t slot : exchange.negated) other[slot] = -other[slot];
  const auto give = [&](NodeId node, std::size_t slot, NodeId source) {
    const double value = graph[source].op == Op::parameter
                             ? point[graph[source].index]
                             : value_at(graph, source, problem.slots_at(point));
    other[slot] = value;
    if (graph[node].op == Op::parameter) return;
    Random random(0);
    Assignment assignment(problem, reachable(graph, {&node, 1}), random);
    assignment.reset(point);
    assignment.reopen(slot);
    assignment.solve(node, value);
    other[slot] = assignment.slots()[slot];
  };
  give(exchange.first, exchange.first_slot, exchange.second);
  give(exchange.second, exchange.second_slot, exchange.first);
  return other;
}

// Moves `other` so that it gives the curve of `point` to rounding, if it can.
bool refit(const Exchange& exchange, const FitProblem& problem, std::span<const double> point,
           std::vector<double>& other) {
  constexpr std::size_t enough_rows = 64;
  constexpr double rounding = 1e-18;
  FitProblem exact = sample_of(problem, enough_rows, 0);
  if (const auto& dynamics = problem.prepared->dynamics)
    exact.slots[dynamics->tolerance_slot] = ode::fine_tolerance;
  if (!take_curve_as_response(exact, point)) return false;
  std::vector<char> held(point.size());
  for (const NodeId rate : {exchange.first, exchange.second}) {
    const Node& node = problem.prepared->graph[rate];
    if (node.op == Op::parameter) held[node.index] = 1;
  }
  squares::Solution found = squares::descend(exact.with(*make_residuals(exact)), other,
                                             {.max_iterations = 60, .project_start = true}, held);
  other = std::move(found.point);
  std::size_t changed = 0;
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (is_same_value(point[i], other[i])) other[i] = point[i];
    changed += other[i] != point[i] ? 1 : 0;
  }
  // If other pairs have traded places too, these are like terms under a common factor.
  const bool is_reordered = changed > 2 && std::ranges::is_permutation(point, other, is_same_value);
  return found.cost <= rounding * exact.data_squared && changed > 0 && !is_reordered;
}

bool is_preferred_twin(const Exchange& exchange, const FitProblem& problem,
                       std::span<const double> point, std::span<const double> twin) {
  const Graph& graph = problem.prepared->graph;
  const std::vector<double> slots = problem.slots_at(point);
  const double first = value_at(graph, exchange.first, slots);
  const double second = value_at(graph, exchange.second, slots);
  const double started_gap = value_at(graph, exchange.first, problem.slots) -
                             value_at(graph, exchange.second, problem.slots);
  if (std::abs(started_gap) > 0) return (first > second) != (started_gap > 0);
  for (const std::size_t slot : exchange.negated) {
    if (std::abs(problem.slots[slot]) > 0) return twin[slot] * problem.slots[slot] > 0;
  }
  // Equal starts say nothing. Otherwise the branch that is nearer to them, relative to their size.
  double gain = 0;
  for (std::size_t i = 0; started_gap != 0 && i < point.size(); ++i) {
    const double start = problem.slots[i];
    if (std::isnan(start) || point[i] == twin[i]) continue;
    gain += start * point[i] > 0 && start * twin[i] > 0
                ? std::abs(std::log(point[i] / start)) - std::abs(std::log(twin[i] / start))
                : std::copysign(1, std::abs(point[i] - start) - std::abs(twin[i] - start));
  }
  if (gain != 0) return gain > 0;
  if (!exchange.negated.empty()) return twin[exchange.negated[0]] > 0;
  // A rate's own parameter may be a logarithm, whose sign means nothing.
  int negatives_saved = 0;
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (problem.prepared->amplitudes()[i] != 0)
      negatives_saved += (point[i] < 0 ? 1 : 0) - (twin[i] < 0 ? 1 : 0);
  }
  if (negatives_saved != 0) return negatives_saved > 0;
  return (std::abs(first) > std::abs(second)) != exchange.are_divisors;
}

}  // namespace

std::optional<Twin> twin_by(const Exchange& exchange, const FitProblem& problem,
                            std::span<const double> point) {
  std::vector<double> other = exchanged(exchange, problem, point);
  for (std::size_t i = 0; i < other.size(); ++i) {
    if (!(other[i] >= problem.lower[i] && other[i] <= problem.upper[i])) return {};
  }
  if (exchange.negated.empty() && !refit(exchange, problem, point, other)) return {};
  const bool is_preferred = is_preferred_twin(exchange, problem, point, other);
  return Twin{std::move(other), is_preferred};
}

std::vector<Twin> twins_of(const FitProblem& problem, std::span<const double> point) {
  std::vector<Twin> twins;
  for (const Exchange& exchange : problem.prepared->exchanges) {
    if (std::optional<Twin> twin = twin_by(exchange, problem, point))
      twins.push_back(std::move(*twin));
  }
  return twins;
}

// Three rates can take several passes to sort.
bool take_preferred_branch(const FitProblem& problem, std::span<double> point,
                           std::span<const char> held) {
  const std::vector<Exchange>& exchanges = problem.prepared->exchanges;
  std::size_t moves = 0;
  for (std::size_t pass = 0; pass < exchanges.size() && moves >= pass; ++pass) {
    for (const Exchange& exchange : exchanges) {
      const std::optional<Twin> twin = twin_by(exchange, problem, point);
      bool moves_there = twin && twin->is_preferred;
      for (std::size_t i = 0; moves_there && i < held.size(); ++i)
        moves_there = held[i] == 0 || twin->point[i] == point[i];
      if (!twin || !moves_there) continue;
      std::ranges::copy(twin->point, point.begin());
      ++moves;
    }
  }
  return moves > 0;
}

}  // namespace talweg::start
