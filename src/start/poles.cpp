// Finding a model's poles in its graph, and clearing them.
#include "start/poles.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>

#include "core/order.hpp"
#include "problem/curve/whole_series.hpp"
#include "start/structure.hpp"

namespace talweg::start {
namespace {

// Marks the nodes whose form keeps them from being negative, and those that it keeps from zero.
struct Signs {
  Signs(const Graph& graph, NodeId last) : nonnegative(last + 1), nonzero(last + 1) {
    for (NodeId id = 0; id <= last; ++id) {
      const Node& node = graph[id];
      const auto [a, b, c] = node.in;
      const Op op = node.op;
      const bool grows = op == Op::exp || op == Op::cosh;
      const bool is_root = op == Op::sqrt || op == Op::norm;
      const bool multiplies = op == Op::multiply || op == Op::divide;
      const bool is_real_power = op == Op::pow && !graph.is_constant(b);
      const bool both_nonnegative =
          (multiplies || op == Op::add) && nonnegative[a] && nonnegative[b];
      nonnegative[id] = grows || is_root || is_real_power || both_nonnegative || op == Op::square ||
                        op == Op::abs || (op == Op::constant && node.value >= 0);
      const bool keeps_zeros =
          is_root || op == Op::square || op == Op::abs || op == Op::negate || op == Op::pow;
      // A zero that no parameter moves counts as none.
      nonzero[id] = !node.per_row() || !node.has_parameter || grows || is_real_power ||
                    (op == Op::add && both_nonnegative) || (keeps_zeros && nonzero[a]) ||
                    (multiplies && nonzero[a] && (op == Op::divide || nonzero[b]));
    }
  }

  std::vector<bool> nonnegative;
  std::vector<bool> nonzero;
};

}  // namespace

std::vector<NodeId> movable_poles(const PreparedModel& model) {
  constexpr std::size_t most_poles = 8;
  if (model.callback) return {};
  const Signs signs(model.graph, model.curve);
  std::vector<NodeId> poles;
  // The nodes that make the curve infinite where they are.
  std::vector<char> outer(model.curve + 1);
  outer[model.curve] = 1;
  for (NodeId id = model.curve; id > Graph::one; --id) {
    const Node& node = model.graph[id];
    if (outer[id] == 0 || !node.per_row() || !node.has_parameter) continue;
    const auto [a, b, c] = node.in;
    const Op op = node.op;
    const bool inverts = op == Op::pow && model.graph.is_constant(b) && model.graph[b].value < 0;
    if (op == Op::tan || (inverts && !signs.nonzero[a]) || (op == Op::divide && !signs.nonzero[b]))
      poles.push_back(id);
    if (op == Op::add || op == Op::subtract || op == Op::multiply) outer[a] = outer[b] = 1;
    if (op == Op::divide || op == Op::negate || op == Op::square || op == Op::abs) outer[a] = 1;
  }
  if (poles.size() > most_poles) poles.clear();
  return poles;
}

bool may_miss_a_pole(const Candidate& minimum, Trials& trials) {
  // Of the worst squared residual: its share of the cost, and its ratio to the mean.
  constexpr double dominant_share = 0.15;
  constexpr double outlying_ratio = 12;
  // Among few rows none can be outlying, but it can rival the response's own typical deviation.
  constexpr double share_of_deviation = 0.5;
  if (trials.is_exact(minimum.cost)) return false;
  const FitProblem& sample = trials.sample();
  if (misfit_at(sample, minimum.point, minimum.cost) != Misfit::none) return true;
  const auto [least, most] = std::ranges::minmax(trials.residuals(minimum.point));
  const double worst = std::max(-least, most);
  const double share = worst * worst / minimum.cost;
  if (share < dominant_share) return false;
  std::vector deviations(sample.response().begin(), sample.response().end());
  const double level = median(deviations);
  for (std::size_t row = 0; row < deviations.size(); ++row)
    deviations[row] = std::abs(deviations[row] - level) * precision_at(sample, row);
  return share * static_cast<double>(sample.rows.count) > outlying_ratio ||
         worst > share_of_deviation * median(deviations);
}

Candidate past_extreme_rows(const FitProblem& sample, Candidate point) {
  constexpr std::ptrdiff_t left_out = 3;
  const std::span<const double> y = sample.response();
  if (!rows_are_separable(*sample.prepared) || y.size() <= point.point.size() + left_out)
    return point;
  const double level = median({y.begin(), y.end()});
  std::vector<double> nearness(y.size());
  std::ranges::transform(y, nearness.begin(),
                         [&](double value) { return -std::abs(value - level); });
  const Indices rows = rising_order(nearness);
  const FitProblem rest = view_of(sample, std::span(rows).subspan(left_out));
  Trials(rest).descend(point, {}, 30, 1e-4);
  return point;
}

FitProblem cleared_of_poles(const FitProblem& sample, const std::vector<NodeId>& poles) {
  const auto model = std::make_shared<PreparedModel>(*sample.prepared);
  Graph& graph = model->graph;
  std::vector<NodeId> divisors;
  Expr factor(graph, Graph::one);
  for (const NodeId id : poles) {
    const Node node = graph[id];
    const NodeId divisor = node.op == Op::divide ? node.in[1]
                           : node.op == Op::tan  ? graph.make(Op::cos, node.in[0])
                                                 : graph.make(Op::divide, Graph::one, id);
    if (std::ranges::count(divisors, divisor) == 0) factor = factor * Expr(graph, divisor);
    divisors.push_back(divisor);
  }
  // Otherwise a divisor that shrinks to zero everywhere would fit any data.
  factor = factor / sqrt(sum(square(factor)) / static_cast<double>(sample.rows.count));
  const Expr response(graph, graph.column(model->response_column));
  model->curve = (response + factor * (Expr(graph, model->curve) - response)).node_in(graph);
  compile_programs(*model);
  FitProblem cleared = view_of(sample);
  cleared.prepared = model;
  return cleared;
}

}  // namespace talweg::start
