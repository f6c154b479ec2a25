// Compiling graph functions: gradients by reverse mode, second derivatives by forward mode over it.
#include "problem/objective/compiled.hpp"

#include <algorithm>

#include "core/interrupt.hpp"
#include "core/threads.hpp"
#include "eval/evaluator.hpp"
#include "expr/derivative.hpp"
#include "expr/operations.hpp"

namespace talweg {
namespace {

// Values, and the entries of an array of derivatives.
struct Plan {
  Outputs outputs;
  /// Where in the array each of the last `outputs.values` is to be added.
  std::vector<std::size_t> places;

  void add(std::size_t place, NodeId node) {
    if (node == Graph::zero) return;
    places.push_back(place);
    outputs.values.push_back(node);
  }

  void add(const Graph& graph, std::size_t offset, Adjoint adjoint) {
    const Node& leaf = graph[adjoint.leaf];
    if (leaf.op == Op::parameter) {
      add(offset + leaf.index, adjoint.derivative);
    } else if (adjoint.derivative != Graph::zero) {
      const auto first = static_cast<std::int32_t>(offset + leaf.index);
      outputs.scatters.push_back({adjoint.derivative, first, leaf.stride, leaf.extent});
    }
  }

  void add_symmetric(std::size_t size, std::size_t i, std::size_t j, NodeId node) {
    add(i * size + j, node);
    if (i != j) add(j * size + i, node);
  }
};

std::vector<NodeId> derivatives_of(std::span<const Adjoint> gradient) {
  std::vector<NodeId> nodes(gradient.size());
  std::ranges::transform(gradient, nodes.begin(), &Adjoint::derivative);
  return nodes;
}

// How far from its diagonal the Hessian can have an entry: the variables that each part of the
// gradient reads must keep step with its own.
std::size_t half_bandwidth(const Graph& graph, std::span<const Adjoint> gradient,
                           std::size_t size) {
  if (gradient.size() > 64) return size;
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

Plan plan_gauss_newton(Graph& graph, std::span<const Square> squares, std::size_t size) {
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
  Plan plan;
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j <= i; ++j) plan.add_symmetric(size, i, j, entries[i * size + j]);
  }
  return plan;
}

}  // namespace

class CompiledFunctions::Routine {
 public:
  Routine(Tape& tape, Plan plan, int threads)
      : tape_(tape),
        program_(compile(tape.graph, plan.outputs)),
        evaluator_(program_, tape.columns, tape.rows, threads),
        places_(std::move(plan.places)),
        found_(plan.outputs.values.size()),
        rows_(tape.rows) {}

  /// Fills `values`, and adds to `array`.
  void run(In parameters, Out values, Out array, bool zero_wins = false) {
    if (rows_ != tape_.rows) evaluator_.bind(tape_.columns, rows_ = tape_.rows);
    evaluator_.run(parameters, {.values = found_, .scatter = array.data(), .zero_wins = zero_wins});
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = found_[k];
    for (std::size_t k = 0; k < places_.size(); ++k) array[places_[k]] += found_[values.size() + k];
  }

  /// Fills `array` with derivatives. A NaN that is only zero times infinity gets a second try.
  void differentiate(In parameters, Out values, Out array) {
    std::ranges::fill(array, 0);
    run(parameters, values, array);
    if (!std::isnan(linalg::dot(array, array)) || !linalg::all_finite(values)) return;
    std::ranges::fill(array, 0);
    run(parameters, values, array, true);
  }

  void add_to(In parameters, linalg::Matrix& matrix) {
    scratch_.resize(matrix.values.size());
    differentiate(parameters, {}, scratch_);
    linalg::move_along(matrix.values, 1, scratch_, matrix.values);
  }

  /// The only value at each point. Points are shared between threads once that repays it.
  void run_many(const linalg::Matrix& points, Out values, int threads) {
    std::size_t work = 0;
    for (const Stage& stage : program_.stages) {
      work += stage.uniform.size();
      for (const Pass& pass : stage.passes) {
        work += (pass.instructions.size() + 2) * (tape_.length(pass.extent) + 64);
      }
    }
    const std::size_t share = 8 * (1 + 20'000 / (work + points.columns));
    const std::size_t tasks = (points.rows + share - 1) / share;
    workers_.resize(worker_count(tasks > 1 ? threads : 1));
    parallel_for(tasks, threads, [&](std::size_t task, std::size_t worker) {
      const std::size_t first = task * share;
      const Out own = values.subspan(first, std::min(share, points.rows - first));
      std::ranges::fill(own, std::numeric_limits<double>::quiet_NaN());
      if (task > 0 && interrupted()) return;
      if (!workers_[worker]) {
        workers_[worker] = std::make_unique<Evaluator>(program_, tape_.columns, tape_.rows);
      }
      workers_[worker]->run_many(In(points.values).subspan(first * points.columns), points.columns,
                                 own);
    });
  }

 private:
  const Tape& tape_;
  Program program_;
  Evaluator evaluator_;
  std::vector<std::unique_ptr<Evaluator>> workers_;
  std::vector<std::size_t> places_;
  std::vector<double> found_;
  std::vector<double> scratch_;
  std::size_t rows_;
};

CompiledFunctions::CompiledFunctions(Tape& tape, std::vector<NodeId> roots, In widths, int threads)
    : tape_(tape), roots_(std::move(roots)), widths_(widths), threads_(threads) {
  values_ = std::make_unique<Routine>(tape_, Plan{{.values = roots_}}, threads_);
}

CompiledFunctions::~CompiledFunctions() = default;

linalg::In CompiledFunctions::parameters(In x, In weights, In direction) {
  if (widths_.empty() && weights.empty() && direction.empty()) return x;
  parameters_.clear();
  for (const In part : {x, widths_, weights, direction}) {
    parameters_.insert(parameters_.end(), part.begin(), part.end());
  }
  return parameters_;
}

void CompiledFunctions::values(In x, Out values) { values_->run(parameters(x), values, {}); }

void CompiledFunctions::values_at(const linalg::Matrix& points, Out values) {
  if (widths_.empty()) return values_->run_many(points, values, threads_);
  linalg::Matrix padded(points.rows, first_weight());
  for (std::size_t k = 0; k < points.rows; ++k) linalg::copy(parameters(points[k]), padded[k]);
  values_->run_many(padded, values, threads_);
}

void CompiledFunctions::jacobian(In x, Out values, Out jacobian) {
  if (!jacobian_) {
    Plan plan{{.values = roots_}};
    for (std::size_t j = 0; j < roots_.size(); ++j) {
      for (const Adjoint adjoint : adjoints(tape_.graph, roots_[j], tape_.variables)) {
        plan.add(tape_.graph, j * tape_.variables, adjoint);
      }
    }
    jacobian_ = std::make_unique<Routine>(tape_, std::move(plan), threads_);
  }
  jacobian_->differentiate(parameters(x), values, jacobian);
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
std::unique_ptr<CompiledFunctions::Routine> CompiledFunctions::compile_hessian() {
  constexpr std::size_t most_added_nodes = 150'000;
  Graph& graph = tape_.graph;
  const std::vector<Adjoint>& gradient = weighted_gradient();
  const auto is_window = [&](Adjoint entry) { return graph[entry.leaf].op == Op::window; };
  if (std::ranges::any_of(gradient, is_window)) return nullptr;
  Differentiator differentiator(graph, derivatives_of(gradient));
  const std::size_t before = graph.size();
  Plan plan;
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    const std::vector<NodeId> row = differentiator.by(gradient[i].leaf);
    if (graph.size() > before + most_added_nodes) return nullptr;
    for (std::size_t j = 0; j <= i; ++j) {
      plan.add_symmetric(tape_.variables, graph[gradient[i].leaf].index,
                         graph[gradient[j].leaf].index, row[j]);
    }
  }
  return std::make_unique<Routine>(tape_, std::move(plan), threads_);
}

void CompiledFunctions::add_hessian(In x, In weights, linalg::Matrix& hessian) {
  const std::size_t size = x.size();
  if (!hessian_ && !band_) hessian_ = compile_hessian();
  if (hessian_) return hessian_->add_to(parameters(x, weights), hessian);
  if (!band_) band_ = half_bandwidth(tape_.graph, weighted_gradient(), size);
  // Columns that share no row are found in one product (Curtis, Powell and Reid, 1974).
  const std::size_t period = std::min(2 * *band_ + 1, size);
  std::vector<double> comb(size);
  std::vector<double> product(size);
  for (std::size_t first = 0; first < period; ++first) {
    for (std::size_t i = first; i < size; i += period) comb[i] = 1;
    hessian_times(x, weights, comb, product);
    for (std::size_t i = first; i < size; i += period) {
      comb[i] = 0;
      hessian(i, i) += product[i];
      for (std::size_t j = i - std::min(i, *band_); j < i; ++j) {
        hessian(i, j) += product[j];
        hessian(j, i) += product[j];
      }
    }
  }
}

void CompiledFunctions::hessian_times(In x, In weights, In direction, Out product) {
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
    Plan plan;
    for (std::size_t k = 0; k < rates.size(); ++k) plan.add(graph, 0, {gradient[k].leaf, rates[k]});
    product_ = std::make_unique<Routine>(tape_, std::move(plan), threads_);
  }
  product_->differentiate(parameters(x, weights, direction), {}, product);
}

void CompiledFunctions::add_gauss_newton(In x, std::span<const Square> squares,
                                         linalg::Matrix& hessian) {
  if (!gauss_newton_) {
    gauss_newton_ = std::make_unique<Routine>(
        tape_, plan_gauss_newton(tape_.graph, squares, tape_.variables), threads_);
  }
  gauss_newton_->add_to(parameters(x), hessian);
}

}  // namespace talweg
