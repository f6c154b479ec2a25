// Reverse-mode gradients, against forward mode and closed forms.
#include "expr/adjoint.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"
#include "eval/evaluator.hpp"
#include "expr/derivative.hpp"
#include "expr/parser.hpp"

namespace talweg {
namespace {

struct BothModes {
  std::vector<double> reverse = {0, 0, 0};
  std::vector<double> forward;
};

// The variables are a, b and c, and t is a column.
BothModes gradients_of(const std::string& formula, const std::vector<double>& point) {
  static const std::vector<double> column = {-2, -0.5, 0.25, 1, 3};
  const std::array columns = {column.data()};
  Graph graph;
  const std::array<std::string, 4> names = {"a", "b", "c", "t"};
  const std::array leaves = {graph.parameter(0), graph.parameter(1), graph.parameter(2),
                             graph.column(0)};
  const NodeId root = parse_expression(graph, formula, names, leaves);
  BothModes found;
  for (const auto [leaf, derivative] : adjoints(graph, root, 3)) {
    found.reverse[graph[leaf].index] =
        evaluate_values(graph, {&derivative, 1}, point, columns, 5)[0];
  }
  found.forward = evaluate_values(graph, derivatives(graph, root, 3), point, columns, 5);
  return found;
}

std::string random_formula(Random& random, int depth, bool rows) {
  if (depth == 0) return std::string(1, "abct"[random.below(rows ? 4 : 3)]);
  const auto part = [&] { return "(" + random_formula(random, depth - 1, rows) + ")"; };
  const std::string a = part();
  const std::string b = part();
  const std::array<std::string, 9> forms = {
      a + "+" + b,
      a + "*" + b,
      a + "/(2+" + b + "^2)",
      "sin" + a + "-" + b,
      "max(" + a + "," + b + "+0.1)",
      "where(" + a + ">0.3," + b + "," + part() + ")",
      "atan2(" + a + ",3+" + b + "^2)",
      "mean(t*(" + random_formula(random, depth - 1, true) + "))",
      "sum(cumsum(t*(" + random_formula(random, depth - 1, true) + "))^2)/100"};
  return forms[random.below(forms.size())];
}

TEST(Adjoint, AgreesWithForwardModeOnRandomFormulas) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const std::string formula = random_formula(random, 3, false);
    const auto [reverse, forward] =
        gradients_of(formula, {random.normal(), random.normal(), random.normal()});
    for (std::size_t i = 0; i < 3; ++i) {
      ASSERT_NEAR(reverse[i], forward[i], 1e-9 * (1 + std::abs(forward[i]))) << formula;
    }
  }
}

TEST(Adjoint, ANanInTheUnusedArmStaysThere) {
  EXPECT_EQ(gradients_of("where(a > 0, sqrt(a)*b, a*b)", {-4, 3, 0}).reverse,
            (std::vector<double>{3, -4, 0}));
  EXPECT_EQ(
      gradients_of("where(a > 0, sqrt(a), c) + where(a > 1, sqrt(a)*b, 0)", {-4, 3, 0}).reverse,
      (std::vector<double>{0, 0, 1}));
}

TEST(Adjoint, RowsThatAreNotChosenAddNothingToASum) {
  // Only t = 0.25, 1 and 3 count.
  EXPECT_NEAR(gradients_of("sum(where(t > 0, sqrt(a*t), 0))", {1, 0, 0}).reverse[0],
              (1.5 + std::sqrt(3)) / 2, 1e-15);
  EXPECT_EQ(gradients_of("sum(where(t > 9, t*sqrt(a), b))", {-1, 0, 0}).reverse,
            (std::vector<double>{0, 5, 0}));
}

TEST(Adjoint, PassesThroughAConvolution) {
  // The rows of convolve(t, t) are 4, 2, -0.75, -4.25 and -12.9375.
  EXPECT_DOUBLE_EQ(gradients_of("sum(convolve(a*t, t))", {2, 0, 0}).reverse[0], -11.9375);
}

}  // namespace
}  // namespace talweg
