// Compiling graph functions: Jacobians and Hessians by their entries where the graph shows those,
// and otherwise from their products with vectors.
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

// The most steps spent on the places of a Jacobian's entries, and the most entries of a dense one.
constexpr std::size_t most_index_steps = 100'000'000;
constexpr std::size_t most_dense_entries = 50'000'000;

// Each of `derivatives` goes to the variables of its leaf.
std::vector<PlacedRun> at_leaves(const Graph& graph, std::span<const Adjoint> gradient,
                                 std::span<const NodeId> derivatives) {
  std::vector<PlacedRun> runs;
  runs.reserve(gradient.size());
  for (std::size_t k = 0; k < gradient.size(); ++k) {
    const NodeId leaf = gradient[k].leaf;
    runs.push_back({{derivatives[k], graph.length(graph[leaf].extent)}, variables_of(graph, leaf)});
  }
  return runs;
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

// How many numbers a run of these nodes computes.
std::size_t work_of(const Graph& graph, std::span<const NodeId> roots) {
  std::size_t work = 0;
  for (const NodeId id : reachable(graph, roots))
    work += graph[id].has_parameter ? graph.length(graph[id].extent) : 0;
  return work;
}

// The width of an array whose rows are short records, if it shows that by spreading one number over
// each. Otherwise 1. Taken a field at a time, such an array is one pass that stores nothing.
std::size_t record_width(const Graph& graph, NodeId root) {
  constexpr std::size_t widest = 8;
  constexpr std::size_t fewest_records = 64;
  if (std::cmp_less(graph[root].extent, fewest_records)) return 1;
  for (const NodeId id : reachable(graph, {&root, 1})) {
    const Node& node = graph[id];
    if (node.op != Op::gather || node.extent != graph[root].extent) continue;
    const std::size_t records = node.map().range();
    const std::size_t width = node.map().size() / records;
    if (width > 1 && width <= widest && records >= fewest_records &&
        first_records(node.map(), records, 1))
      return width;
  }
  return 1;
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

CompiledFunctions::CompiledFunctions(Tape& tape, const std::vector<NodeId>& roots, In widths,
                                     int threads, std::vector<Square> squares)
    : tape_(tape), widths_(widths), threads_(threads), squares_(std::move(squares)) {
  if (tape.rows > 0) tape.graph.data_length = tape.rows;
  for (const NodeId root : roots) {
    const std::size_t rows = tape.length(tape.graph[root].extent);
    const auto width = static_cast<std::int32_t>(record_width(tape.graph, root));
    for (std::int32_t k = 0; k < width; ++k) {
      Run field = {root, rows / width};
      if (width > 1) {
        const auto row = [&](std::size_t i) { return i * width + k; };
        field.node = gather(tape.graph, {root, rows}, list_rows(field.count, row));
        field.node = with_rows(tape.graph, field);
      }
      roots_.push_back(field.node);
      functions_.push_back({field, {static_cast<std::int32_t>(count_) + k, width}});
    }
    count_ += rows;
  }
  if (count_ == 1) roots_[0] = squeezed(tape.graph, roots_[0]);
  values_ = std::make_unique<Routine>(
      tape, count_ == 1 ? ArrayPlan{{.values = roots_}} : plan_of(roots_), threads);
}

// The nodes go where the roots do.
ArrayPlan CompiledFunctions::plan_of(std::span<const NodeId> nodes) const {
  ArrayPlan plan;
  for (std::size_t k = 0; k < nodes.size(); ++k)
    plan.add(tape_.graph, {nodes[k], functions_[k].run.count}, functions_[k].rows);
  return plan;
}

linalg::In CompiledFunctions::parameters(In x, In weights, In direction) {
  if (widths_.empty() && weights.empty() && direction.empty()) return x;
  parameters_.clear();
  for (const In part : {x, widths_, weights, direction}) {
    parameters_.insert(parameters_.end(), part.begin(), part.end());
  }
  return parameters_;
}

void CompiledFunctions::values(In x, Out values) {
  counted_values(x, values, [&] {
    values_->run(parameters(x), count_ == 1 ? values : Out(), count_ == 1 ? Out() : values);
  });
}

double CompiledFunctions::value(In x) {
  return counted(x, [&] {
    double found = 0;
    values(x, {&found, 1});
    return found;
  });
}

// Points are shared between threads once that repays it.
void CompiledFunctions::values(const linalg::Matrix& points, Out values) {
  constexpr std::size_t work_in_task = 160'000;
  constexpr std::size_t rows_in_overhead = 64;
  constexpr std::size_t most_lanes = 8;
  if (meter != nullptr) return descent::Evaluator::values(points, values);
  counts.values += points.rows;
  const std::size_t size = first_weight();
  scratch_.resize(widths_.empty() ? 0 : points.rows * size);
  for (std::size_t k = 0; k < points.rows && !widths_.empty(); ++k)
    linalg::copy(parameters(points[k]), Out(scratch_).subspan(k * size));
  const In all = widths_.empty() ? points.values : scratch_;
  std::size_t work = size;
  for (const Stage& stage : values_->program().stages) {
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
          std::make_unique<talweg::Evaluator>(values_->program(), tape_.columns, tape_.rows);
    workers_[worker]->run_many(all.subspan(first * size), size, own);
  });
}

// Uniform roots come from the same run as their derivatives, with which they share most work.
void CompiledFunctions::compile_jacobian() {
  Graph& graph = tape_.graph;
  linalg::Jacobian& shape = jacobian_shape_;
  shape = {dense_form, count_, tape_.variables};
  const auto slopes = sparse_jacobian(graph, functions_, tape_.variables, most_index_steps);
  if (!slopes) return;
  std::size_t nonzero = 0;
  for (const Slopes& some : *slopes) nonzero += some.run.count;
  ArrayPlan plan;
  if (count_ == roots_.size()) {
    for (const NodeId root : roots_) plan.outputs.values.push_back(squeezed(graph, root));
  }
  if (count_ == 1 || dense_suits(nonzero, count_, tape_.variables)) {
    plan.add_dense(graph, *slopes, shape);
  } else {
    plan.add_sparse(graph, *slopes, false, shape);
  }
  jacobian_ = std::make_unique<Routine>(tape_, std::move(plan), threads_);
}

void CompiledFunctions::jacobian(In x, Out values, linalg::Jacobian& jacobian) {
  if (jacobian_shape_.rows == 0) compile_jacobian();
  const bool together = jacobian_ && count_ == roots_.size();
  if (!together && !values.empty()) this->values(x, values);
  if (!jacobian_) return jacobian_from_products(x, jacobian);
  const linalg::Jacobian& shape = jacobian_shape_;
  jacobian.reset(shape.form, count_, x.size(), shape.row, shape.column);
  scratch_.resize(together ? count_ : 0);
  jacobian_->differentiate(parameters(x), scratch_, jacobian.values);
  if (together && !values.empty())
    counted_values(x, values, [&] { linalg::copy(scratch_, values); });
}

// By rows or by columns, whichever are fewer. One that is too large to store stays an operator.
void CompiledFunctions::jacobian_from_products(In x, linalg::Jacobian& jacobian) {
  using Form = linalg::Jacobian::Form;
  const auto multiply = [this, at = linalg::Vector(x.begin(), x.end())](In v, bool transposed,
                                                                        Out product) {
    transposed ? transposed_times(at, v, {}, product) : times(at, v, product);
  };
  if (count_ * x.size() > most_dense_entries) {
    jacobian = {.form = Form::products, .rows = count_, .columns = x.size(), .multiply = multiply};
    return;
  }
  jacobian.reset(dense_form, count_, x.size());
  const bool by_rows = count_ < x.size();
  linalg::Vector seed(std::min(count_, x.size()));
  linalg::Vector product(std::max(count_, x.size()));
  const bool in_order = by_rows == (dense_form == Form::by_rows);
  for (std::size_t i = 0; i < seed.size(); ++i) {
    seed[i] = 1;
    multiply(seed, by_rows, product);
    seed[i] = 0;
    for (std::size_t j = 0; j < product.size(); ++j)
      jacobian.values[in_order ? i * product.size() + j : j * seed.size() + i] = product[j];
  }
}

// Along a direction that lies among the parameters.
std::vector<NodeId> CompiledFunctions::rates_of(std::span<const NodeId> nodes,
                                                std::size_t first_direction) {
  Graph& graph = tape_.graph;
  return Differentiator(graph, nodes).along([&](NodeId, const Node& leaf) {
    if (!leaf.has_parameter || static_cast<std::size_t>(leaf.index) >= tape_.variables)
      return Graph::zero;
    const std::size_t first = first_direction + leaf.index;
    return leaf.op == Op::window ? graph.window(first, leaf.stride, leaf.extent)
                                 : graph.parameter(first);
  });
}

void CompiledFunctions::times(In x, In direction, Out product) {
  if (!forward_)
    forward_ =
        std::make_unique<Routine>(tape_, plan_of(rates_of(roots_, first_weight())), threads_);
  forward_->differentiate(parameters(x, {}, direction), {}, product);
}

// A single function is compiled without its weight, and gives its value too.
void CompiledFunctions::transposed_times(In x, In weights, Out value, Out product) {
  if (!reverse_) {
    const std::vector<Adjoint>& gradient = weighted_gradient();
    ArrayPlan plan;
    if (count_ == 1) plan.outputs.values = roots_;
    for (const auto& [run, places] : at_leaves(tape_.graph, gradient, derivatives_of(gradient)))
      plan.add(tape_.graph, run, places);
    reverse_ = std::make_unique<Routine>(tape_, std::move(plan), threads_);
  }
  if (count_ > 1) return reverse_->differentiate(parameters(x, weights), {}, product);
  double found = 0;
  reverse_->differentiate(parameters(x), {&found, 1}, product);
  std::ranges::fill(value, found);
  if (!weights.empty()) linalg::multiply(product, weights[0]);
}

double CompiledFunctions::gradient(In x, Out gradient) {
  assert(count_ == 1);
  return counted(x, [&] {
    ++counts.gradients;
    double found = 0;
    transposed_times(x, {}, {&found, 1}, gradient);
    return found;
  });
}

const std::vector<Adjoint>& CompiledFunctions::weighted_gradient() {
  if (adjoints_) return *adjoints_;
  Graph& graph = tape_.graph;
  NodeId total = count_ == 1 ? roots_[0] : Graph::zero;
  for (std::size_t k = 0; k < roots_.size() && count_ > 1; ++k) {
    const std::size_t first = first_weight() + functions_[k].rows.first;
    const Extent extent = graph[roots_[k]].extent;
    const NodeId weight = extent == uniform
                              ? graph.parameter(first)
                              : graph.window(first, functions_[k].rows.stride, extent);
    // A function of weight zero is left out, even where its derivatives are NaN.
    const NodeId term =
        graph.make(Op::where, weight, graph.make(Op::multiply, weight, roots_[k]), Graph::zero);
    total = graph.make(Op::add, total, extent == uniform ? term : graph.sum(term, extent));
  }
  return adjoints_.emplace(adjoints(graph, total, tape_.variables));
}

// The Hessian is the gradient's Jacobian. A budget that has failed is not tried again.
bool CompiledFunctions::compile_hessian(std::size_t budget) {
  if (hessian_ || budget <= hessian_budget_) return hessian_ != nullptr;
  hessian_budget_ = budget;
  Graph& graph = tape_.graph;
  const std::vector<Adjoint>& gradient = weighted_gradient();
  const auto slopes = sparse_jacobian(graph, at_leaves(graph, gradient, derivatives_of(gradient)),
                                      tape_.variables, budget);
  if (!slopes) return false;
  ArrayPlan plan;
  hessian_shape_ = {.rows = tape_.variables, .columns = tape_.variables};
  plan.add_sparse(graph, *slopes, true, hessian_shape_);
  hessian_ = std::make_unique<Routine>(tape_, std::move(plan), threads_);
  return true;
}

void CompiledFunctions::hessian_entries(In x, In weights, Out entries) {
  hessian_->differentiate(parameters(x, count_ == 1 ? In() : weights), {}, entries);
  if (count_ == 1 && weights[0] != 1) linalg::multiply(entries, weights[0]);
}

bool CompiledFunctions::sparse_hessian(In x, In weights, linalg::Jacobian& lower) {
  if (!compile_hessian(most_index_steps)) return false;
  lower.reset(hessian_shape_.form, x.size(), x.size(), hessian_shape_.row, hessian_shape_.column);
  hessian_entries(x, weights, lower.values);
  return true;
}

bool CompiledFunctions::sparse_hessian(In x, linalg::Jacobian& lower) {
  ++counts.hessians;
  return sparse_hessian(x, std::array{1.0}, lower);
}

void CompiledFunctions::add_hessian(In x, In weights, linalg::Matrix& hessian) {
  const std::size_t size = x.size();
  if (hessian_budget_ == 0) {
    // A step on an index costs about as much as this many operations of a product.
    constexpr std::size_t operations_per_step = 8;
    constexpr std::size_t free_steps = 10'000;
    const std::size_t work = work_of(tape_.graph, derivatives_of(weighted_gradient()));
    const std::size_t fair = size * work / operations_per_step + size * size + free_steps;
    compile_hessian(std::min(fair, most_index_steps / operations_per_step));
  }
  if (hessian_) {
    scratch_.resize(hessian_shape_.row.size());
    hessian_entries(x, weights, scratch_);
    for (std::size_t k = 0; k < scratch_.size(); ++k) {
      const std::size_t i = hessian_shape_.row[k];
      const std::size_t j = hessian_shape_.column[k];
      hessian(i, j) += scratch_[k];
      if (i != j) hessian(j, i) += scratch_[k];
    }
    return;
  }
  std::vector<double> seed(size);
  std::vector<double> product(size);
  for (std::size_t i = 0; i < size; ++i) {
    seed[i] = count_ == 1 ? weights[0] : 1;
    weighted_times(x, count_ == 1 ? In() : weights, seed, product);
    seed[i] = 0;
    for (std::size_t j = 0; j <= i; ++j) {
      hessian(i, j) += product[j];
      if (i != j) hessian(j, i) += product[j];
    }
  }
}

void CompiledFunctions::hessian(In x, linalg::Matrix& hessian) {
  ++counts.hessians;
  add_hessian(x, std::array{1.0}, hessian);
}

void CompiledFunctions::weighted_times(In x, In weights, In direction, Out product) {
  if (!product_) {
    const std::vector<Adjoint>& gradient = weighted_gradient();
    const std::vector<NodeId> rates =
        rates_of(derivatives_of(gradient), first_weight() + weights.size());
    ArrayPlan plan;
    for (const auto& [run, places] : at_leaves(tape_.graph, gradient, rates))
      plan.add(tape_.graph, run, places);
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
