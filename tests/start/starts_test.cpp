// Fits with no start, or a bad one, against the parameters that made the data.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numbers>
#include <stdexcept>
#include <vector>

#include "core/random.hpp"
#include "talweg/fit.hpp"

namespace talweg {
namespace {

struct Points {
  std::vector<double> x;
  std::vector<double> y;
};

// On [0, 10].
Points sampled(const std::function<double(double)>& curve, std::size_t rows, double noise,
               std::uint64_t seed = 1) {
  Random random(seed);
  Points points;
  for (std::size_t row = 0; row < rows; ++row) {
    points.x.push_back(10.0 * static_cast<double>(row) / static_cast<double>(rows - 1));
    points.y.push_back(curve(points.x.back()) + noise * random.normal());
  }
  return points;
}

FitResult fitted(const Model& model, const Points& points, const FitOptions& options = {}) {
  return fit(model, points.x, points.y, options);
}

void expect_truth(const FitResult& result, const std::vector<double>& truth) {
  ASSERT_TRUE(result.converged()) << result.message;
  for (std::size_t k = 0; k < truth.size(); ++k) {
    const Estimate& estimate = result.parameters[k];
    EXPECT_NEAR(estimate.value, truth[k], 5 * estimate.error) << estimate.name;
    EXPECT_LT(estimate.error, 0.2 * std::abs(truth[k])) << estimate.name;
  }
}

double bell(double x, double centre, double width) {
  return std::exp(-std::pow((x - centre) / width, 2));
}
double two_bells(double x) { return 2 * bell(x, 3, 0.4) + 5 * bell(x, 7, 0.6); }

constexpr const char* one_peak = "a*exp(-((x - m)/s)^2)";
constexpr const char* two_peaks = "a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2)";

TEST(Starts, LikeTermsComeInOrderWithPositiveWidthsInAnyUnits) {
  for (const double unit : {1e-12, 1.0, 1e9}) {
    Points points = sampled(two_bells, 200, 0.02);
    for (double& x : points.x) x *= unit;
    for (double& y : points.y) y /= unit;
    expect_truth(fitted(two_peaks, points),
                 {2 / unit, 3 * unit, 0.4 * unit, 5 / unit, 7 * unit, 0.6 * unit});
  }
}

// The lowest minimum is no higher than the cost at the truth.
void expect_as_low_as_truth(const char* model, const std::function<double(double)>& curve,
                            std::uint64_t seed, const FitOptions& options = {}) {
  const Points points = sampled(curve, 40 + seed, 0.04, seed);
  double cost = 0;
  for (std::size_t row = 0; row < points.x.size(); ++row)
    cost += std::pow(points.y[row] - curve(points.x[row]), 2);
  EXPECT_LE(fitted(model, points, options).objective, cost) << model << ", seed " << seed;
}

TEST(Starts, APoleIsFoundBetweenAnyTwoRows) {
  Random random(5);
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const double m = random.uniform(1, 9);
    const double n = random.uniform(1, 9);
    expect_as_low_as_truth("a/(x - m) + c", [&](double x) { return 1.3 / (x - m) + 0.2; }, seed);
    expect_as_low_as_truth("a/(x - m)^2", [&](double x) { return std::pow(x - m, -2); }, seed);
    expect_as_low_as_truth(
        "1 + a*x^2/(x^2 - k)", [&](double x) { return 1 + x * x / (x * x - m * m); }, seed);
    expect_as_low_as_truth(
        "a/(x^2 + b*x + k)", [&](double x) { return 3 / ((x - m) * (x - n)); }, seed);
  }
}

TEST(Starts, LikeTermsTakeTheRightPlacesWhenOneIsHeld) {
  const char* model = "K/(1 + exp(-k*(x - m))) + L/(1 + exp(-l*(x - n)))";
  Random random(6);
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const double k = random.uniform(2, 7);
    const double l = random.uniform(2, 7);
    const double m = seed % 2 == 0 ? 2.5 : 7.5;
    const auto curve = [&](double x) {
      return 2 / (1 + std::exp(-k * (x - m))) + 2.5 / (1 + std::exp(-l * (x + m - 10)));
    };
    expect_as_low_as_truth(model, curve, seed, {.fix = {{"k", k}}});
    expect_as_low_as_truth(model, curve, seed, {.bounds = {{"k", 0.9 * k, 1.1 * k}}});
    expect_as_low_as_truth(model, curve, seed, {.start = {{"k", k}}});
  }
}

TEST(Starts, AChiSquareThatTheErrorsRuleOutKeepsTheSearchGoing) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    std::vector<double> x(140);
    std::vector<double> y;
    std::vector<double> sigma;
    double chi_square = 0;
    for (double& at : x) {
      at = random.uniform(0, 10);
      const double value =
          1.1 * std::sin(3.4 * at + 0.4) + 1.8 * std::sin(7.8 * at + 1) + 0.3 * std::sin(18 * at);
      const double noise = random.normal();
      sigma.push_back(0.04 * std::abs(value) + 0.004);
      y.push_back(value + sigma.back() * noise);
      chi_square += noise * noise;
    }
    const FitResult result = fit("a*sin(u*x + p) + b*sin(v*x + q) + c*sin(w*x + r)",
                                 Data{{"x", x}, {"y", y}, {"sigma", sigma}});
    EXPECT_LE(result.objective, chi_square) << seed;
  }
}

TEST(Starts, AWaveGetsItsLowestAliasAndAPositiveHeight) {
  for (const double frequency : {0.7, 9.0, 28.0}) {
    const auto wave = [&](double x) { return 3 * std::sin(frequency * x - 2.5); };
    expect_truth(fitted("a*sin(w*x + p)", sampled(wave, 101, 0.1)), {3, frequency, -2.5});
  }
}

TEST(Starts, ADivisorIsFoundOnTheFarSideOfInfinity) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const Points points = sampled([](double x) { return x / (1 - x / 200); }, 40, 0.02, seed);
    EXPECT_NEAR(fitted("a*x/(k + x)", points)["k"].value, -200, 40) << seed;
  }
}

TEST(Starts, TheSameDataGiveTheSameBits) {
  const Points points = sampled(two_bells, 3000, 0.3);
  EXPECT_EQ(fitted(two_peaks, points, {.threads = 1}).values(),
            fitted(two_peaks, points, {.threads = 2}).values());
}

TEST(Starts, GivenStartsAndBoundsSayWhichPeakIsMeant) {
  const auto rivals = [](double x) { return 4 * bell(x, 3, 0.2) + 5 * bell(x, 7, 0.3); };
  const Points points = sampled(rivals, 200, 0.02);
  EXPECT_NEAR(fitted(one_peak, points)["m"].value, 7, 0.05);
  EXPECT_NEAR(fitted(one_peak, points, {.start = {{"m", 3.1}}})["m"].value, 3, 0.05);
  EXPECT_NEAR(fitted(one_peak, points, {.bounds = {{"m", 0, 4}}})["m"].value, 3, 0.05);
  expect_truth(fitted(two_peaks, points, {.start = {{"n", 3.1}}}), {5, 7, 0.3, 4, 3, 0.2});
}

TEST(Starts, TiedAndFixedParametersAreRespected) {
  const FitResult result = fitted(two_peaks, sampled(two_bells, 200, 0.02),
                                  {.fix = {{"b", 5}}, .ties = {{"t", "1.5*s"}}});
  expect_truth(result, {2, 3, 0.4});
  EXPECT_NEAR(result["n"].value, 7, 0.01);
}

TEST(Starts, ALocalMinimumIsHonouredUnlessTheSearchIsGlobal) {
  const Points points = sampled(two_bells, 200, 0.02);
  const FitResult local = fitted(one_peak, points, {.start = {2, 3, 0.4}});
  EXPECT_NEAR(local["m"].value, 3, 0.05);
  EXPECT_FALSE(local.warns("restarted"));
  const FitResult global = fitted(one_peak, points, {.start = {2, 3, 0.4}, .global = true});
  EXPECT_NEAR(global["m"].value, 7, 0.05);
  EXPECT_TRUE(global.warns("restarted"));
}

TEST(Starts, AStartThatLeadsNowhereIsRescuedUnlessAMethodOrLimitIsSet) {
  const Points points = sampled([](double x) { return 2 * bell(x, 3, 0.4); }, 100, 0.02);
  const Values far = {1, 500, 0.1};
  const FitResult rescued = fitted(one_peak, points, {.start = far});
  expect_truth(rescued, {2, 3, 0.4});
  EXPECT_TRUE(rescued.warns("restarted"));
  EXPECT_EQ(fitted(one_peak, points, {.start = far, .method = "lm"}).status, Status::flat);
  EXPECT_EQ(fitted(one_peak, points, {.start = far, .max_iterations = 50}).status, Status::flat);
}

TEST(Starts, AnUndeterminedMinimumIsKeptIfNoneIsLower) {
  const Points points = sampled([](double x) { return 6 * std::exp(-x); }, 100, 0.02);
  const FitResult result = fitted("a*b*exp(-k*x)", points, {.start = {2, 3, 1}});
  EXPECT_TRUE(result.warns("undetermined"));
  EXPECT_FALSE(result.warns("restarted"));
}

TEST(Starts, AModelThatIsNeverFiniteIsAStatus) {
  const Points points = sampled(two_bells, 50, 0.02);
  EXPECT_EQ(fitted("a*sqrt(-1 - (k*x)^2)", points).status, Status::not_finite);
}

TEST(Starts, ALongRecordYieldsItsNarrowPeakItsFastWaveAndItsStep) {
  const auto peaks = [](double x) { return bell(x, 3.3, 0.0005) + bell(x, 6, 1); };
  expect_truth(fitted(two_peaks, sampled(peaks, 100'000, 0.03)), {1, 3.3, 0.0005, 1, 6, 1});
  const auto wave = [](double x) { return std::sin(5000 * x + 1); };
  expect_truth(fitted("a*sin(w*x + p)", sampled(wave, 100'000, 0.3)), {1, 5000, 1});
  const auto step = [](double x) { return x < std::numbers::pi ? 1.0 : 2.0; };
  EXPECT_NEAR(fitted("where(x < m, a, b)", sampled(step, 100'000, 0.05))["m"].value,
              std::numbers::pi, 1e-4);
}

TEST(Starts, ACallbackIsSearchedInsideItsBoundsAndMayThrow) {
  bool strayed = false;
  const auto curve = [&](double x, std::span<const double> p) {
    strayed |= p[0] < 1;
    if (p[2] <= 0) throw std::domain_error("a width must be positive");
    return p[0] * bell(x, p[1], p[2]) + p[3];
  };
  for (const std::size_t rows : {80, 10'000}) {
    const Points points = sampled([](double x) { return 5 * bell(x, 7, 0.6) - 1; }, rows, 0.05);
    expect_truth(fitted(to_model(curve, 4), points, {.bounds = {{"p0", 1}}}), {5, 7, 0.6, -1});
  }
  EXPECT_FALSE(strayed);
}

TEST(PoorFit, AMissingTermIsNoticedInAnyOrderOfRows) {
  Points points = sampled([](double x) { return x + 0.02 * x * x; }, 300, 0.05);
  EXPECT_TRUE(fitted("a*x + b", points).warns("poor_fit"));
  EXPECT_FALSE(fitted("a*x + b + c*x^2", points).warns("poor_fit"));
  Random random(0);
  for (std::size_t row = 1; row < points.x.size(); ++row) {
    const std::size_t other = random.below(row);
    std::swap(points.x[row], points.x[other]);
    std::swap(points.y[row], points.y[other]);
  }
  EXPECT_TRUE(fitted("a*x + b", points).warns("poor_fit"));
  EXPECT_FALSE(fitted("a*x + b + c*x^2", points).warns("poor_fit"));
}

TEST(PoorFit, IndependentNoiseOfAnySizeRarelyRaisesIt) {
  const Model line("a*x + b");
  int alarms = 0;
  for (std::uint64_t seed = 0; seed < 6000; ++seed) {
    Points points = sampled([](double) { return 0; }, 8 << (seed % 8), 1, seed);
    Random random(seed, 1);
    for (std::size_t row = 0; row < points.x.size(); ++row) {
      if (seed % 3 == 1) points.y[row] *= std::exp(0.3 * points.x[row]);
      if (seed % 3 == 2) points.x[row] = random.uniform();
    }
    alarms += static_cast<int>(fitted(line, points).warns("poor_fit"));
  }

  EXPECT_LE(alarms, 6);
}

TEST(PoorFit, RoundingErrorIsNotStructure) {
  const Points points = sampled([](double x) { return 3 * std::exp(-0.7 * x) + 1; }, 500, 0);
  EXPECT_FALSE(fitted("a*exp(-k*x) + c", points).warns("poor_fit"));
}

}  // namespace
}  // namespace talweg
