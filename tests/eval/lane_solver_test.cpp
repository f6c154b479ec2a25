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
  const Program curve =
      compile(graph, {.columns = {{(Expr(graph, graph.parameter(0)) * x).node_in(graph)}}});
  const BlockTask task = {.program = &program,
                          .curve = &curve,
                          .lower = {-HUGE_VAL},
                          .upper = {HUGE_VAL},
                          .response = 1,
                          .errors = 1,
                          .rules = {.tolerance = 1e-8,
                                    .max_iterations = 20,
                                    .epsilon = std::numeric_limits<double>::epsilon(),
                                    .most_inflation = 1e8,
                                    .most_variance = HUGE_VAL,
                                    .scale_slot = 1,
                                    .linear = 1}};
  Random random(1);
  std::vector<double> xs(points);
  std::vector<float> ys(fits * points);
  for (double& value : xs) value = random.uniform(1, 2);
  for (float& value : ys)
    value = random.below(10) == 0 ? NAN : static_cast<float>(random.uniform(3, 5));

  std::vector<std::size_t> chosen;
  for (std::size_t fit = 0; fit < fits; fit += 1 + fit % 2) chosen.push_back(fit);
  const std::vector one = {1.0};
  std::size_t taken = 0;
  const auto check = [&](std::size_t first, std::size_t count, const FitMaps& maps) {
    for (std::size_t k = 0; k < count; ++k, ++taken) {
      double xx = 0, xy = 0, yy = 0, rows = 0;
      for (std::size_t row = 0; row < points; ++row) {
        const double y = ys[chosen[first + k] * points + row];
        if (std::isnan(y)) continue;
        xx += xs[row] * xs[row];
        xy += xs[row] * y;
        yy += y * y;
        ++rows;
      }
      EXPECT_NE(maps.notes[k], FitMaps::doubtful);
      EXPECT_EQ(maps.points[k], rows);
      EXPECT_NEAR(maps.numbers[MapPlaces::values * maps.stride + k], xy / xx, 1e-8);
      EXPECT_NEAR(maps.numbers[task.places().errors * maps.stride + k],
                  std::sqrt((yy - xy * xy / xx) / (rows - 1) / xx), 1e-12);
    }
  };
  make_lane_solver(task)->solve({chosen, points, {{xs}, {ys}}, {{one}, {one}}}, check);
  EXPECT_EQ(taken, chosen.size());
}

}  // namespace
}  // namespace talweg
