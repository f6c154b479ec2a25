// Writing a model that uses arrays as a formula for one row. Only such a formula predicts at new x,
// is saved whole, shows the roles of its parameters, and runs in a batch's lanes.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "expr/analysis.hpp"
#include "expr/call.hpp"
#include "expr/operations.hpp"
#include "problem/curve/definition.hpp"
#include "recording.hpp"

namespace talweg::python {
namespace {

// A sum of more terms than this is not written out.
constexpr std::size_t most_terms = 256;
// Limits on the work: the lists of rows, their total length, and the array operations in a chain.
constexpr std::size_t most_selections = 2048;
constexpr std::size_t most_selected_rows = 100'000'000;
constexpr int most_depth = 100;

struct NoRowFormula {};

// Moves each gather down to the columns. A selection says which row of a node each row of the data
// reads, with `no_row` where that does not matter; or it has one entry, which they all read.
class RowWriter {
 public:
  explicit RowWriter(Recording& recording)
      : recording_(recording), whole_(list_rows(recording.rows, std::identity())) {}

  NodeId write(NodeId root) { return select(root, whole_); }

  /// After `write`. See RowFormula::equations.
  std::vector<NodeId> write_equations() {
    if (times_.empty()) return {};
    std::vector<NodeId> nodes;
    for (const NodeId node : recording_.solved[0].equations) nodes.push_back(select(node, {0}));
    const auto first = std::ranges::find_if(times_, [](double time) { return !std::isnan(time); });
    if (first == times_.end() || !leaves_used(formula, nodes, Op::column).empty())
      throw NoRowFormula();
    if (!times_are_x_)
      std::ranges::replace_if(times_, [](double time) { return std::isnan(time); }, double{*first});
    recording_.froze_predictors |= !times_are_x_;
    nodes.push_back(times_are_x_ ? formula.column(0) : captured(Array(to_numpy(times_))));
    if (formula[nodes.back()].op != Op::column) throw NoRowFormula();
    return nodes;
  }

  Graph formula;

 private:
  using Key = std::pair<NodeId, const RowList*>;

  NodeId select(NodeId root, RowList rows) {
    const auto first = std::ranges::find_if(rows, [](std::int32_t row) { return row != no_row; });
    if (first == rows.end()) return Graph::zero;
    const std::int32_t one = *first;
    if (std::ranges::all_of(rows, [&](std::int32_t row) { return row == no_row || row == one; }))
      rows = {one};
    const auto [selection, added] = selections_.insert(std::move(rows));
    selected_rows_ += added ? selection->size() : 0;
    if (selections_.size() > most_selections || selected_rows_ > most_selected_rows ||
        ++depth_ > most_depth)
      throw NoRowFormula();
    const NodeId image = through_arithmetic(root, *selection);
    --depth_;
    return image;
  }

  // A loop, since a long sum is a deep graph.
  NodeId through_arithmetic(NodeId root, const RowList& rows) {
    const auto key = [&](NodeId id) {
      return Key(id, recording_.graph[id].per_row() ? &rows : nullptr);
    };
    for (std::vector<NodeId> pending = {root}; !pending.empty();) {
      const NodeId id = pending.back();
      const Node node = recording_.graph[id];
      const auto is_missing = [&](NodeId operand) { return !images_.contains(key(operand)); };
      if (!is_missing(id)) {
        pending.pop_back();
      } else if (!is_elementwise(node.op)) {
        const NodeId image = across_rows(node, rows);
        images_[key(id)] = image;
      } else if (std::ranges::any_of(node.in, is_missing)) {
        std::ranges::copy_if(node.in, std::back_inserter(pending), is_missing);
      } else {
        const auto [a, b, c] = node.in;
        images_[key(id)] = formula.make(node.op, images_[key(a)], images_[key(b)], images_[key(c)]);
      }
    }
    return images_[key(root)];
  }

  NodeId across_rows(const Node& node, const RowList& rows) {
    switch (node.op) {
      case Op::constant:
        return formula.constant(node.value);
      case Op::parameter:
        return formula.parameter(node.index);
      case Op::row_count:
        return formula.constant(static_cast<double>(recording_.rows));
      case Op::column:
        return from_column(node, rows);
      case Op::sum:
        return from_sum(node);
      case Op::gather:
        return read(node.in[0], rows, [&](std::int32_t row) { return node.map().rows()[row]; });
      case Op::scatter:
        return from_scatter(node, rows);
      case Op::cumsum:
        if (is_whole(node, rows)) return formula.make(Op::cumsum, select(node.in[0], whole_));
        break;
      case Op::call:
        if (const auto plain =
                node.call().written_out(recording_.graph, node.in, most_terms * recording_.rows))
          return select(*plain, rows);
        return from_state(node, rows);
      default:
        break;
    }
    throw NoRowFormula();
  }

  [[nodiscard]] static bool is_whole(const Node& node, const RowList& rows) {
    const auto strays = [&](std::int32_t i) { return rows[i] != no_row && rows[i] != i; };
    return node.extent == data_rows && rows.size() > 1 &&
           std::ranges::none_of(list_rows(rows.size(), std::identity()), strays);
  }

  NodeId captured(const Array& values) {
    const Node node = recording_.graph[recording_.capture(values)];
    return node.op == Op::column ? formula.column(node.index) : formula.constant(node.value);
  }

  NodeId from_column(const Node& node, const RowList& rows) {
    if (is_whole(node, rows)) return formula.column(node.index);
    const double filler = recording_.columns()[node.index].numbers.values[std::ranges::max(rows)];
    return captured(recording_.column_rows(node.index, rows, filler));
  }

  // A model has one system of equations, and each of its rows one time.
  NodeId from_state(const Node& node, const RowList& rows) {
    if (recording_.solved.size() != 1 || rows.size() != recording_.rows) throw NoRowFormula();
    const auto& [times, states, equations] = recording_.solved[0];
    const auto state =
        std::ranges::find(states, node.rule, [&](NodeId id) { return recording_.graph[id].rule; });
    if (state == states.end() || states.size() > most_states ||
        recording_.graph[times].has_parameter)
      throw NoRowFormula();
    times_are_x_ = times_are_x_ && select(times, rows) == formula.column(0);
    const std::span<const double> values = recording_.numbers(times).values;
    times_.resize(rows.size(), NAN);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i] == no_row) continue;
      if (!std::isnan(times_[i]) && times_[i] != values[rows[i]]) throw NoRowFormula();
      times_[i] = values[rows[i]];
    }
    return formula.parameter(recording_.point.size() + 1 + (state - states.begin()));
  }

  NodeId from_sum(const Node& node) {
    if (node.index == data_rows) return formula.sum(select(node.in[0], whole_), data_rows);
    if (std::cmp_greater(node.index, most_terms)) throw NoRowFormula();
    NodeId total = Graph::zero;
    for (std::int32_t row = 0; row < node.index; ++row)
      total = formula.make(Op::add, total, select(node.in[0], {row}));
    return total;
  }

  NodeId from_scatter(const Node& node, const RowList& rows) {
    const RowMap::Sources& sources = node.map().sources();
    if (sources.most > most_terms) throw NoRowFormula();
    NodeId total = Graph::zero;
    for (std::size_t k = 0; k < sources.most; ++k) {
      const auto source = [&](auto row) {
        return k < sources[row].size() ? sources[row][k] : no_row;
      };
      total = formula.make(Op::add, total, read(node.in[0], rows, source));
    }
    return total;
  }

  // Row `source(row)` of the operand for each selected row, or zero where that is `no_row`.
  template <class Source>
  NodeId read(NodeId operand, const RowList& rows, const Source& source) {
    const RowList inner = list_rows(
        rows.size(), [&](std::size_t i) { return rows[i] == no_row ? no_row : source(rows[i]); });
    const NodeId value = select(operand, inner);
    if (value == Graph::zero ||
        std::ranges::count(inner, no_row) == std::ranges::count(rows, no_row))
      return value;
    const NewArray mask({rows.size()});
    std::ranges::transform(inner, mask.values.begin(), [](auto row) { return row != no_row; });
    return formula.make(Op::where, captured(Array(mask.array)), value, Graph::zero);
  }

  Recording& recording_;
  RowList whole_;
  std::set<RowList> selections_;
  std::map<Key, NodeId> images_;
  std::size_t selected_rows_ = 0;
  int depth_ = 0;
  /// At which the rows read states.
  std::vector<double> times_;
  bool times_are_x_ = true;
};

}  // namespace

std::optional<RowFormula> row_formula(Recording& recording, NodeId root) {
  const auto is_plain = [&](NodeId id) {
    return recording.graph[id].extent <= 0 && recording.graph[id].rule == nullptr;
  };
  if (std::ranges::all_of(reachable(recording.graph, {&root, 1}), is_plain)) {
    RowFormula same = {std::move(recording.graph), root};
    same.graph.data_length = 0;
    return same;
  }
  try {
    RowWriter writer(recording);
    const NodeId written = writer.write(root);
    std::vector<NodeId> equations = writer.write_equations();
    if (!equations.empty() && !is_row_by_row(writer.formula, {&written, 1})) return {};
    return RowFormula{std::move(writer.formula), written, std::move(equations)};
  } catch (const NoRowFormula&) {
    return {};
  }
}

}  // namespace talweg::python
