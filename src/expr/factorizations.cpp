// Solves, determinants and factors of dense matrices, as nodes. The rules of differentiation are
// those collected by Giles (2008), and Murray's (2016) for the Cholesky factor.
#include <algorithm>
#include <cmath>
#include <typeinfo>

#include "expr/call.hpp"
#include "expr/matrices.hpp"
#include "linalg/lu.hpp"

namespace talweg {
namespace {

using linalg::In;
using linalg::Matrix;
using linalg::Out;

// Arithmetic on a batch of square matrices.
struct Squares {
  Graph& graph;
  SquareShape shape;

  [[nodiscard]] std::size_t entries() const { return shape.size * shape.size; }

  // Each matrix has `width` numbers in `a`. Entry (i, j) of the result is number `from(i, j)`.
  template <class From>
  [[nodiscard]] RowList places(std::size_t width, const From& from) const {
    return list_rows(shape.batches * entries(), [&](std::size_t place) -> std::ptrdiff_t {
      const std::ptrdiff_t own = from(place % entries() / shape.size, place % shape.size);
      return own == no_row ? no_row : place / entries() * width + own;
    });
  }
  template <class From>
  [[nodiscard]] Expr picked(const Expr& a, std::size_t width, const From& from) const {
    return {graph, gather(graph, {a.node_in(graph), shape.batches * width}, places(width, from))};
  }
  template <class Keep>
  [[nodiscard]] Expr masked(const Expr& a, const Keep& keep) const {
    const auto from = [&](std::size_t i, std::size_t j) -> std::ptrdiff_t {
      return keep(i, j) ? static_cast<std::ptrdiff_t>(i * shape.size + j) : no_row;
    };
    return picked(a, entries(), from);
  }

  [[nodiscard]] Expr transposed(const Expr& a) const {
    return picked(a, entries(), [&](auto i, auto j) { return j * shape.size + i; });
  }
  [[nodiscard]] Expr mirrored(const Expr& a) const {
    return picked(a, entries(),
                  [&](auto i, auto j) { return std::max(i, j) * shape.size + std::min(i, j); });
  }
  // The lower triangle, with half of the diagonal.
  [[nodiscard]] Expr lower_half(const Expr& a) const {
    return masked(a, std::greater()) + 0.5 * masked(a, std::equal_to());
  }
  [[nodiscard]] Expr times(const Expr& a, const Expr& b, bool turn_a = false,
                           bool turn_b = false) const {
    const std::size_t n = shape.size;
    return {graph, matrix_product(graph, a.node_in(graph), b.node_in(graph),
                                  {n, n, n, turn_a, turn_b, shape.batches})};
  }
  [[nodiscard]] Expr inverted(const Expr& a) const {
    return {graph, inverse(graph, a.node_in(graph), shape)};
  }
};

// Works on each matrix of a batch in turn.
class Factorization : public Call {
 public:
  Factorization(SquareShape shape, std::size_t right_sides, std::size_t width)
      : Call({shape.batches * shape.size * shape.size, shape.batches * right_sides},
             shape.batches * width),
        shape_(shape) {}

  void run(const Operands& in, Out out, int /*threads*/) const final {
    Matrix matrix(shape_.size, shape_.size);
    for (std::size_t k = 0; k < shape_.batches; ++k) {
      const auto own = [&](auto all) {
        return all.subspan(k * (all.size() / shape_.batches), all.size() / shape_.batches);
      };
      std::ranges::copy(own(in[0]), matrix.values.begin());
      if (!linalg::all_finite(matrix.values) || !run_one(matrix, own(in[1]), own(out)))
        std::ranges::fill(own(out), NAN);
    }
  }

  [[nodiscard]] bool equals(const Rule& other) const final {
    const auto* same = dynamic_cast<const Factorization*>(&other);
    return typeid(other) == typeid(*this) && same->shape_.size == shape_.size &&
           same->operand_lengths == operand_lengths;
  }

 protected:
  [[nodiscard]] SquareShape shape() const { return shape_; }

 private:
  virtual bool run_one(Matrix& matrix, In right_sides, Out out) const = 0;

  SquareShape shape_;
};

class LinearSolve final : public Factorization {
 public:
  LinearSolve(SquareShape shape, std::size_t columns)
      : Factorization(shape, shape.size * columns, shape.size * columns), columns_(columns) {}

  [[nodiscard]] std::string_view name() const override { return "solve"; }
  [[nodiscard]] int degree(int a, int b, int /*c*/) const override { return a == 0 ? b : 2; }

  NodeId forward(Graph& graph, NodeId self, const std::array<NodeId, 3>& rates) const override {
    const auto [n, batches] = shape();
    const NodeId moved =
        matrix_product(graph, rates[0], self, {n, n, columns_, false, false, batches});
    const NodeId right = graph.make(Op::subtract, rates[1], moved);
    return solve(graph, graph[self].in[0], right, shape(), columns_);
  }

  NodeId reverse(Graph& graph, NodeId self, NodeId adjoint, std::size_t operand) const override {
    const auto [n, batches] = shape();
    const Expr turned = Squares{graph, shape()}.transposed({graph, graph[self].in[0]});
    const NodeId of_right = solve(graph, turned.node_in(graph), adjoint, shape(), columns_);
    if (operand == 1) return of_right;
    return graph.make(
        Op::negate, matrix_product(graph, of_right, self, {n, columns_, n, false, true, batches}));
  }

 private:
  bool run_one(Matrix& matrix, In right_sides, Out out) const override {
    linalg::Lu lu;
    if (!lu.factor(matrix, 0)) return false;
    linalg::Vector column(matrix.rows);
    for (std::size_t j = 0; j < columns_; ++j) {
      for (std::size_t i = 0; i < matrix.rows; ++i) column[i] = right_sides[i * columns_ + j];
      lu.solve(column);
      for (std::size_t i = 0; i < matrix.rows; ++i) out[i * columns_ + j] = column[i];
    }
    return true;
  }

  std::size_t columns_;
};

// Gives the sign and the logarithm of each matrix.
class Determinant final : public Factorization {
 public:
  explicit Determinant(SquareShape shape) : Factorization(shape, 0, 2) {}

  [[nodiscard]] std::string_view name() const override { return "log_determinant"; }

  NodeId forward(Graph& graph, NodeId self, const std::array<NodeId, 3>& rates) const override {
    const NodeId terms = (slopes(graph, self) * Expr(graph, rates[0])).node_in(graph);
    return scatter(graph, {terms, operand_lengths[0]}, logarithms(graph), length);
  }

  NodeId reverse(Graph& graph, NodeId self, NodeId adjoint, std::size_t) const override {
    const Expr weights(graph, gather(graph, {adjoint, length}, logarithms(graph)));
    return (slopes(graph, self) * weights).node_in(graph);
  }

 private:
  Expr slopes(Graph& graph, NodeId self) const {
    const Squares squares{graph, shape()};
    return squares.transposed(squares.inverted({graph, graph[self].in[0]}));
  }
  RowList logarithms(Graph& graph) const {
    return Squares{graph, shape()}.places(2, [](auto, auto) { return 1; });
  }

  bool run_one(Matrix& matrix, In /*right_sides*/, Out out) const override {
    linalg::Lu lu;
    std::tie(out[0], out[1]) =
        lu.factor(matrix, 0) ? lu.log_determinant() : std::pair(0.0, -HUGE_VAL);
    return true;
  }
};

// Its operand is symmetric, as is that of SymmetricEigen.
class CholeskyFactor final : public Factorization {
 public:
  explicit CholeskyFactor(SquareShape shape) : Factorization(shape, 0, shape.size * shape.size) {}

  [[nodiscard]] std::string_view name() const override { return "cholesky"; }

  NodeId forward(Graph& graph, NodeId self, const std::array<NodeId, 3>& rates) const override {
    const Squares s{graph, shape()};
    const Expr factor(graph, squeezed(graph, self));
    const Expr undo = s.inverted(factor);
    const Expr inner = s.times(s.times(undo, {graph, rates[0]}), undo, false, true);
    return s.times(factor, s.lower_half(inner)).node_in(graph);
  }

  NodeId reverse(Graph& graph, NodeId self, NodeId adjoint, std::size_t) const override {
    const Squares s{graph, shape()};
    const Expr factor(graph, squeezed(graph, self));
    const Expr undo = s.inverted(factor);
    const Expr inner = s.lower_half(s.times(factor, {graph, adjoint}, true));
    return s.times(s.times(undo, inner, true), undo).node_in(graph);
  }

 private:
  bool run_one(Matrix& matrix, In /*right_sides*/, Out out) const override {
    if (!linalg::factor_cholesky(matrix, 0)) return false;
    for (std::size_t i = 0; i < matrix.rows; ++i) std::ranges::fill(matrix[i].subspan(i + 1), 0);
    std::ranges::copy(matrix.values, out.begin());
    return true;
  }
};

// Gives the values and then the vectors of each matrix.
class SymmetricEigen final : public Factorization {
 public:
  explicit SymmetricEigen(SquareShape shape)
      : Factorization(shape, 0, shape.size * (shape.size + 1)) {}

  [[nodiscard]] std::string_view name() const override { return "symmetric_eigen"; }

  NodeId forward(Graph& graph, NodeId self, const std::array<NodeId, 3>& rates) const override {
    const Squares s{graph, shape()};
    const Expr vectors = vectors_of(s, {graph, self});
    const Expr turned = s.times(s.times(vectors, {graph, rates[0]}, true), vectors);
    const Expr moved = s.times(vectors, over_gaps(s, {graph, self}, turned));
    const std::size_t count = operand_lengths[0];
    const NodeId of_values =
        scatter(graph, {turned.node_in(graph), count}, diagonal_places(s), length);
    return graph.make(Op::add, of_values,
                      scatter(graph, {moved.node_in(graph), count}, vector_places(s), length));
  }

  NodeId reverse(Graph& graph, NodeId self, NodeId adjoint, std::size_t) const override {
    const Squares s{graph, shape()};
    const Expr vectors = vectors_of(s, {graph, self});
    const Expr of_values(graph, gather(graph, {adjoint, length}, diagonal_places(s)));
    const Expr of_vectors = s.times(vectors, vectors_of(s, {graph, adjoint}), true);
    const Expr inner = of_values + over_gaps(s, {graph, self}, of_vectors);
    return s.times(s.times(vectors, inner), vectors, false, true).node_in(graph);
  }

  [[nodiscard]] Expr vectors_of(const Squares& s, const Expr& both) const {
    return {s.graph, gather(s.graph, {both.node_in(s.graph), length}, vector_places(s))};
  }
  [[nodiscard]] std::size_t width() const { return length / shape().batches; }

 private:
  [[nodiscard]] RowList vector_places(const Squares& s) const {
    return s.places(width(), [&](auto i, auto j) { return (i + 1) * shape().size + j; });
  }
  [[nodiscard]] RowList diagonal_places(const Squares& s) const {
    return s.places(width(),
                    [](std::ptrdiff_t i, std::ptrdiff_t j) { return i == j ? i : no_row; });
  }
  // Entry (i, j) is divided by value j less value i, and is 0 where those are equal.
  [[nodiscard]] Expr over_gaps(const Squares& s, const Expr& both, const Expr& a) const {
    const Expr gap = s.picked(both, width(), [](auto, auto j) { return j; }) -
                     s.picked(both, width(), [](auto i, auto) { return i; });
    return where(gap, a / gap, 0);
  }

  bool run_one(Matrix& matrix, In /*right_sides*/, Out out) const override {
    const linalg::Spectrum spectrum = linalg::spectrum_of(matrix);
    const std::size_t n = matrix.rows;
    std::ranges::copy(spectrum.values, out.begin());
    for (std::size_t k = 0; k < n * n; ++k) out[n + k] = spectrum.vectors(k % n, k / n);
    return true;
  }
};

}  // namespace

NodeId solve(Graph& graph, NodeId a, NodeId b, SquareShape shape, std::size_t columns) {
  if (b == Graph::zero) return b;
  return squeezed(graph, graph.call(*std::make_shared<LinearSolve>(shape, columns), {a, b}));
}

NodeId inverse(Graph& graph, NodeId a, SquareShape shape) {
  const NodeId identity = Squares{graph, shape}.masked(1, std::equal_to()).node_in(graph);
  return solve(graph, a, identity, shape, shape.size);
}

LogDeterminant log_determinant(Graph& graph, NodeId a, SquareShape shape) {
  const Run both = {graph.call(*std::make_shared<Determinant>(shape), {a}), 2 * shape.batches};
  return {gather(graph, both, list_rows(shape.batches, [](auto k) { return 2 * k; })),
          gather(graph, both, list_rows(shape.batches, [](auto k) { return 2 * k + 1; }))};
}

NodeId cholesky(Graph& graph, NodeId a, SquareShape shape) {
  const NodeId symmetric = Squares{graph, shape}.mirrored({graph, a}).node_in(graph);
  return squeezed(graph, graph.call(*std::make_shared<CholeskyFactor>(shape), {symmetric}));
}

EigenSystem symmetric_eigen(Graph& graph, NodeId a, SquareShape shape) {
  const Squares squares{graph, shape};
  const auto eigen = std::make_shared<SymmetricEigen>(shape);
  const NodeId both = graph.call(*eigen, {squares.mirrored({graph, a}).node_in(graph)});
  const auto value = [&](std::size_t k) {
    return k / shape.size * eigen->width() + k % shape.size;
  };
  return {gather(graph, {both, eigen->length}, list_rows(shape.batches * shape.size, value)),
          eigen->vectors_of(squares, {graph, both}).node_in(graph)};
}

}  // namespace talweg
