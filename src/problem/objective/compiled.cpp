// Compiling graph functions: gradients by reverse mode, second derivatives by forward mode over it.
#include "problem/objective/compiled.hpp"

#include <algorithm>
#include <array>
#include <cassert>

#include "core/interrupt.hpp"
#include "core/threads.hpp"
#include "expr/derivative.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

// Adds the derivative by a leaf at `first`, and for a window at every `stride` places from there.
void add_adjoint(ArrayPlan& plan, const Node& leaf, NodeId derivative, std::size_t first,
                 std::int32_t stride) {
  if (leaf.op == Op::parameter || derivative == Graph::zero) return plan.add(first, derivative);
  plan.outputs.scatters.push_back(
      {derivative, static_cast<std::int32_t>(first), stride, leaf.extent});
}

void add_symmetric(ArrayPlan& plan, std::size_t size, std::size_t i, std::size_t j, NodeId node) {
  plan.add(i * size + j, node);
  if (i != j) plan.add(j * size + i, node);
}

std::vector<NodeId> derivatives_of(std::span<const Adjoint> gradient) {
  std::vector<NodeId> nodes(gradient.size());
  std::ranges::transform(gradient, nodes.begin(), &Adjoint::derivative);
  return nodes;
}

// How far from its diagonal the Hessian can have an entry: the variables that each part of the
// gradient reads must keep step with its own.
std::size_t half_bandwidth(const Graph& graph, std::span<const Adjoint> gradient,
                           std::size_t size) {
  constexpr std::size_t most_leaves_examined = 64;
  if (gradient.size() > most_leaves_examined) return size;
  std::size_t band = 0;
  for (const Adjoint& entry : gradient) {
    const Node& own = graph[entry.leaf];
    for (const NodeId id : reachable(graph, {&entry.derivative, 1})) {
      const Node& node = graph[id];
      if (!node.has_parameter) continue;
      if (node.op == Op::sum || crosses_rows(node.op)) return size;
      if (!is_leaf(node.op) || static_cast<std::size_t>(node.index) >= size) continue;
      if (node.op != own.op || node.stride != own.stride) return size;
      band = std::max<std::size_t>(band, std::abs(node.index - own.index));
    }
  }
  return band;
}

ArrayPlan plan_gauss_newton(Graph& graph, std::span<const Square> squares, std::size_t size) {
  std::vector<NodeId> entries(size * size, Graph::zero);
  std::vector<NodeId> residuals(squares.size());
  std::ranges::transform(squares, residuals.begin(), &Square::residual);
  Differentiator differentiator(graph, residuals);
  std::vector<std::vector<NodeId>> slopes(size);
  for (std::size_t i = 0; i < size; ++i) slopes[i] = differentiator.by(graph.parameter(i));
  for (std::size_t k = 0; k < squares.size(); ++k) {
    const NodeId weight = graph.make(Op::multiply, graph.constant(2), squares[k].weight);
    for (std::size_t i = 0; i < size; ++i) {
      const NodeId weighted = graph.make(Op::multiply, weight, slopes[i][k]);
      for (std::size_t j = 0; j <= i && weighted != Graph::zero; ++j) {
        NodeId term = graph.make(Op::multiply, weighted, slopes[j][k]);
        if (squares[k].extent != uniform) term = graph.sum(term, squares[k].extent);
        entries[i * size + j] = graph.make(Op::add, entries[i * size + j], term);
      }
    }
  }
  ArrayPlan plan;
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j <= i; ++j) add_symmetric(plan, size, i, j, entries[i * size + j]);
  }
  return plan;
}

}  // namespace

CompiledFunctions::CompiledFunctions(Tape& tape, std::vector<NodeId> roots, In widths, int threads,
                                     std::vector<Square> squares)
    : tape_(tape),
      roots_(std::move(roots)),
      widths_(widths),
      threads_(threads),
      squares_(std::move(squares)),
      values_(tape, {{.values = roots_}}, threads) {}

linalg::In CompiledFunctions::parameters(In x, In weights, In direction) {
  if (widths_.empty() && weights.empty() && direction.empty()) return x;
  parameters_.clear();
  for (const In part : {x, widths_, weights, direction}) {
    parameters_.insert(parameters_.end(), part.begin(), part.end());
  }
  return parameters_;
}

void CompiledFunctions::values(In x, Out values) {
  ++evaluations;
  values_.run(parameters(x), values, {});
}

double CompiledFunctions::value(In x) {
  ++counts.values;
  double found = 0;
  values(x, {&found, 1});
  return found;
}

// Points are shared between threads once that repays it.
void CompiledFunctions::values(const linalg::Matrix& points, Out values) {
  constexpr std::size_t work_in_task = 160'000;
  constexpr std::size_t rows_in_overhead = 64;
  constexpr std::size_t most_lanes = 8;
  counts.values += points.rows;
  const std::size_t size = first_weight();
  scratch_.resize(widths_.empty() ? 0 : points.rows * size);
  for (std::size_t k = 0; k < points.rows && !widths_.empty(); ++k)
    linalg::copy(parameters(points[k]), Out(scratch_).subspan(k * size));
  const In all = widths_.empty() ? points.values : scratch_;
  std::size_t work = size;
  for (const Stage& stage : values_.program().stages) {
    work += stage.uniform.size();
    for (const Pass& pass : stage.passes)
      work += (pass.instructions.size() + 2) * (tape_.length(pass.extent) + rows_in_overhead);
  }
  const std::size_t share = most_lanes * (1 + work_in_task / most_lanes / work);
  const std::size_t tasks = (points.rows + share - 1) / share;
  workers_.resize(worker_count(tasks > 1 ? threads_ : 1));
  parallel_for(tasks, threads_, [&](std::size_t task, std::size_t worker) {
    const std::size_t first = task * share;
    const Out own = values.subspan(first, std::min(share, points.rows - first));
    std::ranges::fill(own, std::numeric_limits<double>::quiet_NaN());
    if (task > 0 && interrupted()) return;
    if (!workers_[worker])
      workers_[worker] =
          std::make_unique<talweg::Evaluator>(values_.program(), tape_.columns, tape_.rows);
    workers_[worker]->run_many(all.subspan(first * size), size, own);
  });
}

// By reverse mode for each root. It is stored by its entries if most of it is zero.
void CompiledFunctions::compile_jacobian() {
  Graph& graph = tape_.graph;
  const auto width = [&](const Node& leaf) { return leaf.op == Op::window ? leaf.extent : 1; };
  std::vector<std::pair<std::size_t, Adjoint>> slopes;
  std::size_t nonzero = 0;
  for (std::size_t row = 0; row < count(); ++row) {
    for (const Adjoint adjoint : adjoints(graph, roots_[row], tape_.variables)) {
      slopes.emplace_back(row, adjoint);
      nonzero += width(graph[adjoint.leaf]);
    }
  }
  const bool dense = count() == 1 || dense_suits(nonzero, count(), tape_.variables);
  pattern_.form = dense ? linalg::Jacobian::Form::by_rows : linalg::Jacobian::Form::entries;
  ArrayPlan plan{{.values = roots_}};
  for (const auto& [row, adjoint] : slopes) {
    const Node& leaf = graph[adjoint.leaf];
    add_adjoint(plan, leaf, adjoint.derivative,
                dense ? row * tape_.variables + leaf.index : pattern_.row.size(),
                dense ? leaf.stride : 1);
    for (Extent k = 0; !dense && k < width(leaf); ++k)
      pattern_.add(row, leaf.index + k * leaf.stride, 0);
  }
  jacobian_ = std::make_unique<Routine>(tape_, std::move(plan), threads_);
}

void CompiledFunctions::jacobian(In x, Out values, linalg::Jacobian& jacobian) {
  ++evaluations;
  if (!jacobian_) compile_jacobian();
  jacobian.reset(pattern_.form, count(), x.size(), pattern_.row, pattern_.column);
  jacobian_->differentiate(parameters(x), values, jacobian.values);
}

double CompiledFunctions::gradient(In x, Out gradient) {
  assert(count() == 1);
  ++counts.values;
  ++counts.gradients;
  if (!jacobian_) compile_jacobian();
  double found = 0;
  jacobian_->differentiate(parameters(x), {&found, 1}, gradient);
  return found;
}

const std::vector<Adjoint>& CompiledFunctions::weighted_gradient() {
  if (!gradient_.empty()) return gradient_;
  Graph& graph = tape_.graph;
  NodeId total = count() == 1 ? roots_[0] : Graph::zero;
  for (std::size_t j = 0; j < count() && count() > 1; ++j) {
    // A function of weight zero is left out, even where its derivatives are NaN.
    const NodeId weight = graph.parameter(first_weight() + j);
    const NodeId term = graph.make(Op::multiply, weight, roots_[j]);
    total = graph.make(Op::add, total, graph.make(Op::where, weight, term, Graph::zero));
  }
  return gradient_ = adjoints(graph, total, tape_.variables);
}

// Returns nothing where the Hessian is better built from products: for windows, or a vast graph.
std::unique_ptr<Routine> CompiledFunctions::compile_hessian() {
  constexpr std::size_t most_added_nodes = 150'000;
  Graph& graph = tape_.graph;
  const std::vector<Adjoint>& gradient = weighted_gradient();
  const auto is_window = [&](Adjoint entry) { return graph[entry.leaf].op == Op::window; };
  if (std::ranges::any_of(gradient, is_window)) return nullptr;
  Differentiator differentiator(graph, derivatives_of(gradient));
  const std::size_t before = graph.size();
  ArrayPlan plan;
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    const std::vector<NodeId> row = differentiator.by(gradient[i].leaf);
    if (graph.size() > before + most_added_nodes) return nullptr;
    for (std::size_t j = 0; j <= i; ++j) {
      add_symmetric(plan, tape_.variables, graph[gradient[i].leaf].index,
                    graph[gradient[j].leaf].index, row[j]);
    }
  }
  return std::make_unique<Routine>(tape_, std::move(plan), threads_);
}

void CompiledFunctions::add_hessian(In x, In weights, linalg::Matrix& hessian) {
  const std::size_t size = x.size();
  // A single root is compiled without its weight.
  const double factor = count() == 1 ? std::exchange(weights, {})[0] : 1;
  if (!hessian_ && !band_) hessian_ = compile_hessian();
  if (hessian_) {
    scratch_.resize(size * size);
    hessian_->differentiate(parameters(x, weights), {}, scratch_);
    return linalg::move_along(hessian.values, factor, scratch_, hessian.values);
  }
  if (!band_) band_ = half_bandwidth(tape_.graph, weighted_gradient(), size);
  // Columns that share no row are found in one product (Curtis, Powell and Reid, 1974).
  const std::size_t period = std::min(2 * *band_ + 1, size);
  std::vector<double> seed(size);
  std::vector<double> product(size);
  for (std::size_t first = 0; first < period; ++first) {
    for (std::size_t i = first; i < size; i += period) seed[i] = factor;
    weighted_times(x, weights, seed, product);
    for (std::size_t i = first; i < size; i += period) {
      seed[i] = 0;
      hessian(i, i) += product[i];
      for (std::size_t j = i - std::min(i, *band_); j < i; ++j) {
        hessian(i, j) += product[j];
        hessian(j, i) += product[j];
      }
    }
  }
}

void CompiledFunctions::hessian(In x, linalg::Matrix& hessian) {
  ++counts.hessians;
  add_hessian(x, std::array{1.0}, hessian);
}

void CompiledFunctions::weighted_times(In x, In weights, In direction, Out product) {
  if (!product_) {
    Graph& graph = tape_.graph;
    const std::vector<Adjoint>& gradient = weighted_gradient();
    const std::size_t offset = first_weight() + weights.size();
    const auto seed = [&](NodeId, const Node& leaf) {
      if (!leaf.has_parameter || static_cast<std::size_t>(leaf.index) >= x.size())
        return Graph::zero;
      return leaf.op == Op::window ? graph.window(offset + leaf.index, leaf.stride, leaf.extent)
                                   : graph.parameter(offset + leaf.index);
    };
    const std::vector<NodeId> rates = Differentiator(graph, derivatives_of(gradient)).along(seed);
    ArrayPlan plan;
    for (std::size_t k = 0; k < rates.size(); ++k) {
      const Node& leaf = graph[gradient[k].leaf];
      add_adjoint(plan, leaf, rates[k], leaf.index, leaf.stride);
    }
    product_ = std::make_unique<Routine>(tape_, std::move(plan), threads_);
  }
  product_->differentiate(parameters(x, weights, direction), {}, product);
}

void CompiledFunctions::gauss_newton(In x, linalg::Matrix& hessian) {
  if (!gauss_newton_) {
    gauss_newton_ = std::make_unique<Routine>(
        tape_, plan_gauss_newton(tape_.graph, squares_, tape_.variables), threads_);
  }
  gauss_newton_->differentiate(parameters(x), {}, hessian.values);
}

}  // namespace talweg
