// One traced call of a Python function: the graph that it builds, and the arrays that it captures.
#include "recording.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <limits>
#include <set>

#include "core/random.hpp"
#include "eval/evaluator.hpp"
#include "expr/operations.hpp"
#include "talweg/result.hpp"

namespace talweg::python {
namespace {

// A sum this short is written out, so that a fit can add up a few amplitudes.
constexpr std::size_t longest_written_sum = 32;

// Rounding error in a trace: as a share of the values' range, and of each value's size.
constexpr double rounding_of_range = 1e-8;
constexpr double rounding_of_value = 1e-11;
// The second check point is between once and twice this far away, relative to each value.
constexpr double check_distance = 1e-3;

std::vector<std::ptrdiff_t> memory_identity(nb::handle array) {
  Py_buffer view;
  if (!is_ndarray(array)) return {reinterpret_cast<std::ptrdiff_t>(array.ptr())};
  if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_RECORDS_RO) != 0) throw nb::python_error();
  std::vector<std::ptrdiff_t> identity = {reinterpret_cast<std::ptrdiff_t>(view.buf), view.len,
                                          view.format[0]};
  if (PyBuffer_IsContiguous(&view, 'C') == 0) {
    identity.insert(identity.end(), view.shape, view.shape + view.ndim);
    identity.insert(identity.end(), view.strides, view.strides + view.ndim);
  }
  PyBuffer_Release(&view);
  return identity;
}

}  // namespace

void Recording::refuse(const std::string& reason) {
  if (refusal.empty()) refusal = reason;
  throw Untraceable(reason);
}

Extent Recording::extent_of(std::size_t count) const {
  if (count > static_cast<std::size_t>(std::numeric_limits<Extent>::max()) && count != rows)
    throw Untraceable("it uses too long an array");
  return count == rows ? data_rows : static_cast<Extent>(count);
}

NodeId Recording::capture(nb::handle array, std::string name) {
  std::vector<std::ptrdiff_t> identity = memory_identity(array);
  const std::size_t index =
      std::ranges::find(columns_, identity, &Captured::identity) - columns_.begin();
  if (index == columns_.size()) {
    Array numbers(array);
    if (numbers.size() == 0) return Graph::zero;
    if (name.empty() &&
        std::ranges::adjacent_find(numbers.values, std::not_equal_to()) == numbers.values.end())
      return graph.constant(numbers.values[0]);
    columns_.push_back(
        {std::move(numbers), nb::borrow(array), std::move(identity), std::move(name)});
  }
  return graph.column(index, extent_of(columns_[index].numbers.size()));
}

std::vector<const double*> Recording::column_starts() const {
  std::vector<const double*> starts;
  starts.reserve(columns_.size());
  for (const Captured& column : columns_) starts.push_back(column.numbers.values.data());
  return starts;
}

// The nodes whose rows are the root's own, operands first. The table of an `interp` has other rows.
std::vector<NodeId> Recording::row_nodes(NodeId root) const {
  std::vector<NodeId> order;
  for (std::set<NodeId> pending = {root}; !pending.empty();) {
    const NodeId id = pending.extract(std::prev(pending.end())).value();
    const Node& node = graph[id];
    if (!node.per_row()) continue;
    order.push_back(id);
    const std::span<const NodeId> operands =
        node.op == Op::interp ? node.operands().first(1) : node.operands();
    pending.insert(operands.begin(), operands.end());
  }
  std::ranges::reverse(order);
  return order;
}

NodeId Recording::with_leaves(NodeId root, const std::function<NodeId(const Node&)>& replace) {
  if (!graph[root].per_row()) return root;
  const std::vector<NodeId> order = row_nodes(root);
  std::vector<NodeId> images;
  images.reserve(order.size());
  for (const NodeId id : order) {
    const Node node = graph[id];
    std::array<NodeId, 3> in = node.in;
    for (NodeId& operand : std::span(in).first(node.op == Op::interp ? 1 : 3)) {
      if (graph[operand].per_row())
        operand = images[std::ranges::lower_bound(order, operand) - order.begin()];
    }
    if (crosses_rows(node.op) && !(node.op == Op::interp && graph[in[0]].per_row()))
      refuse("it takes part of a running sum or an interpolation");
    images.push_back(is_leaf(node.op) ? replace(node) : graph.remake(node, in));
  }
  return images.back();
}

NodeId Recording::slice(NodeId node, std::size_t first, std::ptrdiff_t step, std::size_t count) {
  if (count == 0) return Graph::zero;
  return with_leaves(node, [&](const Node& leaf) {
    if (leaf.op == Op::window) {
      const std::size_t start = leaf.index + static_cast<std::ptrdiff_t>(first) * leaf.stride;
      return count == 1 ? graph.parameter(start)
                        : graph.window(start, step * leaf.stride, extent_of(count));
    }
    const Array& numbers = columns_[leaf.index].numbers;
    if (count == 1) return graph.constant(numbers.values[first]);
    const nb::object onward =
        numbers.owner.attr("reshape")(-1)[nb::slice(nb::int_(first), nb::none(), nb::int_(step))];
    return capture(nb::object(onward[nb::slice(count)]));
  });
}

NodeId Recording::gather(NodeId node, nb::handle indices) {
  return with_leaves(node, [&](const Node& leaf) {
    if (leaf.op == Op::window) refuse("it rearranges a long vector of parameters");
    return capture(columns_[leaf.index].numbers.owner.attr("take")(indices));
  });
}

NodeId Recording::sum(NodeId node, std::size_t length, std::size_t first, std::size_t count) {
  assert(first + count <= length);
  if (!graph[node].per_row())
    return graph.make(Op::multiply, node, graph.constant(static_cast<double>(count)));
  if (count == 1 || (rows > 0 && count != rows && count <= longest_written_sum)) {
    NodeId total = Graph::zero;
    for (std::size_t row = first; row < first + count; ++row)
      total = graph.make(Op::add, total, slice(node, row, 1, 1));
    return total;
  }
  if (count < length) return sum(slice(node, first, 1, count), count, 0, count);
  return graph.sum(node, extent_of(count));
}

bool Recording::has_window(NodeId node) const {
  return std::ranges::any_of(row_nodes(node),
                             [&](NodeId id) { return graph[id].op == Op::window; });
}

std::vector<double> Recording::evaluate(NodeId node, std::size_t count,
                                        std::span<const double> at) const {
  Graph copy = graph;
  const std::vector<const double*> starts = column_starts();
  if (graph[node].per_row()) return evaluate_rows(copy, node, at, starts, rows);
  std::vector<double> values = evaluate_values(copy, {&node, 1}, at, starts, rows);
  values.resize(count, double{values[0]});
  return values;
}

std::vector<double> second_check_point(std::span<const double> x, bool wrote_in_place) {
  if (!wrote_in_place && std::ranges::count(x, 0.0) == 0) return {};
  std::vector<double> point(x.begin(), x.end());
  Random random(0);
  for (double& value : point)
    value += random.uniform(check_distance, 2 * check_distance) * (value == 0 ? 1 : -value);
  return point;
}

bool same_values(std::span<const double> traced, std::span<const double> called, double slack) {
  if (traced.size() != called.size()) return false;
  Interval range = {infinity, -infinity};
  for (const double value : called) {
    if (std::isfinite(value)) range = {std::min(range.lower, value), std::max(range.upper, value)};
  }
  const double allowed = rounding_of_range * std::max(range.upper - range.lower, 0.0) + slack;
  return std::ranges::equal(traced, called, [&](double a, double b) {
    if (!std::isfinite(a) || !std::isfinite(b)) return !std::isfinite(a) && !std::isfinite(b);
    return std::abs(a - b) <= allowed + rounding_of_value * std::abs(b);
  });
}

}  // namespace talweg::python
