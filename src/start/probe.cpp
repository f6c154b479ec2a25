// A model evaluated at a few telling values of each column, while its parameters are being chosen.
#include "start/probe.hpp"

#include <algorithm>
#include <cmath>

#include "expr/operations.hpp"

namespace talweg::start {

Probe::Probe(const FitProblem& sample)
    : sample_(sample),
      graph_(sample.prepared->graph),
      slots_(sample.slots),
      reads_(sample.prepared->curve + 1),
      states_(reads_.size()),
      values_(reads_.size()) {
  for (const NodeId id : reachable(graph_, {&sample.prepared->curve, 1})) {
    const Node& node = graph_[id];
    if (node.op == Op::parameter) reads_[id] = std::uint64_t{1} << (node.index % bits);
    for (const NodeId operand : node.operands()) reads_[id] |= reads_[operand];
    if (node.op != Op::column) continue;
    const double* first = sample.rows.columns[node.index];
    std::vector distinct(first, first + (node.extent > 0 ? node.extent : sample.rows.count));
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
    Values values = {};
    values.fill(distinct.front());
    values[neighbour + 2] = distinct[std::min<std::size_t>(1, distinct.size() - 1)];
    values[neighbour + 3] = distinct.back();
    columns_.push_back({id, std::move(distinct), values});
  }
}

void Probe::reset(std::span<const double> point) {
  std::ranges::copy(point, slots_.begin());
  std::ranges::fill(states_, unseen);
  mark_open();
}

void Probe::assign(std::size_t parameter, double value) {
  slots_[parameter] = value;
  mark_open();
}

void Probe::mark_open() {
  open_ = 0;
  for (std::size_t i = 0; i < slots_.size(); ++i)
    open_ |= static_cast<std::uint64_t>(std::isnan(slots_[i])) << (i % bits);
}

void Probe::reopen(std::size_t parameter) {
  assign(parameter, unknown);
  std::ranges::fill(states_, unseen);
}

void Probe::choose_spots(const Clues& clues, Random& random) {
  std::array<std::size_t, spots> rows = {};
  for (std::size_t& row : rows) row = clues.draw_row(random);
  for (auto& [id, distinct, values] : columns_) {
    const Node& node = graph_[id];
    for (std::size_t k = 0; k < spots; ++k) {
      values[k] = node.extent > 0 ? distinct[random.below(distinct.size())]
                                  : sample_.rows.columns[node.index][rows[k]];
    }
    const auto next = std::ranges::upper_bound(distinct, values[0]);
    values[neighbour] = next != distinct.end() ? *next : next[distinct.size() > 1 ? -2 : -1];
  }
}

double Probe::range(Random& random) const {
  if (columns_.empty()) return 1;
  const std::vector<double>& distinct = columns_[random.below(columns_.size())].distinct;
  return distinct.back() - distinct.front();
}

NodeId Probe::open_leaf(NodeId id) {
  const Node& node = graph_[id];
  if ((reads_[id] & open_) == 0 || states_[id] != unseen) return closed;
  if (node.op == Op::parameter && std::isnan(slots_[node.index])) return id;
  for (const NodeId operand : node.in) {
    if (const NodeId leaf = open_leaf(operand); leaf != closed) return leaf;
  }
  states_[id] = complete;
  return closed;
}

const Probe::Values& Probe::values(NodeId id) {
  if (states_[id] != evaluated) {
    const Node& node = graph_[id];
    values_[id] = node.op == Op::column ? std::ranges::find(columns_, id, &Column::id)->values
                                        : evaluate(node);
    states_[id] = evaluated;
  }
  return values_[id];
}

Probe::Values Probe::evaluate(const Node& node) {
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
  if (node.op == Op::interp || node.op == Op::interp_slope) return c;
  for (std::size_t k = 0; k < (node.per_row() ? result.size() : 1); ++k) {
    result[k] = is_elementwise(node.op) ? value_of(node.op, a[k], b[k], c[k])
                                        : a[k] * (node.op == Op::convolve ? b[k] : rows);
  }
  if (!node.per_row()) result.fill(result[0]);
  return result;
}

}  // namespace talweg::start
