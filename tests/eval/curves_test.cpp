// The curve functions and the operations across rows, against integrals and plain loops.
#include "talweg/curves.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <complex>
#include <numbers>

#include "core/random.hpp"
#include "eval/crossing.hpp"
#include "eval/evaluator.hpp"
#include "expr/derivative.hpp"
#include "expr/parser.hpp"

namespace talweg {
namespace {

using Doubles = std::vector<double>;

// A formula in x and the parameter p, or its derivative by p.
Doubles curve_at(std::string_view formula, const Doubles& x, double p = 0, bool slope = false) {
  Graph graph;
  const std::vector<std::string> names = {"x", "p"};
  NodeId root =
      parse_expression(graph, formula, names, std::array{graph.column(0), graph.parameter(0)});
  if (slope) root = derivatives(graph, root, 1)[0];
  return evaluate_rows(graph, root, {&p, 1}, std::array{x.data()}, x.size());
}

Doubles even_grid(double first, double last, std::size_t count) {
  Doubles x(count);
  for (std::size_t i = 0; i < count; ++i) x[i] = first + (last - first) * i / (count - 1);
  return x;
}

// The defining integral, on a grid much finer than y.
std::complex<long double> faddeeva_by_quadrature(double x, double y) {
  const long double step = std::min(y / 8, 0.25);
  std::complex<long double> total = 0;
  for (int k = -static_cast<int>(8 / step); k * step < 8; ++k)
    total += std::exp(-k * step * k * step) / std::complex<long double>(x - k * step, y);
  return total * std::complex<long double>(0, step / std::numbers::pi_v<long double>);
}

template <class Check>
void on_each_target(const Check& check) {
  for (const SimdTarget target : {SimdTarget::portable, SimdTarget::avx2, SimdTarget::avx512}) {
    if (target > best_simd_target()) continue;
    use_simd_target(target);
    check();
  }
}

TEST(Curves, FaddeevaAgreesWithItsIntegral) {
  const Doubles x = {0, 0.25, -0.7, 1.5, 3.1, 5.9, -7.7, 7.99, 8.01, 12, 31, 33, -400, 1e6};
  for (const double y : {0.05, 0.9, 4.0, 6.28, 6.3, 7.9, 30.0, 1e5}) {
    std::vector<std::complex<long double>> expected;
    for (const double at : x) expected.push_back(faddeeva_by_quadrature(at, y));
    on_each_target([&] {
      const Doubles real = curve_at("wofz_real(x, p)", x, y);
      const Doubles imag = curve_at("wofz_imag(x, p)", x, y);
      for (std::size_t i = 0; i < x.size(); ++i) {
        EXPECT_NEAR(real[i] / expected[i].real(), 1, 1e-13) << x[i] << " " << y;
        EXPECT_NEAR(imag[i], expected[i].imag(), 1e-14 * std::abs(expected[i])) << x[i] << " " << y;
      }
    });
  }
}

TEST(Curves, FaddeevaHasItsLimitsAndItsReflection) {
  const Doubles x = {0, 1, 5, 9, 20};
  const Doubles on_axis = curve_at("wofz_real(x, p)*exp(x^2)", x, 0);
  for (const double ratio : on_axis) EXPECT_NEAR(ratio, 1, 1e-13);
  EXPECT_NEAR(curve_at("wofz_real(x, p)", {0}, -1.5)[0], std::exp(2.25) * std::erfc(-1.5), 1e-13);
  EXPECT_EQ(curve_at("wofz_real(x, p)", {INFINITY}, 1)[0], 0);
  EXPECT_TRUE(std::isnan(curve_at("wofz_real(x, p)", {NAN}, 1)[0]));
}

TEST(Curves, DerivativesAgreeWithDifferences) {
  const Doubles x = even_grid(0.01, 30, 41);
  for (const char* formula :
       {"voigt(x, 2, p, 1, 0.5)", "voigt(x, 2, 3, p, 0.5)", "voigt(x, 2, 3, 1, p)",
        "wofz_imag(x/9*p, -p)", "wofz_slope_real(x*p, p)", "wofz_slope_imag(x*p, p)",
        "wofz_real(x/9*p, -p)", "emg(x, 2, 9, 3, p)", "emg(x, 2, 9, p, -2)", "bspline(x, 5, 3*p)",
        "hill(x, 2, 5, p)", "logistic(100*x, 2, 1500, p)",
        "shirley(x, gaussian(x, 1, 9, 4*p), 2)"}) {
    const Doubles slope = curve_at(formula, x, 0.8, true);
    const Doubles above = curve_at(formula, x, 0.8 + 1e-6);
    const Doubles below = curve_at(formula, x, 0.8 - 1e-6);
    for (std::size_t i = 0; i < x.size(); ++i)
      EXPECT_NEAR(slope[i], (above[i] - below[i]) / 2e-6, 1e-6) << formula << " at " << x[i];
  }
}

TEST(Curves, ShapesReachTheirLimits) {
  const Doubles x = even_grid(-20, 20, 81);
  for (const char* difference :
       {"voigt(x, 2, 1, 3, p) - gaussian(x, 2, 1, 3)",
        "voigt(x, 2, 1, p, 3) - lorentzian(x, 2, 1, 3)",
        "emg(x, 2, 1, 3, p) - gaussian(x, 2, 1, 3)", "emg(x, 2, 0, 3, 4) - emg(-x, 2, 0, 3, -4)",
        "voigt_profile(x, p, 2) - 2/pi/(x^2 + 4)", "hill(abs(x), 3, 2, 2) - 3*x^2/(4 + x^2)",
        "bspline(0.3, -1, 1) + bspline(0.3, 0, 1) + bspline(0.3, 1, 1) + bspline(0.3, 2, 1) - 1"}) {
    for (const double value : curve_at(difference, x)) EXPECT_NEAR(value, 0, 1e-14) << difference;
  }
}

TEST(Curves, IntegralsAreThoseOfTheirShapesWhicheverWayXRuns) {
  for (const Doubles& x : {even_grid(-10, 30, 4001), even_grid(30, -10, 4001)}) {
    for (const auto& [name, last, tolerance] :
         {std::tuple("gaussian", "", 1e-4), std::tuple("lorentzian", "", 1e-4),
          std::tuple("pseudo_voigt", ", 0.3", 1e-4), std::tuple("emg", ", 2", 1e-4),
          std::tuple("emg", ", -2", 1e-4), std::tuple("voigt", ", 2", 0.1)}) {
      const auto at = [&](const std::string& suffix, const std::string& where) {
        return fmt::format("{}{}({}, 2, 5, 3{})", name, suffix, where, last);
      };
      const std::string difference = fmt::format("shirley(x, {}, 1) - {} + {}", at("", "x"),
                                                 at("_integral", "x"), at("_integral", "-10"));
      for (const double value : curve_at(difference, x)) ASSERT_NEAR(value, 0, tolerance) << name;
    }
  }
}

TEST(Curves, LambdasCallTheSameFormulas) {
  Graph graph;
  const Expr x(graph, graph.column(0));
  const Doubles at = {0.5, 4};
  const NodeId root = (voigt(x, 2, 1.0, 3, 0.5) + decay(x, 1, 2)).node_in(graph);
  EXPECT_EQ(evaluate_rows(graph, root, {}, std::array{at.data()}, 2),
            curve_at("voigt(x, 2, 1, 3, 0.5) + decay(x, 1, 2)", at));
}

void expect_plain_convolution(std::size_t rows, std::size_t taps, double rate) {
  Random random(rows);
  Doubles a(rows);
  Doubles b(taps);
  Doubles out(rows);
  for (std::size_t i = 0; i < rows; ++i) a[i] = std::exp(-rate * i);
  for (std::size_t j = taps / 9; j < taps; ++j) b[j] = random.uniform(0.5, 1) * std::exp(-rate * j);
  cross_rows(Op::convolve, a, b, {}, out);
  for (std::size_t i = 0; i < rows; i += 1 + rows / 200) {
    long double expected = 0;
    for (std::size_t j = 0; j < std::min(taps, i + 1); ++j) expected += a[i - j] * b[j];
    ASSERT_NEAR(out[i], expected, 1e-11 * expected) << rows << " by " << taps << " at " << i;
  }
}

TEST(Crossing, ConvolutionKeepsTheDigitsOfItsTail) {
  on_each_target([] {
    for (const std::size_t rows : {1, 7, 64, 65, 500}) {
      for (const std::size_t taps : {1, 31, 200, 700}) expect_plain_convolution(rows, taps, 0.3);
    }
  });
  expect_plain_convolution(12'000, 11'000, 1e-4);
}

TEST(Crossing, ConvolutionIsNaNFromTheFirstBadRow) {
  Doubles out(3);
  cross_rows(Op::convolve, Doubles{1, 2, NAN}, Doubles{3, 4, 5}, {}, out);
  EXPECT_EQ(out[1], 10);
  EXPECT_TRUE(std::isnan(out[2]));
}

TEST(Crossing, InterpolationDoesNotDependOnTheOrderOfQueries) {
  const Doubles at = {-1, 0, 0.5, 1.5, 9, 3.5, 2.5, 1, 4, 0.25};
  const Doubles expected = {0, 0, 0.5, 2.5, 16, 12.5, 6.5, 1, 16, 0.25};
  Doubles out(at.size());
  cross_rows(Op::interp, at, Doubles{0, 1, 2, 3, 4}, Doubles{0, 1, 4, 9, 16}, out);
  EXPECT_EQ(out, expected);
  cross_rows(Op::interp, at, Doubles{4, 3, 2, 1, 0}, Doubles{16, 9, 4, 1, 0}, out);
  EXPECT_EQ(out, expected);
}

}  // namespace
}  // namespace talweg
