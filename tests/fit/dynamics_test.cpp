// Differential equations and several responses, through the C++ interface.
#include "talweg/dynamics.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "eval/evaluator.hpp"
#include "expr/derivative.hpp"
#include "ode/solution.hpp"
#include "talweg/error.hpp"
#include "talweg/fit.hpp"
#include "talweg/report.hpp"
#include "talweg/simulate.hpp"

namespace talweg {
namespace {

TEST(Dynamics, ALambdaGivesTheSlopesAndTheResultIsSaved) {
  const auto slopes = [](auto /*t*/, auto y, auto p) {
    return std::vector{-p[0] * y[0], p[0] * y[0] - p[1] * y[1]};
  };
  const Model model = differential_model(slopes, {"A", "B"}, {"k1", "k2"}, "B(0) = 0");
  const Table data = simulate("A ~ 5*exp(-2*t); B ~ 5*2/(2 - 0.5)*(exp(-0.5*t) - exp(-2*t))",
                              {.range = {0, 5}, .points = 15});
  const FitResult result = fit_from_json(to_json(fit(model, data)));
  ASSERT_TRUE(result.converged());
  EXPECT_NEAR(result["k1"].value, 2, 1e-8);
  EXPECT_NEAR(result["k2"].value, 0.5, 1e-8);
  const std::vector<double> both = result.predict(std::array{0.0});
  EXPECT_NEAR(both.at(0), 5, 1e-8);
  EXPECT_EQ(both.at(1), 0);
  EXPECT_THROW((void)differential_model(slopes, {"A", "B"}, {"k1", "t"}), InputError);
  EXPECT_THROW((void)differential_model(slopes, {"A", "B", "C"}, {"k1", "k2"}), InputError);
}

// y' = -k·y² from y(s) = a, by k, a, s and the time in every order up to the third.
TEST(Dynamics, DerivativesOfHigherOrderAreThoseOfTheClosedForm) {
  Graph graph;
  const auto leaf = [&](NodeId id) { return Expr(graph, id); };
  const std::array leaves = {graph.parameter(0), graph.parameter(1), graph.parameter(2),
                             graph.column(0)};
  const auto [k, a, s, t] = leaves;
  const NodeId y = graph.column(1);
  const ode::Equations equations = {t,   {y}, {(-leaf(k) * square(leaf(y))).node_in(graph)},
                                    {a}, s,   graph.constant(ode::fine_tolerance)};
  std::array roots = {ode::solution(graph, equations, t, 3)[0],
                      (1 / (1 / leaf(a) + leaf(k) * (leaf(t) - leaf(s)))).node_in(graph)};
  const std::array times = {3.0, 0.2, 0.5, 3.0, 1.0};
  const std::array columns = {times.data()};
  for (const std::array<int, 3> order : {std::array{0, 1, 2}, {2, 3, 0}, {1, 1, 3}, {3, 3, 2}}) {
    std::vector<NodeId> rates(roots.begin(), roots.end());
    for (const int by : order) {
      rates = Differentiator(graph, rates).by(leaves[by]);
      const auto values = [&](NodeId root) {
        return evaluate_rows(graph, root, std::array{0.7, 1.5, 0.5}, columns, times.size());
      };
      const std::vector<double> found = values(rates[0]);
      const std::vector<double> wanted = values(rates[1]);
      for (std::size_t row = 0; row < times.size(); ++row)
        EXPECT_NEAR(found[row], wanted[row], 1e-8 * (1 + std::abs(wanted[row])));
    }
  }
}

}  // namespace
}  // namespace talweg
