// An objective's sums over data, taken over a few records at a time. Under such a sum, an array is
// either made of records, one after another, or is shared by them all, as a layer's weights are.
// The graph for a minibatch has fewer records in each array of the first kind.
#include "problem/objective/minibatches.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "expr/call.hpp"
#include "expr/operations.hpp"
#include "problem/objective/compiled.hpp"

namespace talweg {
namespace {

// A gather, or its adjoint, whose rows are a column and so can change from batch to batch: a class
// picked by each record's label, say.
class Lookup final : public Call {
 public:
  Lookup(std::size_t count, std::size_t range, bool adds)
      : Call({adds ? count : range, count}, adds ? range : count), adds_(adds) {}

  [[nodiscard]] std::string_view name() const override { return "lookup"; }

  void run(const Operands& in, std::span<double> out, int /*threads*/) const override {
    std::ranges::fill(out, 0);
    for (std::size_t i = 0; i < in[1].size(); ++i) {
      if (in[1][i] < 0) continue;
      const auto row = static_cast<std::size_t>(in[1][i]);
      out[adds_ ? row : i] += in[0][adds_ ? i : row];
    }
  }

  NodeId forward(Graph& graph, NodeId self, const std::array<NodeId, 3>& rates) const override {
    return graph.call(*this, {rates[0], graph[self].in[1]});
  }
  NodeId reverse(Graph& graph, NodeId self, NodeId adjoint, std::size_t) const override {
    const std::size_t range = adds_ ? length : operand_lengths[0];
    const auto transpose = std::make_shared<Lookup>(operand_lengths[1], range, !adds_);
    return graph.call(*transpose, {adjoint, graph[self].in[1]});
  }

 private:
  bool adds_;
};

// How a gather's records read its operand.
enum class Reading { own_record_alike, own_record, shared_alike, shared };

Reading reading_of(const RowMap& map, std::size_t records) {
  if (first_records(map, records, 1)) return Reading::own_record_alike;
  const std::size_t width = map.size() / records;
  const std::size_t step = map.range() % records == 0 ? map.range() / records : 0;
  bool alike = true;
  bool own = step > 0;
  for (std::size_t i = 0; i < map.size(); ++i) {
    const std::int32_t row = map.rows()[i];
    alike = alike && row == map.rows()[i % width];
    own = own && (row == no_row || row / step == i / width);
  }
  return alike ? Reading::shared_alike : own ? Reading::own_record : Reading::shared;
}

// Which nodes are made of records, if the data are taken to have so many.
class RecordLayout {
 public:
  RecordLayout(const Tape& tape, NodeId root, std::size_t records)
      : tape(tape), root(root), records(records), order(reachable(tape.graph, {&root, 1})) {
    const Graph& graph = tape.graph;
    for (const NodeId id : order) {
      const Node& node = graph[id];
      reads_data_[id] = node.op == Op::column;
      for (const NodeId operand : node.operands())
        reads_data_[id] = reads_data_[id] || (reads_data_[operand] && graph[operand].per_row());
      if (node.op == Op::sum && reads_data_[id] && tape.length(node.index) % records == 0)
        sums.insert(id);
    }
    for (auto id = order.rbegin(); id != order.rend() && obstacle.empty() && records > 1; ++id) {
      if (sums.contains(*id)) by_record[graph[*id].in[0]] = true;
      if (by_record[*id] && graph[*id].per_row()) mark_operands(*id, graph[*id]);
    }
  }

  const Tape& tape;
  NodeId root;
  std::size_t records;
  std::vector<NodeId> order;
  std::set<NodeId> sums;
  std::vector<bool> by_record = std::vector<bool>(root + 1);
  std::map<NodeId, Reading> readings;
  /// What ties the records together, if anything does.
  std::string_view obstacle;

 private:
  void mark_operands(NodeId id, const Node& node) {
    const NodeId a = node.in[0];
    if (is_elementwise(node.op)) {
      for (const NodeId operand : node.operands()) by_record[operand] = true;
    } else if (node.op == Op::gather) {
      readings[id] = reading_of(node.map(), records);
      if (readings[id] <= Reading::own_record) {
        by_record[a] = true;
      } else if (readings[id] == Reading::shared && reads_data_[a] && tape.graph[a].has_parameter) {
        obstacle = "an index into other rows";
      }
    } else if (node.op == Op::interp || node.op == Op::interp_slope ||
               (node.op == Op::scatter && first_records(node.map(), records, 1)) ||
               (node.op == Op::call && node.call().for_records(records, 1))) {
      by_record[a] = true;
    } else if (node.op != Op::column) {
      obstacle = node.op == Op::window ? "a slice of the variables" : describe(node.op).name;
    }
  }

  std::vector<bool> reads_data_ = std::vector<bool>(root + 1);
};

// The objective on `size` records, with its own copy of them.
class Batch {
 public:
  Batch(const RecordLayout& layout, std::size_t size)
      : layout_(layout),
        size_(size),
        tape_{layout.tape.graph, layout.tape.variables, layout.tape.columns, layout.tape.rows} {
    functions_.emplace(tape_, std::vector{rebuilt()}, linalg::In(), 1);
  }

  void select(std::span<const std::size_t> records) {
    for (Copy& copy : copies_) {
      const std::size_t width = copy.values.size() / size_;
      for (std::size_t k = 0; k < size_; ++k) {
        double* to = &copy.values[k * width];
        if (copy.map == nullptr) {
          std::copy_n(copy.source + records[k] * width, width, to);
          continue;
        }
        const double shift = (static_cast<double>(k) - static_cast<double>(records[k])) * copy.step;
        const std::span rows(&copy.map->rows()[records[k] * width], width);
        for (const std::int32_t row : rows) *to++ = row == no_row ? row : row + shift;
      }
    }
  }

  void gradient(linalg::In x, linalg::Out gradient) { functions_->gradient(x, gradient); }

 private:
  // The selected records of a column, or of a gather's rows, which move by `step` with their
  // record.
  struct Copy {
    const double* source = nullptr;
    const RowMap* map = nullptr;
    double step = 0;
    std::vector<double> values;
  };

  NodeId rebuilt() {
    const Graph& source = layout_.tape.graph;
    Graph& graph = tape_.graph;
    const NodeId multiple =
        graph.constant(static_cast<double>(layout_.records) / static_cast<double>(size_));
    for (const NodeId id : layout_.order) {
      const Node& node = source[id];
      const auto [a, b, c] = node.in;
      if (layout_.sums.contains(id)) {
        whole_[id] = graph.make(Op::multiply, multiple, graph.sum(part_[a], shortened(node.index)));
      } else {
        whole_[id] = is_leaf(node.op) ? id : graph.remake(node, {whole_[a], whole_[b], whole_[c]});
      }
      part_[id] = layout_.by_record[id] && node.per_row() ? on_records(id, node) : whole_[id];
    }
    return whole_[layout_.root];
  }

  [[nodiscard]] Extent shortened(Extent extent) const {
    return static_cast<Extent>(tape_.length(extent) / layout_.records * size_);
  }

  NodeId add_copy(Copy copy, Extent extent) {
    copy.values.resize(extent);
    tape_.columns.push_back(copies_.emplace_back(std::move(copy)).values.data());
    return tape_.graph.column(tape_.columns.size() - 1, extent);
  }

  NodeId on_records(NodeId id, const Node& node) {
    Graph& graph = tape_.graph;
    const auto [a, b, c] = node.in;
    const Extent extent = shortened(node.extent);
    if (node.op == Op::column) return add_copy({tape_.columns[node.index]}, extent);
    if (is_elementwise(node.op)) return graph.make(node.op, part_[a], part_[b], part_[c]);
    if (node.op == Op::call)
      return graph.call(*node.call().for_records(layout_.records, size_), {part_[a], whole_[b]});
    if (node.rule == nullptr)
      return graph.make(node.op, graph.spread(part_[a], extent), whole_[b], whole_[c]);
    const RowMap& map = node.map();
    const Reading reading =
        node.op == Op::gather ? layout_.readings.at(id) : Reading::own_record_alike;
    if (reading == Reading::own_record_alike)
      return graph.rearrange(node.op, part_[a], *first_records(map, layout_.records, size_));
    if (reading == Reading::shared_alike) {
      RowList rows(map.rows().begin(), map.rows().begin() + extent);
      return graph.rearrange(node.op, whole_[a], *make_map(std::move(rows), map.range()));
    }
    const std::size_t step = reading == Reading::own_record ? map.range() / layout_.records : 0;
    const NodeId rows = add_copy({.map = &map, .step = static_cast<double>(step)}, extent);
    const auto lookup =
        std::make_shared<Lookup>(extent, step > 0 ? step * size_ : map.range(), false);
    return graph.call(*lookup, {step > 0 ? part_[a] : whole_[a], rows});
  }

  const RecordLayout& layout_;
  std::size_t size_;
  Tape tape_;
  std::vector<NodeId> whole_ = std::vector<NodeId>(layout_.root + 1);
  std::vector<NodeId> part_ = whole_;
  std::vector<Copy> copies_;
  std::optional<CompiledFunctions> functions_;
};

// The most records that the longest sum over data can be cut into. A record may hold several
// of its terms, as where a network has several outputs.
RecordLayout find_records(const Tape& tape, NodeId root) {
  const RecordLayout all(tape, root, 1);
  std::size_t longest = 0;
  for (const NodeId sum : all.sums) longest = std::max(longest, tape.length(tape.graph[sum].index));
  if (longest == 0) fail("minibatches need an objective with a sum or a mean over data");
  std::string_view obstacle;
  for (std::size_t width = 1; width * width <= longest; ++width) {
    if (longest % width != 0) continue;
    RecordLayout layout(tape, root, longest / width);
    if (layout.obstacle.empty()) return layout;
    if (obstacle.empty()) obstacle = layout.obstacle;
  }
  fail("minibatches need independent rows, which {} does not leave", obstacle);
}

class GraphMinibatches final : public descent::Minibatches {
 public:
  GraphMinibatches(const Tape& tape, NodeId root) : layout_(find_records(tape, root)) {}

  [[nodiscard]] std::size_t rows() const override { return layout_.records; }

  void select(std::span<const std::size_t> rows) override {
    selected_ = &by_size_.try_emplace(rows.size(), layout_, rows.size()).first->second;
    selected_->select(rows);
  }

  void gradient(linalg::In x, linalg::Out gradient) override { selected_->gradient(x, gradient); }

 private:
  RecordLayout layout_;
  std::map<std::size_t, Batch> by_size_;
  Batch* selected_ = nullptr;
};

}  // namespace

std::unique_ptr<descent::Minibatches> make_minibatches(const Tape& tape, NodeId root) {
  return std::make_unique<GraphMinibatches>(tape, root);
}

}  // namespace talweg
