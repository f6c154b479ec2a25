// The widths over which a graph's kinks are rounded off, and its sums over minibatches.
#include "problem/objective/graph_evaluators.hpp"

#include "core/fail.hpp"
#include "core/random.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

class GraphMinibatches final : public descent::Minibatches {
 public:
  GraphMinibatches(const Tape& whole, NodeId root)
      : whole_(whole),
        batch_{whole.graph, whole.variables, whole.columns},
        compiled_(batch_, {on_batch(root)}, {}, 1) {}

  [[nodiscard]] std::size_t rows() const override { return whole_.length(extent_); }

  void select(std::span<const std::size_t> rows) override {
    gathered_.resize(used_.size() * rows.size());
    double* next = gathered_.data();
    for (const std::size_t column : used_) {
      batch_.columns[column] = next;
      for (const std::size_t row : rows) *next++ = whole_.columns[column][row];
    }
    batch_.rows = rows.size();
  }

  void gradient(linalg::In x, linalg::Out gradient) override { compiled_.gradient(x, gradient); }

 private:
  NodeId on_batch(NodeId root) {
    Graph& graph = batch_.graph;
    const std::vector<NodeId> order = reachable(graph, {&root, 1});
    for (const NodeId id : order) {
      if (graph[id].op == Op::column && whole_.length(graph[id].extent) > rows()) {
        extent_ = graph[id].extent;
      }
    }
    if (extent_ == uniform) fail("minibatches need an objective with a sum or a mean over data");
    const NodeId all = graph.constant(static_cast<double>(rows()));
    const NodeId multiple = graph.make(Op::divide, all, graph.row_count(data_rows));
    std::vector<NodeId> image(root + 1, Graph::zero);
    for (const NodeId id : order) {
      const Node node = graph[id];
      const std::array in = {image[node.in[0]], image[node.in[1]], image[node.in[2]]};
      if (node.extent == extent_ && (node.op == Op::window || crosses_rows(node.op))) {
        fail("minibatches need independent rows, which {} does not leave",
             node.op == Op::window ? "a slice of the variables" : describe(node.op).name);
      }
      if (node.op == Op::column && node.extent == extent_) {
        used_.push_back(node.index);
        image[id] = graph.column(node.index);
      } else if (node.op == Op::sum && node.index == extent_) {
        image[id] = graph.make(Op::multiply, multiple, graph.sum(in[0], data_rows));
      } else if (node.op == Op::row_count) {
        image[id] = graph.constant(static_cast<double>(whole_.rows));
      } else {
        image[id] = is_leaf(node.op) ? id : graph.remake(node, in);
      }
    }
    return image[root];
  }

  const Tape& whole_;
  Tape batch_;
  Extent extent_ = uniform;
  std::vector<std::size_t> used_;
  std::vector<double> gathered_;
  CompiledFunctions compiled_;
};

}  // namespace

std::unique_ptr<descent::Minibatches> make_minibatches(const Tape& tape, NodeId root) {
  return std::make_unique<GraphMinibatches>(tape, root);
}

GraphSmoothing::GraphSmoothing(Tape& tape, const Rounded& rounded)
    : switches_(rounded.switches),
      units_(rounded.sizes.size()),
      widths_(units_),
      sizes_(tape, rounded.sizes, widths_, 1) {}

// The start may lie on a kink, so points around it are looked at too.
void GraphSmoothing::measure(linalg::In x) {
  constexpr int probes = 4;
  constexpr double spread = 0.01;
  set_width(0);
  std::ranges::fill(units_, 0);
  Random random(5);
  linalg::Vector point(x.begin(), x.end());
  linalg::Vector squares(units_.size());
  for (int probe = 0; probe < probes; ++probe) {
    sizes_.values(point, squares);
    linalg::zero_if_not_finite(squares);
    for (std::size_t k = 0; k < units_.size(); ++k) {
      units_[k] = std::max(units_[k], std::sqrt(squares[k]));
    }
    for (std::size_t i = 0; i < x.size(); ++i) {
      point[i] = x[i] + spread * descent::magnitude(x[i]) * random.normal();
    }
  }
  for (double& unit : units_) unit = descent::magnitude(unit);
}

void GraphSmoothing::set_width(double width) {
  for (std::size_t k = 0; k < units_.size(); ++k) {
    widths_[k] = switches_[k] && !rounds_switches ? 0 : width * units_[k];
  }
}

}  // namespace talweg
