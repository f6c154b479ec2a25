// The expression graph: making, merging and walking nodes.
#include "expr/graph.hpp"

#include <algorithm>
#include <bit>
#include <cassert>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "expr/operations.hpp"
#include "expr/simplify.hpp"

namespace talweg {
namespace {

// Nodes are found in a hash table with linear probing. Its size is a power of two, and it is at
// most half full.
constexpr NodeId vacant = -1;
constexpr std::size_t first_table_size = 128;

std::array<std::uint64_t, 4> identity_of(const Node& node) {
  const auto pair = [](std::uint32_t high, std::uint32_t low) {
    return std::uint64_t{high} << 32 | low;
  };
  return {pair(node.in[0], node.in[1]),
          pair(node.in[2] << 8 | static_cast<int>(node.op), node.index),
          pair(node.stride, node.extent), std::bit_cast<std::uint64_t>(node.value)};
}

std::uint64_t hash_of(const Node& node) {
  std::uint64_t hash = 0;
  for (const std::uint64_t word : identity_of(node))
    hash = std::rotl(hash * 0x9e3779b97f4a7c15, 29) + word;
  return Random::mix(hash);
}

Extent common_extent(Extent a, Extent b) {
  if (a == uniform || a == b) return b;
  if (b == uniform) return a;
  const auto name = [](Extent e) { return e == data_rows ? "the data's" : std::to_string(e); };
  fail("columns of different lengths are combined: {} rows and {} rows", name(a), name(b));
}

}  // namespace

std::span<const NodeId> Node::operands() const { return std::span(in).first(describe(op).arity); }

Graph::Graph() : table_(first_table_size, vacant) {
  nodes_.reserve(first_table_size / 2);
  constant(0);
  constant(1);
}

NodeId Graph::constant(double value) { return intern({.value = value == 0 ? 0 : value}); }

NodeId Graph::symbol(const Symbol& symbol) {
  std::string key = symbol.name;
  if (symbol.is_base) key += "`^";
  if (symbol.equals_text) key += "`=" + *symbol.equals_text;
  const auto [place, added] = symbol_numbers_.try_emplace(key, symbols_.size());
  if (added) symbols_.push_back(symbol);
  return intern({.op = Op::symbol, .index = place->second, .has_symbol = true});
}

NodeId Graph::parameter(std::size_t index) {
  return intern(
      {.op = Op::parameter, .index = static_cast<std::int32_t>(index), .has_parameter = true});
}

NodeId Graph::column(std::size_t index, Extent extent) {
  return intern({.op = Op::column, .index = static_cast<std::int32_t>(index), .extent = extent});
}

NodeId Graph::window(std::size_t first, std::ptrdiff_t stride, Extent count) {
  return intern({.op = Op::window,
                 .index = static_cast<std::int32_t>(first),
                 .stride = static_cast<std::int32_t>(stride),
                 .extent = count,
                 .has_parameter = true});
}

NodeId Graph::row_count(Extent extent) {
  return extent > 0 ? constant(extent) : intern({.op = Op::row_count, .index = data_rows});
}

NodeId Graph::make(Op op, NodeId a, NodeId b, NodeId c) {
  assert(!is_leaf(op) && static_cast<std::size_t>(std::max({a, b, c})) < size());
  if (op == Op::sum) return sum(a, data_rows);
  if (const std::optional<NodeId> simpler = simplify(*this, op, a, b, c)) return *simpler;
  if ((op == Op::add || op == Op::multiply) && b < a) std::swap(a, b);
  Node node = {.op = op, .in = {a, b, c}};
  for (const NodeId operand : node.in) {
    node.has_parameter |= nodes_[operand].has_parameter;
    node.has_symbol |= nodes_[operand].has_symbol;
    if (is_elementwise(op)) node.extent = common_extent(node.extent, nodes_[operand].extent);
  }
  if (crosses_rows(op)) {
    if (op == Op::interp || op == Op::interp_slope)
      common_extent(nodes_[b].extent, nodes_[c].extent);
    node.extent = nodes_[a].per_row() ? nodes_[a].extent : data_rows;
  }
  const auto nonnegative = [&](NodeId id) {
    return nodes_[id].sum_of_squares || (is_constant(id) && nodes_[id].value > 0);
  };
  node.sum_of_squares = op == Op::square ||
                        (op == Op::add && nodes_[a].sum_of_squares && nodes_[b].sum_of_squares) ||
                        ((op == Op::multiply || op == Op::divide) && nonnegative(a) &&
                         (nonnegative(b) || nodes_[b].op == Op::row_count));
  return intern(node);
}

NodeId Graph::sum(NodeId a, Extent over) {
  const Node term = nodes_[a];
  if (!term.per_row() && !term.has_symbol) return make(Op::multiply, a, row_count(over));
  return intern({.op = Op::sum,
                 .in = {a},
                 .index = term.per_row() ? term.extent : over,
                 .has_parameter = term.has_parameter,
                 .has_symbol = term.has_symbol,
                 .sum_of_squares = term.sum_of_squares});
}

NodeId Graph::remake(const Node& node, const std::array<NodeId, 3>& in) {
  return node.op == Op::sum ? sum(in[0], node.index) : make(node.op, in[0], in[1], in[2]);
}

NodeId Graph::intern(const Node& node) {
  const auto identity = identity_of(node);
  const std::size_t mask = table_.size() - 1;
  std::size_t place = hash_of(node) & mask;
  for (; table_[place] != vacant; place = (place + 1) & mask) {
    if (identity_of(nodes_[table_[place]]) == identity) return table_[place];
  }
  if (nodes_.size() == most_nodes) {
    fail("the formula is too large: with its derivatives it has over {} operations", most_nodes);
  }
  const auto id = static_cast<NodeId>(nodes_.size());
  table_[place] = id;
  nodes_.push_back(node);
  if (2 * nodes_.size() > table_.size()) grow_table();
  return id;
}

void Graph::grow_table() {
  table_.assign(4 * table_.size(), vacant);
  const std::size_t mask = table_.size() - 1;
  for (std::size_t id = 0; id < nodes_.size(); ++id) {
    std::size_t place = hash_of(nodes_[id]) & mask;
    while (table_[place] != vacant) place = (place + 1) & mask;
    table_[place] = static_cast<NodeId>(id);
  }
}

bool Graph::operator==(const Graph& other) const {
  return std::ranges::equal(nodes_, other.nodes_, {}, identity_of, identity_of) &&
         symbol_numbers_ == other.symbol_numbers_;
}

std::vector<NodeId> reachable(const Graph& graph, std::span<const NodeId> roots) {
  if (roots.empty()) return {};
  std::vector<char> needed(std::ranges::max(roots) + 1);
  for (const NodeId root : roots) needed[root] = 1;
  std::vector<NodeId> order;
  order.reserve(std::min<std::size_t>(needed.size(), 1024));
  for (auto id = static_cast<NodeId>(needed.size()); id-- > 0;) {
    if (needed[id] == 0) continue;
    order.push_back(id);
    for (const NodeId operand : graph[id].operands()) needed[operand] = 1;
  }
  std::ranges::reverse(order);
  return order;
}

std::vector<NodeId> substitute(Graph& graph, std::span<const NodeId> roots,
                               const std::function<NodeId(NodeId, const Node&)>& replace) {
  std::vector<NodeId> image(graph.size(), Graph::zero);
  for (const NodeId id : reachable(graph, roots)) {
    const Node node = graph[id];
    if (is_leaf(node.op)) {
      image[id] = node.op == Op::constant ? id : replace(id, node);
    } else {
      image[id] = graph.remake(node, {image[node.in[0]], image[node.in[1]], image[node.in[2]]});
    }
  }
  std::vector<NodeId> rebuilt;
  rebuilt.reserve(roots.size());
  for (const NodeId root : roots) rebuilt.push_back(image[root]);
  return rebuilt;
}

}  // namespace talweg
