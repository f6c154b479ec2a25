// Compiled programs against the graph evaluated as written, and against closed forms.
#include "eval/evaluator.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "eval/precise.hpp"
#include "expr/derivative.hpp"
#include "kernel/triangle.hpp"
#include "support/random_graph.hpp"
#include "support/row_by_row.hpp"

namespace talweg {
namespace {

struct RandomModel {
  RandomModel(int seed, std::size_t rows) : x(rows) {
    Random random(seed);
    const Expr leaves[] = {
        {graph, graph.column(0)}, {graph, graph.parameter(0)}, {graph, graph.parameter(1)}};
    root = testing::random_expression(random, leaves, 5).node_in(graph);
    point = {random.uniform(-1, 1), random.uniform(-1, 1)};
    for (double& value : x) value = random.uniform(-1, 1);
    columns = {x.data()};
  }

  [[nodiscard]] long double exact(NodeId node, std::size_t row,
                                  const std::vector<double>& at) const {
    return testing::values_at_row(graph, {&node, 1}, at, columns, row)[node];
  }

  // A fourth-order central difference, in extended precision.
  [[nodiscard]] double slope(NodeId node, std::size_t parameter) const {
    constexpr double h = 0x1p-14;
    const auto f = [&](double shift) {
      std::vector<double> moved = point;
      moved[parameter] += shift;
      return exact(node, 0, moved);
    };
    return static_cast<double>((8 * (f(h) - f(-h)) - f(2 * h) + f(-2 * h)) / (12 * h));
  }

  Graph graph;
  NodeId root;
  std::vector<double> x;
  std::vector<double> point;
  std::vector<const double*> columns;
};

TEST(Derivatives, FirstAndSecondAgreeWithDifferencesOnRandomExpressions) {
  for (int seed = 0; seed < 400; ++seed) {
    RandomModel model(seed, 1);
    NodeId node = model.root;
    for (const std::size_t parameter : {seed % 2, seed / 2 % 2}) {
      const NodeId derivative = derivatives(model.graph, node, 2)[parameter];
      const double found = evaluate_rows(model.graph, derivative, model.point, model.columns, 1)[0];
      ASSERT_NEAR(found, model.slope(node, parameter), 1e-7 * (1 + std::abs(found)))
          << "seed " << seed;
      node = derivative;
    }
  }
}

TEST(Evaluator, FoldsTheSameGramMatrixAsARowByRowSum) {
  for (int seed = 0; seed < 150; ++seed) {
    RandomModel model(seed, 1 + 2 * seed);
    std::vector<NodeId> folded = derivatives(model.graph, model.root, 2);
    folded.insert(folded.end(), {model.root, Graph::one, model.root, model.graph.column(0)});
    const Program program = compile(model.graph, {.folded = folded});
    std::vector<double> gram(triangle_size(folded.size()));
    std::vector<double> factor = gram;
    Evaluator evaluator(program, model.columns, model.x.size());
    evaluator.run(model.point, {.folded = gram});
    evaluator.run(model.point, {.folded = factor, .fold = Fold::qr});

    std::vector<long double> expected(gram.size());
    for (std::size_t row = 0; row < model.x.size(); ++row) {
      const auto precise =
          testing::values_at_row(model.graph, folded, model.point, model.columns, row);
      for (std::size_t j = 0; j < folded.size(); ++j) {
        for (std::size_t i = 0; i <= j; ++i)
          expected[packed(i, j)] += precise[folded[i]] * precise[folded[j]];
      }
    }
    for (std::size_t j = 0; j < folded.size(); ++j) {
      for (std::size_t i = 0; i <= j; ++i) {
        const double allowed = 1e-11 * (1 + gram[packed(i, i)] + gram[packed(j, j)]);
        const double* left = &factor[triangle_size(i)];
        ASSERT_NEAR(gram[packed(i, j)], expected[packed(i, j)], allowed) << "seed " << seed;
        ASSERT_NEAR(std::inner_product(left, left + i + 1, &factor[triangle_size(j)], 0.0),
                    gram[packed(i, j)], allowed);
      }
    }
  }
}

TEST(Evaluator, PowersInAJacobianKeepTheirSpecialCases) {
  const std::vector<double> x = {0, -2, 1, 3, 1e-30, 1e30};
  for (const double exponent : {0.0, 1.0, 2.0, 3.0}) {
    for (const double& base : x) {
      Graph graph;
      const NodeId power = graph.make(Op::pow, graph.column(0), graph.parameter(0));
      const NodeId slope = derivatives(graph, power, 1)[0];
      const Program program = compile(graph, {.folded = {Graph::one, power, slope}});
      std::array<double, 6> gram = {};
      const std::array columns = {&base};
      Evaluator(program, columns, 1).run({&exponent, 1}, {.folded = gram});
      const double expected = std::pow(base, exponent);
      EXPECT_NEAR(gram[packed(0, 1)], expected, 1e-13 * std::abs(expected))
          << base << "^" << exponent;
    }
  }
}

TEST(Precise, ProductsKeepTheDigitsThatCancel) {
  // (x - p)^3, multiplied out, near x = p = 2^20: each term is 2^60 and each row's value is k^3.
  Graph graph;
  const Expr x(graph, graph.column(0));
  const Expr p(graph, graph.parameter(0));
  const Expr cube = pow(x, 3) - 3 * x * x * p + 3 * x * p * p - pow(p, 3);
  const Program program =
      compile(graph, {.folded = {(2 * p / x * x).node_in(graph), cube.node_in(graph)}});
  const double centre = 0x1p20;
  std::vector<double> rows(300);
  std::iota(rows.begin(), rows.end(), centre + 1);
  double sum_of_cubes = 0;
  double sum_of_sixths = 0;
  for (const double row : rows) {
    sum_of_cubes += std::pow(row - centre, 3);
    sum_of_sixths += std::pow(row - centre, 6);
  }
  for (const SimdTarget target : {SimdTarget::portable, SimdTarget::avx2, SimdTarget::avx512}) {
    if (target > best_simd_target()) continue;
    use_simd_target(target);
    std::array<double, 2> found = {};
    precise_products(program, {&centre, 1}, std::array<const double*, 1>{rows.data()}, rows.size(),
                     found);
    EXPECT_DOUBLE_EQ(found[0], 2 * centre * sum_of_cubes);
    EXPECT_NEAR(found[1], sum_of_sixths, 1e-14 * sum_of_sixths);
  }
}

TEST(Precise, ProductsAgreeWithExtendedPrecisionOnRandomExpressions) {
  for (int seed = 0; seed < 100; ++seed) {
    RandomModel model(seed, 1 + 2 * seed);
    const std::vector<NodeId> folded = {derivatives(model.graph, model.root, 1)[0], model.root};
    std::array<double, 2> found = {};
    precise_products(compile(model.graph, {.folded = folded}), model.point, model.columns,
                     model.x.size(), found);
    long double expected = 0;
    long double size = 0;
    for (std::size_t row = 0; row < model.x.size(); ++row) {
      const auto values =
          testing::values_at_row(model.graph, folded, model.point, model.columns, row);
      expected += values[folded[0]] * values[folded[1]];
      size += std::abs(values[folded[0]] * values[folded[1]]);
    }
    ASSERT_LE(std::abs(found[0] - expected), 1.2e-16 * std::abs(expected) + 2e-17 * (1 + size))
        << "seed " << seed;
  }
}

TEST(Evaluator, GivesTheSameBitsForAnyNumberOfThreads) {
  RandomModel model(3, 400'001);
  const NodeId term =
      model.graph.make(Op::sin, model.graph.make(Op::add, model.root, model.graph.column(0)));
  const Program program = compile(
      model.graph, {.values = {model.graph.sum(term, data_rows)}, .folded = {term, Graph::one}});
  for (const Fold fold : {Fold::gram, Fold::qr}) {
    const auto run = [&](int threads) {
      std::vector<double> found(4);
      Evaluator(program, model.columns, model.x.size(), threads)
          .run(model.point, {.values = std::span(found).first(1),
                             .folded = std::span(found).subspan(1),
                             .fold = fold});
      return found;
    };
    EXPECT_EQ(run(1), run(2));
    EXPECT_EQ(run(1), run(0));
    EXPECT_NEAR(run(2)[0], fold == Fold::gram ? run(2)[2] : run(2)[1] * run(2)[2], 1e-6);
  }
}

TEST(Evaluator, NestedSumsAndCrossingsRunInStages) {
  Graph graph;
  const Expr x(graph, graph.column(0));
  const Expr a(graph, graph.parameter(0));
  const std::vector<double> data = {1, 2, 6};
  const auto rows = [&](const Expr& e) {
    return evaluate_rows(graph, e.node_in(graph), std::array{2.0}, std::array{data.data()}, 3);
  };
  EXPECT_EQ(rows(sum(square(a * x - mean(a * x)))), std::vector<double>(3, 56));
  EXPECT_EQ(rows(cumsum(a * x) / sum(x) * 9), (std::vector<double>{2, 6, 18}));
  EXPECT_EQ(rows(convolve(x, x + a)), (std::vector<double>{3, 10, 34}));
  EXPECT_EQ(rows(interp(x + a, x, x * x)), (std::vector<double>{12, 20, 36}));
  const NodeId shifted = convolve(x, interp(x + a, x, x * x)).node_in(graph);
  EXPECT_EQ(rows({graph, derivatives(graph, shifted, 1)[0]}), (std::vector<double>{8, 24, 64}));
}

TEST(Evaluator, WindowsLoadParametersAndScatterBack) {
  Graph graph;
  const Expr even(graph, graph.window(0, 2, 2));
  const Expr odd(graph, graph.window(1, 2, 2));
  const Program program =
      compile(graph, {.values = {sum(even * odd).node_in(graph)},
                      .scatters = {{odd.node_in(graph), 0, 2, 2}, {Graph::one, 1, 2, 2}}});
  double value = 0;
  std::vector<double> scattered(4);
  Evaluator(program).run(std::array{1.0, 2.0, 3.0, 4.0},
                         {.values = {&value, 1}, .scatter = scattered.data()});
  EXPECT_EQ(value, 14);
  EXPECT_EQ(scattered, (std::vector<double>{2, 1, 4, 1}));
}

TEST(Evaluator, RunsADifferentPointInEachLane) {
  Graph graph;
  const Program program = compile(
      graph, {.values = {graph.make(Op::subtract, graph.parameter(0), graph.parameter(1))}});
  std::vector<double> points;
  for (int k = 0; k < 11; ++k) points.insert(points.end(), {3.0 * k, 1.0 * k});
  std::vector<double> values(11);
  Evaluator(program).run_many(points, 2, values);
  for (int k = 0; k < 11; ++k) EXPECT_EQ(values[k], 2 * k);
}

}  // namespace
}  // namespace talweg
