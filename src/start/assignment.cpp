// Evaluating and inverting nodes while parameters are being chosen.
#include "start/assignment.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/order.hpp"
#include "expr/operations.hpp"
#include "start/proposer.hpp"

namespace talweg::start {

Assignment::Assignment(const FitProblem& sample, std::span<const NodeId> nodes, Random& random)
    : sample_(sample),
      graph_(sample.prepared->graph),
      random_(random),
      slots_(sample.slots),
      open_(slots_.size()),
      reads_(sample.prepared->curve + 1, open_),
      scalable_(reads_.size()),
      evaluated_(reads_.size()),
      values_(reads_.size()) {
  for (const NodeId id : nodes) {
    const Node& node = graph_[id];
    scalable_[id] = static_cast<char>(can_scale(node));
    if (node.op == Op::parameter) reads_[id].set(node.index);
    for (const NodeId operand : node.operands()) reads_[id] |= reads_[operand];
    if (node.op != Op::column) continue;
    const double* first = sample.rows.columns[node.index];
    std::vector distinct = distinct_values(
        std::vector(first, first + (node.extent > 0 ? node.extent : sample.rows.count)));
    Values values = {};
    values.fill(distinct.front());
    values[neighbour + 2] = distinct[std::min<std::size_t>(1, distinct.size() - 1)];
    values[neighbour + 3] = distinct.back();
    columns_.push_back({id, std::move(distinct), values});
  }
}

bool Assignment::can_scale(const Node& node) const {
  const bool a = is_scalable(node.in[0]);
  const bool b = is_scalable(node.in[1]);
  switch (node.op) {
    case Op::parameter:
      return node.index < std::ssize(sample_.lower);
    case Op::multiply:
    case Op::divide:
    case Op::negate:
    case Op::square:
    case Op::sqrt:
    case Op::norm:
    case Op::abs:
      return a || b;
    case Op::add:
    case Op::subtract:
      return node.per_row() ? a && b : a || b;
    case Op::pow:
      return a || (b && !node.per_row());
    case Op::where:
      return b || is_scalable(node.in[2]);
    default:
      return (a || b) && !node.per_row() && node.op != Op::less && node.op != Op::at_most &&
             node.op != Op::sign && node.op != Op::sum;
  }
}

void Assignment::reset(std::span<const double> point) {
  std::ranges::copy(point, slots_.begin());
  for (std::size_t i = 0; i < point.size(); ++i) open_[i] = std::isnan(point[i]);
  std::ranges::fill(evaluated_, 0);
}

void Assignment::reopen(std::size_t parameter) {
  open_.set(parameter);
  slots_[parameter] = unknown;
  std::ranges::fill(evaluated_, 0);
}

void Assignment::assign(std::size_t parameter, double value) {
  open_.reset(parameter);
  slots_[parameter] =
      kept_inside(value, sample_.lower[parameter], sample_.upper[parameter], random_);
}

void Assignment::guess(std::size_t parameter) {
  assign(parameter, random_.uniform() < 0.5 ? random_.uniform() : log_uniform(0.1, 10, random_));
}

void Assignment::choose_spots(const Features& features) {
  std::array<std::size_t, spots> rows = {};
  for (std::size_t& row : rows) row = features.draw_row(random_);
  for (auto& [id, distinct, values] : columns_) {
    const Node& node = graph_[id];
    for (std::size_t k = 0; k < spots; ++k) {
      values[k] = node.extent > 0 ? distinct[random_.below(distinct.size())]
                                  : sample_.rows.columns[node.index][rows[k]];
    }
    const auto next = std::ranges::upper_bound(distinct, values[0]);
    values[neighbour] = next != distinct.end() ? *next : next[distinct.size() > 1 ? -2 : -1];
  }
}

const Assignment::Values& Assignment::values(NodeId id) {
  if (evaluated_[id] != 0) return values_[id];
  const Node& node = graph_[id];
  if (node.op == Op::parameter && open_[node.index]) guess(node.index);
  evaluated_[id] = 1;
  return values_[id] = node.op == Op::column ? std::ranges::find(columns_, id, &Column::id)->values
                                             : evaluate(node);
}

Assignment::Values Assignment::evaluate(const Node& node) {
  Values result = {};
  const auto rows = static_cast<double>(sample_.rows.count);
  if (is_leaf(node.op)) {
    result.fill(node.op == Op::parameter   ? slots_[node.index]
                : node.op == Op::row_count ? rows
                                           : node.value);
    return result;
  }
  const Values& a = values(node.in[0]);
  const Values& b = values(node.in[1]);
  const Values& c = values(node.in[2]);
  if (node.op == Op::gather || node.op == Op::scatter) return a;
  if (node.op == Op::interp || node.op == Op::interp_slope) return c;
  for (std::size_t k = 0; k < (node.per_row() ? result.size() : 1); ++k) {
    result[k] = is_elementwise(node.op) ? value_of(node.op, a[k], b[k], c[k])
                                        : a[k] * (node.op == Op::convolve ? b[k] : rows);
  }
  if (!node.per_row()) result.fill(result[0]);
  return result;
}

double Assignment::with_usual_sign(double value) {
  constexpr double chance_of_positive = 0.7;
  return random_.uniform() < chance_of_positive ? std::abs(value) : -std::abs(value);
}

double Assignment::draw_exponent() { return with_usual_sign(log_uniform(0.3, 5, random_)); }

void Assignment::solve(NodeId id, double value, bool either_sign) {
  visits_left_ = 1000;
  invert(id, value, either_sign);
}

void Assignment::invert(NodeId id, double value, bool either_sign) {
  if (!is_scalable(id) || !is_open(id) || !std::isfinite(value) || --visits_left_ < 0) return;
  const Node& node = graph_[id];
  const auto [a, b, c] = node.in;
  switch (node.op) {
    case Op::parameter:
      return assign(node.index, either_sign ? with_usual_sign(value) : value);
    case Op::negate:
      return invert(a, -value, either_sign);
    case Op::add:
    case Op::subtract:
      return invert_sum(node, either_sign ? with_usual_sign(value) : value);
    case Op::multiply:
    case Op::divide:
    case Op::pow:
      return invert_product(node, value, either_sign);
    case Op::square:
      return invert(a, std::sqrt(std::abs(value)), false);
    case Op::abs:
      return invert(a, value, true);
    case Op::sqrt:
    case Op::norm:
      return invert(a, value * value, false);
    case Op::exp:
      return invert(a, std::log(std::abs(value)), false);
    case Op::log:
      return invert(a, std::exp(value), false);
    case Op::log10:
      return invert(a, std::pow(10, value), false);
    case Op::log2:
      return invert(a, std::exp2(value), false);
    case Op::sin:
    case Op::cos:
    case Op::tan:
      return invert(a, random_.uniform(-std::numbers::pi, std::numbers::pi), false);
    case Op::where:
      return invert(is_scalable(b) ? b : c, value, either_sign);
    default:
      // Of min and max, the second operand is most often a guard.
      return invert(is_scalable(a) ? a : b, value, either_sign);
  }
}

// One operand gets a small share of the value, and the other makes up the rest.
void Assignment::invert_sum(const Node& node, double value) {
  const double sign = node.op == Op::add ? 1 : -1;
  const auto is_free = [&](NodeId id) { return is_open(id) && is_scalable(id); };
  const bool first = is_free(node.in[0]) && (!is_free(node.in[1]) || random_.uniform() < 0.5);
  const NodeId minor = node.in[first ? 1 : 0];
  invert(minor, value * log_uniform(0.01, 1, random_), true);
  const double rest = values(minor)[0];
  invert(node.in[first ? 0 : 1], first ? value - sign * rest : sign * (value - rest), false);
}

void Assignment::invert_product(const Node& node, double value, bool either_sign) {
  const NodeId a = node.in[0];
  const NodeId b = node.in[1];
  if (!is_open(a) || !is_scalable(a)) {
    const double left = values(a)[0];
    if (node.op == Op::pow) return invert(b, std::log(std::abs(value)) / std::log(left), false);
    return invert(b, node.op == Op::multiply ? value / left : left / value, either_sign);
  }
  if (node.op == Op::pow) invert(b, draw_exponent(), false);
  const double right = values(b)[0];
  if (node.op == Op::pow) return invert(a, std::pow(std::abs(value), 1 / right), false);
  invert(a, node.op == Op::multiply ? value / right : value * right, either_sign);
}

}  // namespace talweg::start
