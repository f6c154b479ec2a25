// Sparse Jacobians. A node with rows carries its entries forward; a uniform node gets its one row
// by reverse mode.
#include "expr/sparse_jacobian.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "expr/adjoint.hpp"
#include "expr/call.hpp"
#include "expr/derivative.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

using Entries = std::vector<Slopes>;

// A node with more sets of entries than this has them merged into one.
constexpr std::size_t most_separate_slopes = 512;
// An operation that does not show its structure is differentiated once for each variable in reach.
constexpr std::size_t most_opaque_variables = 256;
// More would take longer to compile than the products that can stand in for them.
constexpr std::size_t most_added_nodes = 500'000;

const Places own_rows = {.stride = 1};

class SparseSweep {
 public:
  SparseSweep(Graph& graph, std::size_t variables, std::size_t budget)
      : graph_(graph),
        variables_(variables),
        budget_(budget),
        most_nodes_(std::min(graph.size() + most_added_nodes, most_nodes * 3 / 4)) {}

  [[nodiscard]] bool failed() const { return budget_ == 0 || graph_.size() > most_nodes_; }

  Entries of(const PlacedRun& function) {
    visit(function.run.node);
    Entries found = filling(function.run);
    for (Slopes& slopes : found)
      slopes.rows = composed(function.rows, slopes.rows, slopes.run.count);
    return found;
  }

 private:
  bool spend(std::size_t steps) {
    budget_ -= std::min(budget_, steps);
    return !failed();
  }
  [[nodiscard]] std::size_t length(NodeId id) const { return graph_.length(graph_[id].extent); }

  // Finds the entries of `root` and all that they need, operands first.
  void visit(NodeId root) {
    std::vector<NodeId> pending = {root};
    while (!pending.empty() && !failed()) {
      const NodeId id = pending.back();
      const std::size_t before = pending.size();
      const Node node = graph_[id];
      if (!entries_.contains(id) && node.per_row() && node.has_parameter) {
        for (const NodeId operand : node.operands()) {
          if (!entries_.contains(operand)) pending.push_back(operand);
        }
      }
      if (pending.size() > before) continue;
      pending.pop_back();
      if (entries_.contains(id)) continue;
      Entries found = node.has_parameter ? entries_of(id, node) : Entries();
      if (node.per_row() && found.size() > most_separate_slopes) found = merged(found, length(id));
      entries_[id] = std::move(found);
    }
  }

  Entries entries_of(NodeId id, const Node& node) {
    if (is_leaf(node.op)) {
      if (static_cast<std::size_t>(node.index) >= variables_) return {};
      return {{{Graph::one, length(id)}, own_rows, variables_of(graph_, id)}};
    }
    if (!node.per_row()) return gradient_of(id);
    const auto [a, b, c] = node.in;
    if (entries_[a].empty() && entries_[b].empty() && entries_[c].empty()) return {};
    if (is_elementwise(node.op)) return chained(id, partials(graph_, id));
    if (node.op == Op::gather) return gathered(entries_[a], node.map());
    if (node.op == Op::scatter) {
      const Places to = {.map = shared(node.map())};
      Entries found = filling({a, node.map().size()});
      for (Slopes& slopes : found) slopes.rows = composed(to, slopes.rows, slopes.run.count);
      return found;
    }
    if (node.op == Op::interp && entries_[b].empty() && entries_[c].empty())
      return chained(id, {graph_.make(Op::interp_slope, a, b, c)});
    if (node.op == Op::call) {
      if (const auto plain = node.call().written_out(graph_, node.in, budget_))
        return of({{*plain, length(id)}, own_rows});
    }
    return by_each_variable(id);
  }

  Entries gradient_of(NodeId id) {
    Entries found;
    for (const auto [leaf, derivative] : adjoints(graph_, id, variables_)) {
      const Places rows = length(leaf) == 1 ? own_rows : Places{};
      if (derivative != Graph::zero)
        found.push_back(
            {{squeezed(graph_, derivative), length(leaf)}, rows, variables_of(graph_, leaf)});
    }
    return found;
  }

  Entries chained(NodeId id, const std::array<NodeId, 3>& partial) {
    const Node node = graph_[id];
    const std::size_t count = length(id);
    Entries total;
    for (std::size_t k = 0; k < partial.size(); ++k) {
      if (partial[k] == Graph::zero) continue;
      const auto earlier = static_cast<std::ptrdiff_t>(total.size());
      for (Slopes slopes : filling({node.in[k], count})) {
        NodeId& value = slopes.run.node;
        const bool in_step = slopes.rows == own_rows && slopes.run.count == count;
        const NodeId factor = in_step || !graph_[partial[k]].per_row()
                                  ? partial[k]
                                  : gather(graph_, partial[k], *as_map(slopes, count));
        value = selects(node.op) ? graph_.make(Op::where, factor, value, Graph::zero)
                                 : graph_.make(Op::multiply, factor, value);
        const auto like =
            std::find_if(total.begin(), total.begin() + earlier, [&](const Slopes& s) {
              return s.columns == slopes.columns && s.rows == slopes.rows &&
                     s.run.count == slopes.run.count;
            });
        if (like == total.begin() + earlier) {
          total.push_back(std::move(slopes));
        } else {
          like->run.node = graph_.make(Op::add, like->run.node, value);
        }
      }
    }
    return total;
  }

  // The entries of an array, which a uniform node fills with copies of itself.
  Entries filling(Run array) {
    const Entries& own = entries_[array.node];
    if (graph_[array.node].per_row() || array.count == 1) return own;
    Entries found;
    Entries long_ones;
    for (const Slopes& slopes : own) {
      if (slopes.run.count > 1) {
        long_ones.push_back(slopes);
      } else {
        found.push_back({{slopes.run.node, array.count}, own_rows, {slopes.columns[0]}});
      }
    }
    if (long_ones.empty()) return found;
    for (Slopes& slopes : gathered(long_ones, *make_map(RowList(array.count), 1)))
      found.push_back(std::move(slopes));
    return found;
  }

  Entries gathered(const Entries& entries, const RowMap& map) {
    const Places picks =
        map.stride() ? Places{map.rows()[0], *map.stride()} : Places{.map = shared(map)};
    Entries found;
    Entries others;
    for (const Slopes& slopes : entries) {
      if (slopes.rows != own_rows || slopes.run.count != map.range()) {
        others.push_back(slopes);
        continue;
      }
      const Places columns = composed(slopes.columns, picks, map.size());
      if (columns.map && columns.map->gaps() == map.size()) continue;
      found.push_back({{picked(slopes.run, map), map.size()}, own_rows, columns});
    }
    for (const Slopes& slopes : merged(others, map.range())) expand(slopes, map, found);
    return found;
  }

  // Each row that the map reads brings all of its entries.
  void expand(const Slopes& slopes, const RowMap& map, Entries& found) {
    const SharedMap rows = as_map(slopes, map.range());
    const RowMap::Sources& sources = rows->sources();
    std::size_t count = 0;
    for (const std::int32_t row : map.rows()) count += row == no_row ? 0 : sources[row].size();
    if (count == 0 || !spend(count)) return;
    RowList from;
    RowList to;
    for (std::size_t i = 0; i < map.size(); ++i) {
      if (map.rows()[i] == no_row) continue;
      const std::span<const std::int32_t> own = sources[map.rows()[i]];
      from.insert(from.end(), own.begin(), own.end());
      to.resize(from.size(), static_cast<std::int32_t>(i));
    }
    const SharedMap picks = make_map(std::move(from), slopes.run.count);
    found.push_back({{picked(slopes.run, *picks), count},
                     places_of(std::move(to)),
                     composed(slopes.columns, {.map = picks}, count)});
  }

  Entries merged(const Entries& entries, std::size_t rows) {
    std::size_t total = entries.empty() ? 0 : rows;
    for (const Slopes& slopes : entries) total += slopes.run.count;
    if (total == 0 || !spend(total)) return {};
    linalg::Pattern pattern = pattern_of(entries);
    const std::size_t count = pattern.rows.size();
    if (count == 0) return {};
    if (entries.size() == 1 && count == entries[0].run.count) return entries;
    NodeId sum = Graph::zero;
    auto number = pattern.numbers.begin();
    for (const Slopes& slopes : entries) {
      const auto first = std::exchange(number, number + std::ptrdiff_t(slopes.run.count));
      const SharedMap map = make_map({first, number}, count);
      sum = graph_.make(Op::add, sum, graph_.rearrange(Op::scatter, slopes.run.node, *map));
    }
    return {{{squeezed(graph_, sum), count},
             places_of(std::move(pattern.rows)),
             places_of(std::move(pattern.columns))}};
  }

  Entries by_each_variable(NodeId id) {
    const Node node = graph_[id];
    std::map<std::int32_t, std::array<NodeId, 3>> rates;
    for (std::size_t k = 0; k < node.in.size(); ++k) {
      for (const Slopes& slopes : entries_[node.in[k]]) {
        for (const auto& [variable, rate] : columns_of(slopes, length(node.in[k])))
          rates[variable][k] = graph_.make(Op::add, rates[variable][k], rate);
      }
    }
    if (rates.size() > most_opaque_variables) budget_ = 0;
    spend(rates.size() * length(id));
    Entries found;
    for (const auto& [variable, own] : rates) {
      const NodeId rate = failed() ? Graph::zero : rate_across_rows(graph_, id, own);
      if (rate != Graph::zero) found.push_back({{rate, length(id)}, own_rows, {variable}});
    }
    return found;
  }

  // For each variable among these entries, its column of the Jacobian as an array.
  std::map<std::int32_t, NodeId> columns_of(const Slopes& slopes, std::size_t rows) {
    const std::size_t count = slopes.run.count;
    if (slopes.rows == own_rows && count == rows && slopes.columns == Places{slopes.columns.first})
      return {{slopes.columns.first, slopes.run.node}};
    std::map<std::int32_t, NodeId> columns;
    for (std::size_t i = 0; i < count && !failed(); ++i) {
      if (slopes.columns[i] != no_row) columns[slopes.columns[i]];
      if (columns.size() > most_opaque_variables) budget_ = 0;
    }
    if (!spend(columns.size() * count)) return {};
    for (auto& column : columns) {
      const auto row = [&](auto i) {
        return slopes.columns[i] == column.first ? slopes.rows[i] : no_row;
      };
      column.second = scatter(graph_, slopes.run, list_rows(count, row), rows);
    }
    return columns;
  }

  // Entries in gaps are ignored, so a uniform value needs no zeros there.
  NodeId picked(Run values, const RowMap& map) {
    return graph_[values.node].per_row() ? gather(graph_, values.node, map) : values.node;
  }

  // outer[inner[i]]
  Places composed(const Places& outer, const Places& inner, std::size_t count) {
    if (outer == own_rows) return inner;
    if (count == 1 && inner[0] != no_row && outer[inner[0]] != no_row) return {outer[inner[0]]};
    if (!outer.map && !inner.map) return {outer[inner.first], outer.stride * inner.stride};
    if (inner == own_rows && outer.map->size() == count) return outer;
    spend(count);
    return places_of(
        list_rows(count, [&](auto i) { return inner[i] == no_row ? no_row : outer[inner[i]]; }));
  }

  // Equal lists become one, so that entries in the same places are seen to be so.
  Places places_of(RowList rows) {
    const std::size_t range = std::max(std::ranges::max(rows), 0) + 1;
    const SharedMap map = make_map(std::move(rows), range);
    if (map->stride()) return {map->rows()[0], *map->stride()};
    return {.map = shared(static_cast<const RowMap&>(maps_[maps_.add(*map)]))};
  }

  SharedMap as_map(const Slopes& slopes, std::size_t range) {
    const Places& rows = slopes.rows;
    if (rows.map && rows.first == 0 && rows.map->range() == range) return rows.map;
    spend(slopes.run.count);
    return make_map(list_rows(slopes.run.count, [&](std::size_t i) { return rows[i]; }), range);
  }

  Graph& graph_;
  std::size_t variables_;
  std::size_t budget_;
  std::size_t most_nodes_;
  std::unordered_map<NodeId, Entries> entries_;
  RulePool maps_;
};

}  // namespace

Places variables_of(const Graph& graph, NodeId leaf) {
  const Node& node = graph[leaf];
  if (node.op != Op::gather) return {node.index, node.stride};
  return {.first = graph[node.in[0]].index, .map = shared(node.map())};
}

std::optional<std::vector<Slopes>> sparse_jacobian(Graph& graph,
                                                   std::span<const PlacedRun> functions,
                                                   std::size_t variables, std::size_t budget) {
  SparseSweep sweep(graph, variables, budget);
  Entries all;
  std::size_t count = 0;
  for (const PlacedRun& function : functions) {
    for (Slopes& slopes : sweep.of(function))
      count += all.emplace_back(std::move(slopes)).run.count;
    if (sweep.failed() || count > budget) return {};
  }
  return all;
}

linalg::Pattern pattern_of(std::span<const Slopes> slopes, bool lower) {
  std::size_t count = 0;
  for (const Slopes& some : slopes) count += some.run.count;
  RowList rows(count);
  RowList columns(count);
  for (std::size_t k = 0; const Slopes& some : slopes) {
    for (std::size_t i = 0; i < some.run.count; ++i, ++k) {
      columns[k] = some.columns[i];
      rows[k] =
          columns[k] == no_row || (lower && columns[k] > some.rows[i]) ? no_row : some.rows[i];
    }
  }
  return linalg::pattern_of(rows, columns);
}

}  // namespace talweg
