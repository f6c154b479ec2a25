// Arrays in the graph, against plain loops and against differences of their own values.
#include "expr/arrays.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "core/random.hpp"
#include "expr/matrices.hpp"
#include "problem/objective/compiled.hpp"
#include "problem/objective/minibatches.hpp"
#include "problem/objective/unroll.hpp"
#include "talweg/error.hpp"
#include "talweg/minimize.hpp"

namespace talweg {
namespace {

using linalg::Jacobian;
using linalg::Matrix;
using linalg::Vector;

Vector normals(Random& random, std::size_t count) {
  Vector values(count);
  for (double& value : values) value = 0.5 * random.normal();
  return values;
}

// An array, and the values that plain loops give it at the point.
struct Known {
  NodeId node;
  Vector values;

  [[nodiscard]] talweg::Run run() const { return {node, values.size()}; }
};

struct RandomProgram {
  RandomProgram(std::uint64_t seed, std::size_t size) : random(seed), x(normals(random, size)) {
    tape.variables = size;
    arrays.push_back({graph.window(0, 1, static_cast<Extent>(size)), x});
  }

  RowList indices(std::size_t count, std::size_t range) {
    const std::size_t kind = random.below(5);
    const std::size_t width = 1 + random.below(20);
    return list_rows(count, [&](std::size_t i) -> std::ptrdiff_t {
      if (kind == 0 && random.below(4) == 0) return no_row;
      if (kind < 2) return static_cast<std::ptrdiff_t>(random.below(range));
      return static_cast<std::ptrdiff_t>((kind == 2   ? i / width
                                          : kind == 3 ? i + width
                                                      : i * width) %
                                         range);
    });
  }

  Known any(std::size_t count) {
    if (random.below(6) == 0 && count > 1) {
      const Vector& data = tape.captured.emplace_back(normals(random, count));
      tape.columns.push_back(data.data());
      return {graph.column(tape.columns.size() - 1, static_cast<Extent>(count)), data};
    }
    const Known& a =
        arrays[arrays.size() - 1 - random.below(std::min<std::size_t>(3, arrays.size()))];
    if (a.values.size() == count) return a;
    const RowList rows = indices(count, a.values.size());
    Known found = {gather(graph, a.run(), rows)};
    for (const std::int32_t row : rows) found.values.push_back(row < 0 ? 0 : a.values[row]);
    return found;
  }

  Known product() {
    const auto side = [&] { return random.below(3) == 0 ? 1 : 1 + random.below(12); };
    const ProductShape s = {
        side(), side(), side(), random.below(2) == 0, random.below(2) == 0, 1 + random.below(2)};
    const Known a = any(s.batches * s.rows * s.inner);
    const Known b = any(s.batches * s.inner * s.columns);
    Known found = {matrix_product(graph, a.node, b.node, s),
                   Vector(s.batches * s.rows * s.columns)};
    for (std::size_t place = 0; place < found.values.size(); ++place) {
      const std::size_t batch = place / s.columns / s.rows;
      const std::size_t i = place / s.columns % s.rows;
      const std::size_t j = place % s.columns;
      for (std::size_t k = 0; k < s.inner; ++k) {
        found.values[place] += a.values[batch * s.rows * s.inner +
                                        (s.transposed_a ? k * s.rows + i : i * s.inner + k)] *
                               b.values[batch * s.inner * s.columns +
                                        (s.transposed_b ? j * s.inner + k : k * s.columns + j)];
      }
    }
    return found;
  }

  Known next() {
    const std::size_t count =
        random.below(2) == 0 ? arrays.back().values.size() : 1 + random.below(150);
    Known a = any(count);
    const std::size_t kind = random.below(8);
    if (kind == 0) return product();
    if (kind <= 2) {
      const std::size_t length = 1 + random.below(kind == 1 ? count : 200);
      const RowList rows = indices(count, length);
      Known found = {scatter(graph, a.run(), rows, length), Vector(length)};
      for (std::size_t i = 0; i < count; ++i) {
        if (rows[i] >= 0) found.values[rows[i]] += a.values[i];
      }
      return found;
    }
    if (kind == 3) {
      const Known b = any(1 + random.below(40));
      const Known c = any(1);
      a.node = concatenate(graph, std::array{a.run(), b.run(), c.run()});
      a.values.insert(a.values.end(), b.values.begin(), b.values.end());
      a.values.push_back(c.values[0]);
      return a;
    }
    if (kind == 4 && count > 1) {
      std::partial_sum(a.values.begin(), a.values.end(), a.values.begin());
      return {graph.make(Op::cumsum, with_rows(graph, a.run())), a.values};
    }
    const Known b = any(count);
    for (std::size_t i = 0; i < count; ++i) a.values[i] = a.values[i] * b.values[i] + b.values[i];
    return {graph.make(Op::add, graph.make(Op::multiply, a.node, b.node), b.node), a.values};
  }

  // Each step is squashed, so that differences stay accurate.
  Known build() {
    for (std::size_t steps = 1 + random.below(6); steps > 0; --steps) {
      Known made = next();
      if (random.below(3) > 0 || linalg::dot(made.values, made.values) > 20) {
        for (double& value : made.values) value = std::tanh(value / 4);
        made.node = graph.make(Op::tanh, graph.make(Op::divide, made.node, graph.constant(4)));
      }
      arrays.push_back(std::move(made));
    }
    return arrays.back();
  }

  Random random;
  Vector x;
  Tape tape;
  Graph& graph = tape.graph;
  std::vector<Known> arrays;
};

void expect_close(const Vector& found, const Vector& expected, double tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  const double size = 1 + std::sqrt(linalg::dot(expected, expected));
  for (std::size_t i = 0; i < found.size(); ++i)
    ASSERT_NEAR(found[i], expected[i], tolerance * size) << i;
}

template <class Function>
Vector difference(const Vector& x, const Vector& direction, const Function& function) {
  constexpr double step = 1e-5;
  Vector moved(x.size());
  linalg::move_along(x, step, direction, moved);
  Vector slope = function(moved);
  linalg::move_along(x, -step, direction, moved);
  linalg::move_along(slope, -1, function(moved), slope);
  linalg::multiply(slope, 0.5 / step);
  return slope;
}

// The Jacobian, the gradient, the Hessian and its products must all agree with differences.
void check_derivatives(Tape& tape, Run array, const Vector& x, Random& random) {
  CompiledFunctions all(tape, {with_rows(tape.graph, array)}, {}, 1);
  const Vector direction = normals(random, x.size());
  const Vector weights = normals(random, array.count);
  const auto values = [&](const Vector& at) {
    Vector found(array.count);
    all.values(at, found);
    return found;
  };
  Jacobian jacobian;
  const auto weighted_slopes = [&](const Vector& at) {
    Vector found(x.size());
    all.jacobian(at, {}, jacobian);
    jacobian.transposed_times(weights, found);
    return found;
  };
  const Vector gradient = weighted_slopes(x);
  Vector rates(array.count);
  jacobian.times(direction, rates);
  expect_close(rates, difference(x, direction, values), 1e-7);

  const Vector bends = difference(x, direction, weighted_slopes);
  Matrix hessian(x.size(), x.size());
  all.add_hessian(x, weights, hessian);
  Vector found(x.size());
  hessian.times(direction, found);
  expect_close(found, bends, 1e-6);

  const Expr total = sum(Expr(tape.graph, array.node) * Variables(tape).column(weights));
  CompiledFunctions one(tape, {total.node_in(tape.graph)}, {}, 1);
  one.gradient(x, found);
  expect_close(found, gradient, 1e-11);
  one.hessian_times(x, gradient, direction, found);
  expect_close(found, bends, 1e-6);
}

TEST(Arrays, RandomProgramsHaveTheValuesOfLoopsAndTheSlopesOfDifferences) {
  for (std::uint64_t seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomProgram program(seed, seed % 4 == 0 ? 300 : 2 + seed % 40);
    const Known result = program.build();
    const std::vector roots = {with_rows(program.graph, result.run())};
    for (const std::vector<NodeId>& form : {roots, unrolled(program.tape, roots, 20'000)}) {
      Vector values(result.values.size());
      CompiledFunctions(program.tape, form, {}, 1).values(program.x, values);
      expect_close(values, result.values, 1e-12);
    }
    check_derivatives(program.tape, result.run(), program.x, program.random);
  }
}

TEST(Arrays, FactorizationsSatisfyTheirDefinitionsAndHaveExactDerivatives) {
  for (const SquareShape shape : {SquareShape{1}, {3, 2}, {7}, {17}}) {
    const auto [n, batches] = shape;
    const std::size_t count = batches * n * n;
    RandomProgram program(n, count + 1);
    Graph& graph = program.graph;
    const auto times = [&](NodeId a, NodeId b, bool turn) {
      return matrix_product(graph, a, b,
                            {shape.size, shape.size, shape.size, false, turn, shape.batches});
    };
    const auto values = [&](NodeId node, std::size_t rows) {
      Vector found(rows);
      CompiledFunctions(program.tape, {with_rows(graph, {node, rows})}, {}, 1)
          .values(program.x, found);
      return found;
    };
    const NodeId free = slice(graph, program.arrays[0].run(), 0, count);
    const RowList diagonal =
        list_rows(batches * n, [&](auto k) { return k * shape.size + k % shape.size; });
    const NodeId identity = scatter(graph, {Graph::one, batches * n}, diagonal, count);
    const NodeId definite = graph.make(Op::add, times(free, free, true), identity);
    const NodeId general =
        graph.make(Op::add, definite, graph.make(Op::multiply, free, graph.constant(0.3)));

    const NodeId factor = cholesky(graph, definite, shape);
    expect_close(values(times(factor, factor, true), count), values(definite, count), 1e-13);
    const NodeId solved = solve(graph, general, free, shape, n);
    expect_close(values(times(general, solved, false), count), values(free, count), 1e-12);
    const EigenSystem eigen = symmetric_eigen(graph, definite, shape);
    const NodeId scales = scatter(graph, {eigen.values, batches * n}, diagonal, count);
    const NodeId rebuilt = times(times(eigen.vectors, scales, false), eigen.vectors, true);
    expect_close(values(rebuilt, count), values(definite, count), 1e-13);
    const RowList owners = list_rows(batches * n, [&](auto k) { return k / shape.size; });
    const NodeId logs =
        scatter(graph, {graph.make(Op::log, eigen.values), batches * n}, owners, batches);
    const LogDeterminant negated = log_determinant(graph, graph.make(Op::negate, definite), shape);
    expect_close(values(negated.logarithm, batches), values(logs, batches), 1e-13);
    expect_close(values(negated.sign, batches), Vector(batches, -1), 0);

    for (const talweg::Run run : {talweg::Run{factor, count},
                                  {solved, count},
                                  {eigen.values, batches * n},
                                  {graph.make(Op::square, eigen.vectors), count},
                                  {log_determinant(graph, general, shape).logarithm, batches}})
      check_derivatives(program.tape, run, program.x, program.random);
  }
}

TEST(Arrays, AConvolutionAndALargestEntryHaveExactDerivatives) {
  RandomProgram program(1, 300);
  Graph& graph = program.graph;
  const talweg::Run all = program.arrays[0].run();
  for (const std::size_t taps : {7, 200}) {
    const NodeId mixed =
        graph.make(Op::convolve, slice(graph, all, 0, 100), slice(graph, all, 100, taps));
    check_derivatives(program.tape, {mixed, 100}, program.x, program.random);
  }
  const RowList groups = list_rows(300, [](auto i) { return i * i % 7 % 3; });
  Vector expected(3, -HUGE_VAL);
  for (std::size_t i = 0; i < 300; ++i)
    expected[groups[i]] = std::max(expected[groups[i]], program.x[i]);
  for (const auto reduce : {largest, exponent_shift}) {
    Vector found(3);
    CompiledFunctions(program.tape, {reduce(graph, all, groups, 3)}, {}, 1)
        .values(program.x, found);
    EXPECT_EQ(found, expected);
  }
  check_derivatives(program.tape, {largest(graph, all, groups, 3), 3}, program.x, program.random);
}

TEST(Arrays, AChainOfManyVariablesHasATridiagonalHessianAndASmallGraph) {
  constexpr std::size_t size = 100'000;
  Tape tape = {.variables = size};
  const Variables p(tape);
  const Expr padded = concatenate(std::array<Expr, 3>{0, exp(p), 0});
  const auto shifted = [&](std::size_t first) {
    return Expr(tape.graph,
                slice(tape.graph, {padded.node_in(tape.graph), size + 2}, first, size + 1));
  };
  CompiledFunctions energy(tape, {sum(square(shifted(1) - shifted(0))).node_in(tape.graph)}, {}, 1);
  Jacobian lower;
  ASSERT_TRUE(energy.sparse_hessian(Vector(size), lower));
  ASSERT_EQ(lower.values.size(), 2 * size - 1);
  lower.for_each([&](std::size_t i, std::size_t j, double value) {
    ASSERT_EQ(value, i != j ? -2 : i == 0 || i == size - 1 ? 6 : 4);
  });
  EXPECT_LT(tape.graph.size(), 200U);
}

TEST(Arrays, TheMeanOfANetworksMinibatchGradientsIsItsGradient) {
  constexpr std::size_t records = 60;
  constexpr std::size_t inputs = 10;
  constexpr std::size_t classes = 12;
  RandomProgram program(2, (inputs + 1) * classes);
  Graph& graph = program.graph;
  const Variables p(program.tape);
  const Expr x = p.column(normals(program.random, records * inputs));
  const RowList each = list_rows(records * classes, [](auto i) { return i % classes; });
  const RowList owner = list_rows(records * classes, [](auto i) { return i / classes; });
  const RowList labels =
      list_rows(records, [&](auto i) { return i * classes + program.random.below(classes); });
  const Expr scores = matrix_product(x, p.slice(0, inputs * classes), {records, inputs, classes}) +
                      take(p.slice(inputs * classes, classes), each);
  const Expr loss =
      mean(log(add_at(exp(scores), owner, records)) - take(scores, labels)) + sum(p * p);

  Vector expected(p.size());
  CompiledFunctions(program.tape, {loss.node_in(graph)}, {}, 1).gradient(program.x, expected);
  const auto batches = make_minibatches(program.tape, loss.node_in(graph));
  ASSERT_EQ(batches->rows(), records);
  for (const std::size_t size : {1, 20}) {
    Vector total(p.size());
    Vector own(p.size());
    for (std::size_t first = 0; first < records; first += size) {
      std::vector<std::size_t> chosen(size);
      for (std::size_t k = 0; k < size; ++k) chosen[k] = (first + k) * 7 % records;
      batches->select(chosen);
      batches->gradient(program.x, own);
      linalg::move_along(total, static_cast<double>(size) / records, own, total);
    }
    expect_close(total, expected, 1e-13);
  }
}

TEST(Arrays, AnIndexOutsideTheArrayIsRefused) {
  for (const int index : {-1, 3}) {
    const auto function = [index](const auto& p) { return sum(take(p, std::array{0, index})); };
    EXPECT_THROW(static_cast<void>(minimize(function, {.start = {1, 2, 3}})), InputError);
  }
}

}  // namespace
}  // namespace talweg
