// Parsing, printing and analysing formulas.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>

#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "expr/parser.hpp"
#include "expr/print.hpp"
#include "support/random_graph.hpp"
#include "talweg/error.hpp"

namespace talweg {
namespace {

const std::vector<std::string> parameter_names = {"a", "b", "c"};

NodeId parse_abc(Graph& graph, std::string_view formula) {
  return parse_expression(graph, formula, parameter_names,
                          std::array{graph.parameter(0), graph.parameter(1), graph.parameter(2)});
}

// The value at a = 2, b = 3, c = 0, or the derivative by one of them.
double value(std::string_view formula, int by = -1) {
  Graph graph;
  NodeId root = parse_abc(graph, formula);
  if (by >= 0) root = derivatives(graph, root, 3)[by];
  return evaluate_values(graph, {&root, 1}, std::array{2.0, 3.0, 0.0})[0];
}

std::string refusal(const std::string& formula) {
  try {
    Graph graph;
    (void)parse_sides(graph, formula);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

TEST(Parser, FollowsThePrecedenceUsedOnPaper) {
  EXPECT_EQ(value("-a^2"), -4);
  EXPECT_EQ(value("a^b**a"), 512);
  EXPECT_EQ(value("a^-1*b"), 1.5);
  EXPECT_EQ(value("12/a/b - a - b"), -3);
  EXPECT_EQ(value("1 < b < a"), 0);
  EXPECT_EQ(value("not a > b and c == 0 or c"), 1);
  EXPECT_EQ(value("−a² × max(c, b, a)"), -12);
}

TEST(Parser, PointsAtTheFaultAndSuggestsTheNearName) {
  EXPECT_EQ(refusal("a*epx(x)"),
            "at character 3 of the formula: there is no function 'epx'; did you mean 'exp'?\n  "
            "a*epx(x)\n    ^");
  EXPECT_NE(refusal("a*t⁻¹").find("x^-1"), std::string::npos);
  EXPECT_NE(refusal("2x").find("write '*'"), std::string::npos);
  EXPECT_NE(refusal("a*(x + 1").find("never closed"), std::string::npos);
  EXPECT_NE(refusal("gaussian(x, 1)").find("x, height, center, fwhm"), std::string::npos);
}

TEST(Parser, RefusesDeepNestingButTakesALongSum) {
  for (const char* opening : {"(", "-", "a^", "not ", "exp("}) {
    std::string formula;
    for (int k = 0; k < 100'000; ++k) formula += opening;
    EXPECT_NE(refusal(formula + "a").find("nested too deeply"), std::string::npos);
  }
  std::string sum = "a";
  for (int k = 1; k < 20'000; ++k) sum += "+a";
  EXPECT_EQ(value(sum, 0), 20'000);
}

TEST(Derivatives, AreRightWhereTheChainRuleGivesNaN) {
  EXPECT_EQ(value("c^b", 1), 0);
  EXPECT_EQ(value("where(a > 0, a*b, sqrt(-a))", 0), 3);
  EXPECT_EQ(value("sqrt(c^2)", 2), 0);
  EXPECT_EQ(value("sqrt(c^2 + (a - 2)^2)", 2), 0);
  EXPECT_EQ(value("1.6e-19*a", 0), 1.6e-19);
}

TEST(Analysis, FindsParametersThatAreLinearTogether) {
  const auto linear = [](std::string_view formula) {
    Graph graph;
    return linear_parameters(graph, parse_abc(graph, formula), 3);
  };
  EXPECT_EQ(linear("a*exp(-b) + c"), (std::vector<char>{1, 0, 1}));
  EXPECT_EQ(linear("a*b + c/2"), (std::vector<char>{1, 0, 1}));
  EXPECT_EQ(linear("where(c < 1, a, b)"), (std::vector<char>{1, 1, 0}));
}

TEST(Printer, WritesWhatTheParserReadsBackAsTheSameValue) {
  setenv("RC_PARAMS", "seed=1", 0);
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    Random random(seed);
    Graph graph;
    const Expr leaves[] = {{graph, graph.parameter(0)}, {graph, graph.parameter(1)}};
    const NodeId root = testing::random_expression(random, leaves, 4).node_in(graph);
    const double expected = evaluate_values(graph, {&root, 1}, std::array{2.0, 3.0})[0];
    const double found = value(to_formula(graph, root, {.parameters = parameter_names}));
    RC_ASSERT(std::abs(found - expected) <= 1e-10 * (1 + std::abs(expected)));
  }));
}

}  // namespace
}  // namespace talweg
