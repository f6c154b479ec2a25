#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "core/random.hpp"
#include "eval/block_solver.hpp"

namespace talweg {
namespace {

TEST(LaneSolver, FitsLinesThroughTheOriginAsTheNormalEquationDoes) {
  constexpr std::size_t fits = 19;
  constexpr std::size_t points = 37;
  Graph graph;
  const Expr x(graph, graph.column(0));
  const Expr residual = Expr(graph, graph.parameter(0)) * x - Expr(graph, graph.column(1));
  const Program program = compile(graph, {.folded = {x.node_in(graph), residual.node_in(graph)}});
  const BlockTask task = {.program = &program,
                          .lower = {-HUGE_VAL},
                          .upper = {HUGE_VAL},
                          .linearity = {Linearity::plain},
                          .response = 1,
                          .errors = 1,
                          .rules = {.tolerance = 1e-8,
                                    .max_iterations = 20,
                                    .epsilon = std::numeric_limits<double>::epsilon(),
                                    .most_inflation = 1e8,
                                    .most_variance = HUGE_VAL}};
  Random random(1);
  std::vector<double> xs(points);
  std::vector<float> ys(fits * points);
  for (double& value : xs) value = random.uniform(1, 2);
  for (float& value : ys)
    value = random.below(10) == 0 ? NAN : static_cast<float>(random.uniform(3, 5));

  const std::unique_ptr<BlockSolver> solver = make_lane_solver(task);
  const std::span<const double> records = solver->solve({fits, points, {xs, ys}, {{1.0}}});
  for (std::size_t fit = 0; fit < fits; ++fit) {
    double xx = 0;
    double xy = 0;
    for (std::size_t row = 0; row < points; ++row) {
      if (std::isnan(ys[fit * points + row])) continue;
      xx += xs[row] * xs[row];
      xy += xs[row] * ys[fit * points + row];
    }
    const double* record = &records[fit * task.record_width()];
    EXPECT_EQ(record[FitRecord::phase], FitPhase::verified);
    EXPECT_NEAR(record[FitRecord::point], xy / xx, 1e-8);
    EXPECT_NEAR(record[FitRecord::point + 1], 1 / xx, 1e-14);
  }
}

}  // namespace
}  // namespace talweg
