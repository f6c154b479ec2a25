// The expression graph: making, merging and walking nodes.
#include "expr/graph.hpp"

#include <algorithm>
#include <bit>
#include <cassert>
#include <set>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "expr/call.hpp"
#include "expr/operations.hpp"
#include "expr/row_map.hpp"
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

}  // namespace

std::span<const NodeId> Node::operands() const { return std::span(in).first(describe(op).arity); }

const RowMap& Node::map() const {
  assert(op == Op::gather || op == Op::scatter);
  return static_cast<const RowMap&>(*rule);
}

const Call& Node::call() const {
  assert(op == Op::call);
  return static_cast<const Call&>(*rule);
}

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
  return intern({.op = Op::symbol, .has_symbol = true, .index = place->second});
}

NodeId Graph::parameter(std::size_t index) {
  return intern(
      {.op = Op::parameter, .has_parameter = true, .index = static_cast<std::int32_t>(index)});
}

NodeId Graph::column(std::size_t index, Extent extent) {
  return intern({.op = Op::column, .index = static_cast<std::int32_t>(index), .extent = extent});
}

NodeId Graph::window(std::size_t first, std::ptrdiff_t stride, Extent count) {
  return intern({.op = Op::window,
                 .has_parameter = true,
                 .index = static_cast<std::int32_t>(first),
                 .stride = static_cast<std::int32_t>(stride),
                 .extent = count});
}

NodeId Graph::row_count(Extent extent) {
  return extent > 0 ? constant(extent) : intern({.op = Op::row_count, .index = data_rows});
}

Extent Graph::common_extent(Extent a, Extent b) const {
  if (a == uniform || a == b) return b;
  if (b == uniform) return a;
  if (length(a) == length(b)) return data_rows;
  const auto name = [](Extent e) { return e == data_rows ? "the data's" : std::to_string(e); };
  fail("columns of different lengths are combined: {} rows and {} rows", name(a), name(b));
}

NodeId Graph::make(Op op, NodeId a, NodeId b, NodeId c) {
  assert(op < Op::gather && static_cast<std::size_t>(std::max({a, b, c})) < size());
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
      static_cast<void>(common_extent(nodes_[b].extent, nodes_[c].extent));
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
                 .has_parameter = term.has_parameter,
                 .has_symbol = term.has_symbol,
                 .sum_of_squares = term.sum_of_squares,
                 .in = {a},
                 .index = term.per_row() ? term.extent : over});
}

NodeId Graph::rearrange(Op op, NodeId a, const RowMap& map) {
  if (a == zero) return a;
  if (op == Op::scatter) return with_rule(op, {a}, map, map.range());
  if (nodes_[a].per_row() || map.range() == 1) return with_rule(op, {a}, map, map.size());
  if (map.gaps() == 0) return a;
  const auto first_or_none = [&](std::size_t i) { return std::min(map.rows()[i], 0); };
  return with_rule(op, {a}, *make_map(list_rows(map.size(), first_or_none), 1), map.size());
}

NodeId Graph::call(const Call& call, const std::array<NodeId, 3>& in) {
  for (std::size_t k = 0; k < in.size(); ++k) {
    if (nodes_[in[k]].extent == data_rows && call.operand_lengths[k] == any_rows) continue;
    const std::size_t given = length(nodes_[in[k]].extent);
    if (nodes_[in[k]].per_row() && given != call.operand_lengths[k])
      fail("{} needs an array of {}, not of {}", call.name(), call.operand_lengths[k], given);
  }
  return with_rule(Op::call, in, call, call.length);
}

NodeId Graph::spread(NodeId a, std::size_t count) {
  return nodes_[a].per_row() ? a : with_rule(Op::gather, {a}, *make_map(RowList(count), 1), count);
}

NodeId Graph::with_rule(Op op, const std::array<NodeId, 3>& in, const Rule& rule,
                        std::size_t count) {
  if (count == 0 ||
      (count != any_rows && count > static_cast<std::size_t>(std::numeric_limits<Extent>::max())))
    fail("an array cannot have {} entries", count);
  Node node = {.op = op, .in = in, .index = rules_.add(rule), .extent = extent_of(count)};
  node.rule = &rules_[node.index];
  for (const NodeId operand : in) {
    node.has_parameter |= nodes_[operand].has_parameter;
    node.has_symbol |= nodes_[operand].has_symbol;
  }
  node.sum_of_squares = op != Op::call && nodes_[in[0]].sum_of_squares;
  return intern(node);
}

NodeId Graph::remake(const Node& node, const std::array<NodeId, 3>& in) {
  if (node.op == Op::sum) return sum(in[0], node.index);
  if (node.op == Op::call) return call(node.call(), in);
  if (node.rule != nullptr) return rearrange(node.op, in[0], node.map());
  const bool needs_rows = crosses_rows(node.op) && node.extent > 0;
  const Op op = node.op;
  return make(op, needs_rows ? spread(in[0], node.extent) : in[0], in[1], in[2]);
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
         symbol_numbers_ == other.symbol_numbers_ && rules_ == other.rules_ &&
         data_length == other.data_length;
}

std::vector<NodeId> reachable(const Graph& graph, std::span<const NodeId> roots) {
  if (roots.empty()) return {};
  // A small part of a large graph, such as one of many constraints, is found without a scan of it.
  constexpr std::size_t scanned_nodes_per_visit = 256;
  const std::size_t end = std::ranges::max(roots) + 1;
  if (const std::size_t most_visits = end / scanned_nodes_per_visit;
      most_visits > 8 * roots.size()) {
    std::set<NodeId, std::greater<>> found(roots.begin(), roots.end());
    for (auto id = found.begin(); id != found.end() && found.size() < most_visits; ++id)
      found.insert(graph[*id].operands().begin(), graph[*id].operands().end());
    if (found.size() < most_visits) return {found.rbegin(), found.rend()};
  }
  std::vector<char> needed(end);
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

std::vector<NodeId> rewrite(const Graph& graph, std::span<const NodeId> roots,
                            const RewriteRule& rule) {
  std::vector<NodeId> image(graph.size(), Graph::zero);
  for (const NodeId id : reachable(graph, roots)) {
    const Node node = graph[id];
    image[id] = rule(id, node, {image[node.in[0]], image[node.in[1]], image[node.in[2]]});
  }
  std::vector<NodeId> rebuilt;
  rebuilt.reserve(roots.size());
  for (const NodeId root : roots) rebuilt.push_back(image[root]);
  return rebuilt;
}

std::vector<NodeId> substitute(Graph& graph, std::span<const NodeId> roots,
                               const std::function<NodeId(NodeId, const Node&)>& replace) {
  return rewrite(graph, roots, [&](NodeId id, const Node& node, std::array<NodeId, 3> in) {
    if (!is_leaf(node.op)) return graph.remake(node, in);
    return node.op == Op::constant ? id : replace(id, node);
  });
}

}  // namespace talweg
