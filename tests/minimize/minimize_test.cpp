// minimize in C++: lambdas, callbacks, many variables, and what a result holds.
#include "talweg/minimize.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "talweg/derivatives.hpp"
#include "talweg/error.hpp"
#include "talweg/root.hpp"

namespace talweg {
namespace {

using Numbers = std::vector<double>;
using Given = std::span<const double>;

double banana(Given x) { return std::pow(1 - x[0], 2) + 100 * std::pow(x[1] - x[0] * x[0], 2); }

double banana_with_gradient(Given x, std::span<double> gradient) {
  gradient[0] = -2 * (1 - x[0]) - 400 * x[0] * (x[1] - x[0] * x[0]);
  gradient[1] = 200 * (x[1] - x[0] * x[0]);
  return banana(x);
}

const auto many_bananas = [](auto p) {
  const auto x = p.slice(0, p.size() / 2, 2);
  const auto y = p.slice(1, p.size() / 2, 2);
  return sum(100 * square(y - x * x) + square(1 - x));
};

Numbers wave(std::size_t size) {
  Numbers values(size);
  for (std::size_t i = 0; i < size; ++i) values[i] = 2 * std::sin(static_cast<double>(i));
  return values;
}

void expect_minimum(const MinimizeResult& result, const Numbers& expected, double within) {
  ASSERT_TRUE(result.converged()) << result.message;
  ASSERT_EQ(result.x.size(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i)
    ASSERT_NEAR(result.x[i], expected[i], within) << i;
}

// One residual is linear, so a Gauss-Newton step and its correction solve the banana exactly.
TEST(Minimize, TheDefaultCrossesACurvedValleyWhereTextbookStepsFollowIt) {
  const Function objective("(1 - x)^2 + 100*(y - x^2)^2");
  const MinimizeResult found = minimize(objective, {.start = {-1.2, 1}});
  expect_minimum(found, {1, 1}, 1e-12);
  EXPECT_LE(found.iterations, 3U);
  EXPECT_GT(minimize(objective, {.start = {-1.2, 1}, .method = Method::lm}).iterations, 10U);
}

TEST(Minimize, EveryFormOfObjectiveWithEveryLocalMethodFindsTheBanana) {
  for (const Function& objective : {Function("(1 - x)^2 + 100*(y - x^2)^2"), Function(many_bananas),
                                    Function(banana), Function(banana_with_gradient)}) {
    for (const char* name : {"auto", "newton", "bfgs", "lbfgs", "cg", "nelder-mead", "gd",
                             "momentum", "nesterov", "adam"}) {
      SCOPED_TRACE(name);
      expect_minimum(minimize(objective, {.start = {-1.2, 1}, .method = method_named(name)}),
                     {1, 1}, 2e-6);
    }
  }
}

TEST(Minimize, NoMethodEvaluatesOutsideTheBounds) {
  const auto guarded = [](Given x) {
    EXPECT_TRUE(x[0] >= -2 && x[0] <= 0.5 && x[1] >= 0 && x[1] <= 3) << x[0] << " " << x[1];
    return banana(x);
  };
  for (const char* name :
       {"auto", "newton", "bfgs", "cg", "nelder-mead", "gd", "nesterov", "adam", "de", "grid"}) {
    SCOPED_TRACE(name);
    const MinimizeResult result = minimize(guarded, {.start = {-1.2, 1},
                                                     .box = {{-2, 0.5}, {0, 3}},
                                                     .method = method_named(name),
                                                     .grid = {20}});
    expect_minimum(result, {0.5, 0.25}, 1e-6);
    EXPECT_TRUE(result.warns("at_bound"));
  }
}

TEST(Minimize, TheTraceHoldsWhatTheCallbackSawUntilItSaidStop) {
  Numbers seen;
  const auto watch = [&](const Iterate& iterate) {
    seen.push_back(iterate.objective);
    return iterate.iteration < 3;
  };
  const MinimizeResult result =
      minimize(banana, {.start = {-1.2, 1}, .trace = true, .callback = watch});
  EXPECT_EQ(result.status, Status::interrupted);
  EXPECT_EQ(result.iterations, 3U);
  EXPECT_EQ(result.trace.objective, seen);
  EXPECT_EQ(result.objective, banana(result.trace[3]));
}

TEST(Minimize, AKinkInOpaqueCodeIsNotTakenForAMinimum) {
  const auto ridge = [](Given x) { return 10 * std::abs(x[1] - x[0] * x[0]) + std::abs(1 - x[0]); };
  expect_minimum(minimize(ridge, {.start = {-1.2, 1}}), {1, 1}, 1e-6);
  const MinimizeResult by_bfgs = minimize(ridge, {.start = {-1.2, 1}, .method = Method::bfgs});
  EXPECT_TRUE(!by_bfgs.converged() || by_bfgs.objective < 1e-6) << by_bfgs.objective;
}

TEST(Minimize, ConstraintsAsCallbacksGiveTheirMultipliers) {
  const VectorCallbacks disc = {
      .values = [](Given x, auto out) { out[0] = x[0] * x[0] + x[1] * x[1]; }};
  const MinimizeResult result =
      maximize([](Given x) { return x[0] + x[1]; },
               {.start = {0, 0}, .subject_to = {{disc, {{-infinity, 2}}}}});
  expect_minimum(result, {1, 1}, 1e-8);
  // The best value is sqrt(2 * limit).
  EXPECT_NEAR(result.constraints[0].multiplier, 0.5, 1e-8);
}

TEST(Minimize, TheInverseHessianIsKeptOnRequest) {
  const MinimizeResult result = minimize("x^2 + x*y + y^2 - x", {.hessian = true});
  EXPECT_EQ(result.hessian, (Numbers{2, 1, 1, 2}));
  EXPECT_NEAR(result.inverse_hessian[0], 2.0 / 3, 1e-14);
  EXPECT_NEAR(result.inverse_hessian[1], -1.0 / 3, 1e-14);
}

TEST(Minimize, ALambdaGivenAgainIsSolvedWithWhatItNowCaptures) {
  for (const double centre : {1.0, 2.0, 1.0}) {
    const Numbers targets = {centre, -centre};
    const auto wells = [&](auto p) { return square(p[0] * p[0] - centre * centre); };
    for (const double side : {1.0, -1.0})
      expect_minimum(minimize(wells, {.start = {3 * side}}), {centre * side}, 1e-9);
    const auto bowl = [&](auto p) { return sum(square(p - p.column(targets))); };
    expect_minimum(minimize(bowl, {.start = {0, 0}}), targets, 1e-12);
  }
}

TEST(Derivatives, OfABandOfSlicesFillOnlyTheBand) {
  constexpr std::size_t size = 50;
  const auto band = [](auto p) {
    return sum(p.slice(0, size - 3) * square(p.slice(3, size - 3))) + p[1] * p[0];
  };
  const Numbers at = wave(size);
  Numbers expected(size * size);
  expected[1] = expected[size] = 1;
  for (std::size_t i = 3; i < size; ++i) {
    expected[i * size + i] = 2 * at[i - 3];
    expected[i * size + i - 3] = expected[(i - 3) * size + i] = 2 * at[i];
  }
  EXPECT_EQ(hessian(band, at), expected);
}

TEST(Minimize, AValleyWhoseValuesRoundToTheLeastPossibleIsAMinimum) {
  const MinimizeResult result = minimize("log(1 + (u^3 - v)^2)", {.start = {2.1, -0.3}});
  EXPECT_TRUE(result.converged()) << result.message;
  EXPECT_NEAR(std::pow(result.x[0], 3), result.x[1], 1e-7);
}

TEST(Minimize, BadInputIsRefused) {
  EXPECT_THROW((void)minimize(banana), InputError);
  EXPECT_THROW((void)minimize([](auto p) { return p[2]; }, {.start = {1, 2}}), InputError);
  EXPECT_THROW((void)minimize([](auto p) { return sum(p.slice(1, 2)); }, {.start = {1, 2}}),
               InputError);
  EXPECT_THROW((void)minimize([](auto p) { return p * p; }, {.start = {1, 2}}), InputError);
  EXPECT_THROW((void)minimize(many_bananas, {.start = Numbers(6000), .method = Method::bfgs}),
               InputError);
}

TEST(ManyVariables, GoToLbfgsOrToProductsWithTheHessian) {
  const MinimizeResult result = minimize(many_bananas, {.start = Numbers(20'000, -1.2)});
  EXPECT_EQ(result.method, "lbfgs");
  expect_minimum(result, Numbers(20'000, 1), 1e-7);
  expect_minimum(minimize(many_bananas, {.start = Numbers(1000, -1.2), .method = Method::newton}),
                 Numbers(1000, 1), 1e-9);
}

TEST(ManyVariables, NeedNoScaling) {
  Numbers units(500);
  for (std::size_t i = 0; i < units.size(); ++i) units[i] = std::pow(10.0, i * 7 % 19 - 9.0);
  const MinimizeResult result =
      minimize([&](auto p) { return sum(cosh(p / p.column(units) - 1)); }, {.start = Numbers(500)});
  ASSERT_TRUE(result.converged());
  for (std::size_t i = 0; i < units.size(); ++i) ASSERT_NEAR(result.x[i] / units[i], 1, 1e-6);
}

TEST(ManyVariables, AreNotStoppedByASaddleAPlateauOrASlowMode) {
  Numbers start(2000, 0.5);
  start[77] = 0;
  EXPECT_LT(minimize([](auto p) { return sum(square(p * p - 1)); }, {.start = start}).objective,
            1e-12);
  EXPECT_EQ(minimize([](auto p) { return 1 + sum(exp(-p)); }, {.start = start}).status,
            Status::flat);
  EXPECT_EQ(minimize([](auto p) { return sum(p * p * p); }, {.start = start}).status,
            Status::unbounded);

  // A chain of springs, held at 0 and 1, lies on a straight line.
  const auto chain = [](auto p) {
    return sum(square(p.slice(1, 998) - p.slice(0, 998))) + square(p[0]) + square(p[998] - 1);
  };
  Numbers line(999);
  for (std::size_t i = 0; i < line.size(); ++i) line[i] = (i + 1.0) / 1000;
  expect_minimum(minimize(chain, {.start = Numbers(999)}), line, 1e-6);
}

TEST(ManyVariables, OnTailsToBothSidesAreNoMinimum) {
  Numbers start(200, 30);
  for (std::size_t i = 0; i < start.size(); i += 3) start[i] = -30;
  EXPECT_EQ(minimize([](auto p) { return sum(exp(-p * p)); }, {.start = start}).status,
            Status::flat);
}

TEST(ManyVariables, ReachAnswersOnKinks) {
  const Numbers targets = wave(1000);
  Numbers shrunk;
  for (const double target : targets) shrunk.push_back(target - std::clamp(target, -0.5, 0.5));
  const auto lasso = [&](auto p) { return sum(square(p - p.column(targets)) + abs(p)); };
  expect_minimum(minimize(lasso, {.start = Numbers(1000)}), shrunk, 1e-7);
}

TEST(ManyVariables, KeepToConstraints) {
  for (const std::size_t size : {50, 1000}) {
    Numbers pull = wave(size);
    const MinimizeResult result =
        maximize([&](auto p) { return sum(p * p.column(pull)); },
                 {.start = Numbers(size, 0.1),
                  .subject_to = {{[](auto p) { return sum(p * p); }, {-infinity, 1}}}});
    const double length =
        std::sqrt(std::inner_product(pull.begin(), pull.end(), pull.begin(), 0.0));
    for (double& part : pull) part /= length;
    expect_minimum(result, pull, 1e-7);
  }
}

TEST(Derivatives, OfSlicesMatchThoseOfTheSameFormula) {
  const auto running = [](auto p) {
    return sum(square(cumsum(p)) * p.slice(p.size() - 1, p.size(), -1));
  };
  const Numbers at = wave(40);
  std::string formula = "0";
  std::string partial = "0";
  std::vector<NamedValue> named;
  named.reserve(at.size());
  for (std::size_t i = 0; i < at.size(); ++i) named.push_back({"p" + std::to_string(i), at[i]});
  for (const NamedValue& variable : named) formula += "+0*" + variable.name;
  for (std::size_t i = 0; i < at.size(); ++i) {
    partial += "+" + named[i].name;
    formula += "+(" + partial + ")^2*" + named[at.size() - 1 - i].name;
  }
  const Derivatives expected = differentiate(formula, {.start = named, .hessian = true});
  const Numbers first = gradient(running, at);
  const Numbers second = hessian(running, at);
  const auto index = [&](std::size_t k) { return std::stoul(expected.names[k].substr(1)); };
  for (std::size_t i = 0; i < at.size(); ++i) {
    EXPECT_NEAR(first[index(i)], expected.gradient[i], 1e-11);
    for (std::size_t j = 0; j < at.size(); ++j) {
      ASSERT_NEAR(second[index(i) * 40 + index(j)], expected.hessian[i * 40 + j], 1e-11);
    }
  }
}

TEST(CheckGradient, PassesARightGradientAndNamesAWrongEntry) {
  for (const Numbers& at : {Numbers{-1.2, 1}, Numbers{1, 1}, Numbers{0, 0}, Numbers{1e4, 1e-9}}) {
    EXPECT_TRUE(check_gradient(banana_with_gradient, at).passed()) << at[0];
  }
  const auto slightly_wrong = [](Given x, std::span<double> gradient) {
    const double value = banana_with_gradient(x, gradient);
    gradient[1] *= 1.0001;
    return value;
  };
  EXPECT_EQ(check_gradient(slightly_wrong, {-1.2, 1}).wrong, std::vector<std::size_t>{1});
}

TEST(Root, TakesFormulasLambdasAndCallbacks) {
  EXPECT_DOUBLE_EQ(root("x^2 - 2", {.start = {1}}).x[0], std::sqrt(2));
  EXPECT_DOUBLE_EQ(root([](auto x) { return x * x - 2; }, {.start = {1}}).x[0], std::sqrt(2));
  EXPECT_DOUBLE_EQ(root([](double x) { return std::exp(x) - 2; }, {.box = {{0, 1}}}).x[0],
                   std::log(2));
  const RootResult by_lambda =
      root([](auto p) { return std::array{p[0] * p[1] - 6, p[0] - p[1] - 1}; }, {.start = {4, 1}});
  const RootResult by_formulas = root({"a*b == 6", "a = b + 1"}, {.start = {4, 1}});
  for (const RootResult& result : {by_lambda, by_formulas}) {
    EXPECT_TRUE(result.converged());
    EXPECT_DOUBLE_EQ(result.x[0], 3);
    EXPECT_DOUBLE_EQ(result.x[1], 2);
  }
}

}  // namespace
}  // namespace talweg
