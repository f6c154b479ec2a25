// The product of two matrices, as a node.
#include <algorithm>
#include <tuple>

#include "expr/call.hpp"
#include "expr/matrices.hpp"
#include "linalg/product.hpp"

namespace talweg {
namespace {

// Below these, calling the tuned product costs more than plain arithmetic on gathers.
constexpr std::size_t longest_written_inner = 8;
constexpr std::size_t most_written_multiplications = 128;

// Which entries of the operands meet in term k of entry `place` of the result.
struct Factors {
  ProductShape shape;

  [[nodiscard]] std::size_t length() const { return shape.batches * shape.rows * shape.columns; }
  [[nodiscard]] std::size_t a_length() const { return shape.batches * shape.rows * shape.inner; }
  [[nodiscard]] std::size_t b_length() const { return shape.batches * shape.inner * shape.columns; }

  [[nodiscard]] std::size_t of_a(std::size_t place, std::size_t k) const {
    const std::size_t i = place / shape.columns % shape.rows;
    return batch(place) * shape.rows * shape.inner +
           (shape.transposed_a ? k * shape.rows + i : i * shape.inner + k);
  }
  [[nodiscard]] std::size_t of_b(std::size_t place, std::size_t k) const {
    const std::size_t j = place % shape.columns;
    return batch(place) * shape.inner * shape.columns +
           (shape.transposed_b ? j * shape.inner + k : k * shape.columns + j);
  }
  [[nodiscard]] std::size_t batch(std::size_t place) const {
    return place / (shape.rows * shape.columns);
  }

  // For each entry of the result, the sum of the terms from `first` on, `count` of them.
  NodeId summed(Graph& graph, NodeId a, NodeId b, std::size_t first, std::size_t count) const {
    const std::size_t terms = length() * count;
    const auto left = [&](std::size_t t) { return of_a(t / count, first + t % count); };
    const auto right = [&](std::size_t t) { return of_b(t / count, first + t % count); };
    const NodeId from_a = gather(graph, {a, a_length()}, list_rows(terms, left));
    const NodeId from_b = gather(graph, {b, b_length()}, list_rows(terms, right));
    const NodeId products = graph.make(Op::multiply, from_a, from_b);
    if (count == 1) return products;
    return scatter(graph, {products, terms}, list_rows(terms, [&](auto t) { return t / count; }),
                   length());
  }
};

class MatrixProduct final : public Call {
 public:
  explicit MatrixProduct(Factors factors)
      : Call({factors.a_length(), factors.b_length()}, factors.length()), shape_(factors.shape) {}

  [[nodiscard]] std::string_view name() const override { return "matrix_product"; }

  void run(const Operands& in, std::span<double> out, int threads) const override {
    const auto [rows, inner, columns, transposed_a, transposed_b, batches] = shape_;
    for (std::size_t k = 0; k < batches; ++k) {
      linalg::multiply_matrices({&in[0][k * rows * inner], rows, inner, transposed_a},
                                {&in[1][k * inner * columns], inner, columns, transposed_b},
                                &out[k * rows * columns], threads);
    }
  }

  NodeId forward(Graph& graph, NodeId self, const std::array<NodeId, 3>& rates) const override {
    const auto [a, b, unused] = graph[self].in;
    const NodeId first = matrix_product(graph, rates[0], b, shape_);
    return graph.make(Op::add, first, matrix_product(graph, a, rates[1], shape_));
  }

  // With C = A·B and W the adjoint of C, that of A is W·Bᵀ and that of B is Aᵀ·W.
  NodeId reverse(Graph& graph, NodeId self, NodeId w, std::size_t operand) const override {
    const auto [a, b, unused] = graph[self].in;
    const auto [m, k, n, turn_a, turn_b, batches] = shape_;
    if (operand == 0) {
      return turn_a ? matrix_product(graph, b, w, {k, n, m, turn_b, true, batches})
                    : matrix_product(graph, w, b, {m, n, k, false, !turn_b, batches});
    }
    return turn_b ? matrix_product(graph, w, a, {n, m, k, true, turn_a, batches})
                  : matrix_product(graph, a, w, {k, m, n, !turn_a, false, batches});
  }

  [[nodiscard]] int degree(int a, int b, int /*c*/) const override { return std::min(a + b, 2); }

  std::optional<NodeId> written_out(Graph& graph, const std::array<NodeId, 3>& in,
                                    std::size_t most_rows) const override {
    if (length > most_rows / shape_.inner) return {};
    return Factors{shape_}.summed(graph, in[0], in[1], 0, shape_.inner);
  }

  [[nodiscard]] std::shared_ptr<const Call> for_records(std::size_t whole,
                                                        std::size_t part) const override {
    if (shape_.batches > 1 || shape_.transposed_a || shape_.rows % whole != 0) return {};
    ProductShape fewer = shape_;
    fewer.rows = shape_.rows / whole * part;
    return std::make_shared<MatrixProduct>(Factors{fewer});
  }

  [[nodiscard]] bool equals(const Rule& other) const override {
    const auto* product = dynamic_cast<const MatrixProduct*>(&other);
    return product != nullptr && product->shape_ == shape_;
  }

 private:
  ProductShape shape_;
};

}  // namespace

NodeId matrix_product(Graph& graph, NodeId a, NodeId b, ProductShape shape) {
  if (a == Graph::zero || b == Graph::zero) return Graph::zero;
  const Factors factors{shape};
  const bool thin = std::min(shape.rows, shape.columns) == 1 || shape.inner == 1;
  const bool small = shape.rows * shape.inner * shape.columns <= most_written_multiplications;
  if (shape.rows * shape.columns == 1 && (shape.batches == 1 || !small))
    return factors.summed(graph, a, b, 0, shape.inner);
  if (!small && !(thin && shape.inner <= longest_written_inner))
    return squeezed(graph, graph.call(*std::make_shared<MatrixProduct>(factors), {a, b}));
  NodeId total = Graph::zero;
  for (std::size_t k = 0; k < shape.inner; ++k)
    total = graph.make(Op::add, total, factors.summed(graph, a, b, k, 1));
  return total;
}

}  // namespace talweg
