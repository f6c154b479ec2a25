// Rearranging arrays in a graph. Gathers move towards the leaves wherever that repeats no work, so
// that arithmetic on gathered variables stays one fused pass over its rows.
#include "expr/arrays.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fail.hpp"
#include "expr/call.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

// A gather moves through at most so many nodes. The array that it then reads is stored.
constexpr int most_nodes_passed = 256;
// A sum along an axis this short is written as a sum of gathers, which needs no stored array.
constexpr std::size_t longest_written_sum = 16;
// A part that fills at least one in so many rows of an array is read into it, not scattered.
constexpr std::size_t sparsest_read_part = 4;

void check_length(const Graph& graph, Run a) {
  const Extent extent = graph[a.node].extent;
  if (extent != uniform && graph.length(extent) != a.count)
    fail("an array of {} rows is used as one of {}", graph.length(extent), a.count);
}

// Row i is `inner(outer[i])`.
template <class Inner>
SharedMap composed(const RowMap& outer, std::size_t range, const Inner& inner) {
  const RowList& rows = outer.rows();
  const auto row_at = [&](std::size_t i) { return rows[i] == no_row ? no_row : inner(rows[i]); };
  return make_map(list_rows(rows.size(), row_at), range);
}

std::int32_t only_source(const RowMap::Sources& sources, std::size_t row) {
  return sources[row].empty() ? no_row : sources[row][0];
}

class Gatherer {
 public:
  explicit Gatherer(Graph& graph) : graph_(graph) {}

  NodeId take(NodeId id, const RowMap& map) {
    const Node node = graph_[id];
    if (map.gaps() == map.size()) return Graph::zero;
    if (!node.per_row() && map.gaps() == 0) return id;
    if (map.stride() == 1 && map.size() == map.range()) return squeezed(graph_, id);
    if (map.stride() == 0) return take(id, *make_map({map.rows()[0]}, map.range()));
    if (node.op == Op::window) return from_window(node, map);
    if (node.op == Op::gather) {
      const RowList& inner = node.map().rows();
      return take(node.in[0], *composed(map, node.map().range(), [&](auto i) { return inner[i]; }));
    }
    if (node.op == Op::scatter && node.map().sources().most == 1) {
      const RowMap::Sources& sources = node.map().sources();
      const auto source = [&](std::int32_t row) { return only_source(sources, row); };
      return take(node.in[0], *composed(map, node.map().size(), source));
    }
    const bool is_part = map.gaps() == 0 && 2 * map.size() <= map.range();
    if (node.per_row() && is_elementwise(node.op) && is_part) return through(id, map);
    return stored(id, map);
  }

 private:
  NodeId stored(NodeId id, const RowMap& map) {
    return squeezed(graph_, graph_.rearrange(Op::gather, id, map));
  }

  NodeId through(NodeId id, const RowMap& map) {
    const std::pair key(id, maps_.add(map));
    if (const auto known = taken_.find(key); known != taken_.end()) return known->second;
    if (++passed_ > most_nodes_passed) return stored(id, map);
    const Node node = graph_[id];
    std::array<NodeId, 3> in = node.in;
    for (NodeId& operand : in) operand = take(operand, map);
    return taken_[key] = graph_.remake(node, in);
  }

  // The window is cut to what is read, so that equal selections are one node.
  NodeId from_window(const Node& window, const RowMap& map) {
    const auto variable = [&](std::int32_t row) { return window.index + row * window.stride; };
    if (map.size() == 1) return graph_.parameter(variable(map.rows()[0]));
    std::int32_t lowest = std::numeric_limits<std::int32_t>::max();
    std::int32_t highest = 0;
    for (const std::int32_t row : map.rows()) {
      if (row == no_row) continue;
      lowest = std::min(lowest, variable(row));
      highest = std::max(highest, variable(row));
    }
    if (const auto stride = map.stride()) {
      return graph_.window(variable(map.rows()[0]), std::ptrdiff_t{*stride} * window.stride,
                           graph_.extent_of(map.size()));
    }
    const Extent span = highest - lowest + 1;
    return stored(graph_.window(lowest, 1, span),
                  *composed(map, span, [&](std::int32_t row) { return variable(row) - lowest; }));
  }

  Graph& graph_;
  RulePool maps_;
  std::map<std::pair<NodeId, std::int32_t>, NodeId> taken_;
  int passed_ = 0;
};

class ExponentShift final : public Call {
 public:
  explicit ExponentShift(SharedMap map) : Call({map->size()}, map->range()), map_(std::move(map)) {}

  [[nodiscard]] std::string_view name() const override { return "exponent_shift"; }

  void run(const Operands& in, std::span<double> out, int /*threads*/) const override {
    std::ranges::fill(out, -HUGE_VAL);
    for (std::size_t i = 0; i < map_->size(); ++i) {
      const std::int32_t row = map_->rows()[i];
      if (row != no_row) out[row] = std::max(out[row], in[0][i]);
    }
    std::ranges::replace_if(out, [](double value) { return std::isinf(value); }, 0);
  }

  NodeId forward(Graph&, NodeId, const std::array<NodeId, 3>&) const override {
    return Graph::zero;
  }
  NodeId reverse(Graph&, NodeId, NodeId, std::size_t) const override { return Graph::zero; }

  [[nodiscard]] std::shared_ptr<const Call> for_records(std::size_t whole,
                                                        std::size_t part) const override {
    SharedMap map = first_records(*map_, whole, part);
    return map ? std::make_shared<ExponentShift>(std::move(map)) : nullptr;
  }

  [[nodiscard]] bool equals(const Rule& other) const override {
    const auto* shift = dynamic_cast<const ExponentShift*>(&other);
    return shift != nullptr && shift->map_->equals(*map_);
  }
  [[nodiscard]] std::uint64_t hash() const override { return map_->hash(); }

 private:
  SharedMap map_;
};

}  // namespace

NodeId gather(Graph& graph, NodeId a, const RowMap& map) { return Gatherer(graph).take(a, map); }

NodeId gather(Graph& graph, Run a, RowList rows) {
  check_length(graph, a);
  return gather(graph, a.node, *make_map(std::move(rows), a.count));
}

NodeId slice(Graph& graph, Run a, std::size_t first, std::size_t count) {
  return gather(graph, a, list_rows(count, [&](std::size_t i) { return first + i; }));
}

NodeId scatter(Graph& graph, Run a, RowList rows, std::size_t length) {
  check_length(graph, a);
  if (rows.size() != a.count) fail("{} values are sent to {} places", a.count, rows.size());
  const SharedMap map = make_map(std::move(rows), length);
  if (map->gaps() == map->size()) return Graph::zero;
  if (length == 1 && map->gaps() == 0) return graph.sum(a.node, graph.extent_of(a.count));
  if (sparsest_read_part * a.count >= length) {
    const RowMap::Sources& sources = map->sources();
    if (sources.most == 1)
      return gather(graph, a, list_rows(length, [&](auto i) { return only_source(sources, i); }));
    if (sources.most == sources.fewest && sources.most <= longest_written_sum) {
      NodeId total = Graph::zero;
      for (std::size_t k = 0; k < sources.most; ++k) {
        const RowList term = list_rows(length, [&](std::size_t i) { return sources[i][k]; });
        total = graph.make(Op::add, total, gather(graph, a, term));
      }
      return total;
    }
  }
  return squeezed(graph, graph.rearrange(Op::scatter, a.node, *map));
}

// Each round pairs the first half of every group with its second half. So the result is made of
// ordinary `max` nodes, whose kinks the minimizers know how to treat.
NodeId largest(Graph& graph, Run a, RowList rows, std::size_t length) {
  const SharedMap map = make_map(std::move(rows), length);
  const RowMap::Sources& sources = map->sources();
  if (sources.most > 1) {
    RowList first;
    RowList second;
    RowList groups;
    for (std::size_t row = 0; row < length; ++row) {
      const std::span<const std::int32_t> members = sources[row];
      const auto half = static_cast<std::ptrdiff_t>(members.size() + 1) / 2;
      first.insert(first.end(), members.begin(), members.begin() + half);
      second.insert(second.end(), members.begin() + half, members.end());
      if (second.size() < first.size()) second.push_back(first.back());
      groups.resize(first.size(), static_cast<std::int32_t>(row));
    }
    const NodeId left = gather(graph, a, first);
    const NodeId right = gather(graph, a, second);
    const Run winners = {left == right ? left : graph.make(Op::max, left, right), groups.size()};
    return largest(graph, winners, std::move(groups), length);
  }
  const RowList empty = list_rows(length, [&](auto i) { return sources[i].empty() ? 0 : no_row; });
  const NodeId filler = gather(graph, {graph.constant(-HUGE_VAL), 1}, empty);
  return graph.make(Op::add, filler, scatter(graph, a, map->rows(), length));
}

NodeId exponent_shift(Graph& graph, Run a, RowList rows, std::size_t length) {
  check_length(graph, a);
  const auto shift = std::make_shared<ExponentShift>(make_map(std::move(rows), length));
  return squeezed(graph, graph.call(*shift, {a.node}));
}

// The short parts are summed first, and the compiler gives a sum of scatters one array.
NodeId concatenate(Graph& graph, std::span<const Run> parts) {
  std::size_t length = 0;
  for (const Run part : parts) length += part.count;
  std::array<NodeId, 2> totals = {Graph::zero, Graph::zero};
  std::size_t first = 0;
  for (const Run part : parts) {
    if (part.count == 0) continue;
    const RowList rows = list_rows(part.count, [&](std::size_t i) { return first + i; });
    const NodeId placed = scatter(graph, part, rows, length);
    NodeId& total = totals[graph[placed].op == Op::scatter ? 0 : 1];
    total = graph.make(Op::add, total, placed);
    first += part.count;
  }
  return graph.make(Op::add, totals[0], totals[1]);
}

NodeId with_rows(Graph& graph, Run a) {
  check_length(graph, a);
  return graph.spread(a.node, a.count);
}

NodeId squeezed(Graph& graph, NodeId a) { return graph[a].extent == 1 ? graph.sum(a, 1) : a; }

}  // namespace talweg
