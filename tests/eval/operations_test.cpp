// Each operation, on each instruction set, against libm and Boost.
#include "expr/operations.hpp"

#include <gtest/gtest.h>

#include <boost/math/special_functions/polygamma.hpp>
#include <cfloat>

#include "core/random.hpp"
#include "eval/evaluator.hpp"

namespace talweg {
namespace {

std::vector<double> awkward_numbers() {
  std::vector<double> numbers = {0,
                                 1,
                                 0.5,
                                 2,
                                 3,
                                 1e-5,
                                 1e-20,
                                 1e-300,
                                 DBL_MIN,
                                 1e-310,
                                 5e-324,
                                 7.9,
                                 8.1,
                                 26,
                                 27.2,
                                 40,
                                 700,
                                 709.7,
                                 709.9,
                                 710.4,
                                 720,
                                 745,
                                 745.2,
                                 1e3,
                                 1e9,
                                 1e15,
                                 1e155,
                                 1e300,
                                 DBL_MAX,
                                 INFINITY,
                                 NAN,
                                 1 - DBL_EPSILON,
                                 1 + DBL_EPSILON};
  Random random(1);
  for (int k = 0; k < 30; ++k) numbers.push_back(std::exp(random.uniform(-8, 6)));
  for (const double number : std::vector(numbers)) numbers.push_back(-number);
  return numbers;
}

bool agree(double found, double expected, double units) {
  if (std::isnan(expected)) return std::isnan(found);
  return found == expected ||
         std::abs(found - expected) <= units * (DBL_EPSILON * std::abs(expected) + 5e-324);
}

class OnEachTarget : public ::testing::TestWithParam<SimdTarget> {
 protected:
  void SetUp() override {
    if (GetParam() > best_simd_target()) GTEST_SKIP() << "this processor lacks the instructions";
    use_simd_target(GetParam());
  }
  void TearDown() override { use_simd_target(best_simd_target()); }

  static std::vector<double> run(Op op, const std::vector<double>& a,
                                 const std::vector<double>& b) {
    Graph graph;
    const int arity = describe(op).arity;
    const NodeId root = graph.make(op, graph.column(0), arity > 1 ? graph.column(1) : Graph::zero,
                                   arity > 2 ? Graph::one : Graph::zero);
    return evaluate_rows(graph, root, {}, std::array{a.data(), b.data()}, a.size());
  }
};

TEST_P(OnEachTarget, EveryOperationAgreesWithLibm) {
  std::vector<double> a;
  std::vector<double> b;
  for (const double first : awkward_numbers()) {
    for (const double second : awkward_numbers()) {
      a.push_back(first);
      b.push_back(second);
    }
  }
  for (std::size_t code = 0; code < elementwise_count; ++code) {
    const auto op = static_cast<Op>(code);
    if (op == Op::erfcx || op == Op::polygamma) continue;  // libm has neither; see below.
    if (describe(op).name.starts_with("wofz")) continue;   // Nor these; see curves_test.cpp.
    const std::vector<double> found = run(op, a, b);
    for (std::size_t row = 0; row < a.size(); ++row) {
      const double expected = value_of(op, a[row], b[row], 1.0);
      if (agree(found[row], expected, 4)) continue;
      ADD_FAILURE() << describe(op).name << "(" << a[row] << ", " << b[row] << ") = " << found[row]
                    << ", not " << expected;
      break;
    }
  }
}

TEST_P(OnEachTarget, ExpIsWithinOneUnitOverItsWholeRange) {
  Random random(2);
  std::vector<double> x(50'000);
  for (double& value : x) value = random.uniform(-745, 709.7) * (random.below(2) == 0 ? 1 : 0.01);
  const std::vector<double> found = run(Op::exp, x, x);
  for (std::size_t row = 0; row < x.size(); ++row)
    ASSERT_TRUE(agree(found[row], std::exp(x[row]), 1)) << x[row];
}

TEST_P(OnEachTarget, InlineFunctionsAreWithinTwoUnits) {
  Random random(3);
  std::vector<double> x(20'000);
  for (double& value : x) value = random.uniform(-1, 1) * std::exp(random.uniform(-4, 6));
  for (int k = 1; k < 1000; ++k) x.insert(x.end(), {k * k * M_PI_2, 1 + 1.0 / (k * k)});
  for (const Op op : {Op::expm1, Op::tanh, Op::log, Op::log1p, Op::atan, Op::sin, Op::cos}) {
    const std::vector<double> found = run(op, x, x);
    for (std::size_t row = 0; row < x.size(); ++row) {
      const auto exact = static_cast<double>(value_of<long double>(op, x[row], 0, 0));
      ASSERT_TRUE(agree(found[row], exact, 2)) << describe(op).name << " " << x[row];
    }
  }
}

TEST_P(OnEachTarget, ErfcxAgreesWithItsDefinitionInExtendedPrecision) {
  const std::vector<double> x = {-30, -20, -1, 0, 0.3, 4, 7.99, 8.01, 26, 30, 100};
  const std::vector<double> found = run(Op::erfcx, x, x);
  for (std::size_t row = 0; row < x.size(); ++row) {
    const long double z = x[row];
    EXPECT_TRUE(agree(found[row], static_cast<double>(std::exp(z * z) * std::erfc(z)), 100))
        << x[row];
  }
  EXPECT_EQ(run(Op::erfcx, {INFINITY}, {0})[0], 0);
}

TEST_P(OnEachTarget, PolygammaAgreesWithBoost) {
  for (const int order : {0, 1, 2}) {
    for (const double x : {-3.3, 1e-3, 0.5, 3.0, 24.5, 1e6}) {
      EXPECT_TRUE(
          agree(run(Op::polygamma, {1.0 * order}, {x})[0], boost::math::polygamma(order, x), 200))
          << order << " " << x;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Simd, OnEachTarget,
                         ::testing::Values(SimdTarget::portable, SimdTarget::avx2,
                                           SimdTarget::avx512));

}  // namespace
}  // namespace talweg
