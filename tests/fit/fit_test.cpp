// Fits against closed forms, and the properties that every fit must have.
#include "talweg/fit.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "core/random.hpp"
#include "talweg/error.hpp"

namespace talweg {
namespace {

struct Sample {
  std::vector<double> x;
  std::vector<double> y;
};

template <class Truth>
Sample sample_of(Truth truth, double first, double last, std::size_t rows, double noise,
                 int seed = 0) {
  Random random(seed);
  Sample sample;
  for (std::size_t row = 0; row < rows; ++row) {
    sample.x.push_back(first +
                       (last - first) * static_cast<double>(row) / static_cast<double>(rows - 1));
    sample.y.push_back(truth(sample.x.back()) + noise * random.normal());
  }
  return sample;
}

double bell(double x, double centre, double width) {
  return std::exp(-0.5 * std::pow((x - centre) / width, 2));
}

Sample peak_sample(int seed, std::size_t rows = 60) {
  return sample_of([](double x) { return 3 * bell(x, 4, 1.2) + 0.5; }, 0, 10, rows, 0.05, seed);
}

Sample decay_sample() {
  return sample_of([](double x) { return 5 * std::exp(-1.3 * x) - 0.2; }, 0, 4, 30, 0.02);
}

constexpr const char* peak_formula = "a*exp(-(x - m)^2/(2*s^2)) + c";

void expect_same_fit(const FitResult& found, const FitResult& expected,
                     const std::vector<double>& units = {1, 1, 1, 1, 1}) {
  ASSERT_TRUE(found.converged()) << found.message;
  for (std::size_t k = 0; k < expected.parameters.size(); ++k) {
    const Estimate& estimate = expected.parameters[k];
    EXPECT_NEAR(found.parameters[k].value / units[k], estimate.value, 1e-4 * estimate.error);
    EXPECT_NEAR(found.parameters[k].error / units[k], estimate.error, 1e-4 * estimate.error);
  }
}

TEST(Fit, ALineHasTheTextbookValuesErrorsAndStatistics) {
  const std::vector<double> x = {1, 2, 3, 4, 5};
  const std::vector<double> y = {2, 4, 5, 4, 5};
  const FitResult result = fit("m*x + b", x, y);
  EXPECT_NEAR(result["m"].value, 0.6, 1e-14);
  EXPECT_NEAR(result["b"].value, 2.2, 1e-14);
  EXPECT_NEAR(result["m"].error, std::sqrt(0.8 / 10), 1e-14);
  EXPECT_NEAR(result["b"].error, std::sqrt(0.8 * 1.1), 1e-14);
  EXPECT_NEAR(result.correlation(0, 1), -3 / std::sqrt(11), 1e-14);
  EXPECT_NEAR(result.r_squared, 0.6, 1e-14);
  EXPECT_NEAR(result.aic, 5 * std::log(2.4 / 5) + 4, 1e-13);
  EXPECT_NEAR(result.bic, 5 * std::log(2.4 / 5) + 2 * std::log(5), 1e-13);
  EXPECT_NEAR(result.predict(std::vector{10.0})[0], 8.2, 1e-13);

  const std::vector<double> twos(5, 2);
  EXPECT_NEAR(fit("m*x + b", x, y, {.sigma = twos})["m"].error, std::sqrt(4.0 / 10), 1e-14);
  EXPECT_NEAR(fit("m*x + b", x, y, {.weights = twos})["m"].error, std::sqrt(0.8 / 10), 1e-14);
}

TEST(Fit, RescalingXOrYOrAParameterChangesOnlyTheUnits) {
  for (int seed = 0; seed < 20; ++seed) {
    const Sample data = peak_sample(seed);
    const FitResult plain = fit(peak_formula, data.x, data.y, {.start = {2, 4.5, 1, 0}});
    for (const double unit : {1e-12, 1e12}) {
      Sample scaled = data;
      for (double& x : scaled.x) x *= unit;
      for (double& y : scaled.y) y *= unit;
      expect_same_fit(fit(peak_formula, scaled.x, data.y, {.start = {2, 4.5 * unit, unit, 0}}),
                      plain, {1, unit, unit, 1});
      expect_same_fit(fit(peak_formula, data.x, scaled.y, {.start = {2 * unit, 4.5, 1, 0}}), plain,
                      {unit, 1, 1, unit});
      const auto rescaled = [unit](auto x, auto p) {
        return p[0] * exp(-pow((x - p[1] / unit) / p[2], 2) / 2) + p[3];
      };
      expect_same_fit(fit(rescaled, data.x, data.y, {.start = {2, 4.5 * unit, 1, 0}}), plain,
                      {1, unit, 1, 1});
      const auto opaque = [](double x, std::span<const double> p) {
        return p[0] * bell(x, p[1], p[2]) + p[3];
      };
      expect_same_fit(fit(opaque, scaled.x, scaled.y, {.start = {2 * unit, 4.5 * unit, unit, 0}}),
                      plain, {unit, unit, unit, unit});
    }
  }
}

TEST(Fit, ShufflingRowsLeavesTheAnswer) {
  for (int seed = 0; seed < 20; ++seed) {
    Sample data = peak_sample(seed, 300);
    const FitResult plain = fit(peak_formula, data.x, data.y, {.start = {2, 4.5, 1, 0}});
    std::ranges::shuffle(data.x, Random(seed));
    std::ranges::shuffle(data.y, Random(seed));
    expect_same_fit(fit(peak_formula, data.x, data.y, {.start = {2, 4.5, 1, 0}}), plain);
  }
}

TEST(Fit, HasTheSameBitsForAnyNumberOfThreads) {
  const Sample data = peak_sample(1, 300'000);
  const FitResult one = fit(peak_formula, data.x, data.y, {.start = {2, 4.5, 1, 0}, .threads = 1});
  const FitResult two = fit(peak_formula, data.x, data.y, {.start = {2, 4.5, 1, 0}, .threads = 2});
  EXPECT_EQ(one.values(), two.values());
  EXPECT_EQ(one.covariance, two.covariance);
}

TEST(Fit, ConcurrentFitsCanShareAModel) {
  const Model model(peak_formula);
  const auto run = [&](int seed) {
    const Sample data = peak_sample(seed);
    FitOptions options = {.start = {2, 4.5, 1, 0}, .threads = 1};
    if (seed % 2 == 0) options.fix = {{"c", 0.5}};
    return fit(model, data.x, data.y, options).values();
  };
  std::vector<std::vector<double>> found(8);
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int seed = 0; seed < 8; ++seed)
      threads.emplace_back([&, seed] { found[seed] = run(seed); });
  }
  for (int seed = 0; seed < 8; ++seed) EXPECT_EQ(found[seed], run(seed));
}

TEST(Fit, ACallbackWithItsJacobianAgreesWithTheFormulaUnderTies) {
  const Sample data = decay_sample();
  const Model callback(
      Callback{.parameters = {"a", "k", "c"},
               .values =
                   [](auto x, auto p, auto out) {
                     for (std::size_t i = 0; i < x.size(); ++i)
                       out[i] = p[0] * std::exp(-p[1] * x[i]) + p[2];
                   },
               .jacobian =
                   [](auto x, auto p, auto out) {
                     for (std::size_t i = 0; i < x.size(); ++i) {
                       const double fall = std::exp(-p[1] * x[i]);
                       std::ranges::copy(std::array{fall, -p[0] * x[i] * fall, 1.0}, &out[3 * i]);
                     }
                   }});
  const FitOptions options = {.start = {1, 1, 0}, .ties = {{"c", "-a/25"}}};
  const FitResult result = fit(callback, data.x, data.y, options);
  expect_same_fit(result, fit("a*exp(-k*x) + c", data.x, data.y, options));
  EXPECT_NEAR(result["c"].error, result["a"].error / 25, 1e-15);
}

TEST(Fit, AnAnswerOnABoundLiesExactlyOnItAndMatchesTheFixedFit) {
  const Sample data = decay_sample();
  const FitResult bounded =
      fit("a*exp(-k*x) + c", data.x, data.y, {.start = {1, 1, 1}, .bounds = {{"c", 0}}});
  const FitResult fixed =
      fit("a*exp(-k*x) + c", data.x, data.y, {.start = {1, 1, 1}, .fix = {{"c", 0}}});
  EXPECT_EQ(bounded["c"].value, 0);
  EXPECT_TRUE(bounded.warns("at_bound"));
  EXPECT_NEAR(bounded["k"].value, fixed["k"].value, 1e-7);
}

TEST(Fit, UndeterminedParametersGetNoErrorAndTheOthersKeepTheirs) {
  const Sample data = decay_sample();
  const FitResult plain = fit("a*exp(-k*x) + c", data.x, data.y, {.start = {1, 1, 0}});
  for (const char* formula : {"a*b*exp(-k*x) + c", "a*exp(b - k*x) + c", "(a + b)*exp(-k*x) + c"}) {
    const FitResult result = fit(formula, data.x, data.y, {.start = {1, 2, 1, 0}});
    ASSERT_TRUE(result.converged() && result.warns("undetermined")) << formula;
    EXPECT_TRUE(std::isnan(result["a"].error) && std::isnan(result["b"].error));
    EXPECT_NEAR(result["k"].value, plain["k"].value, 1e-6);
    EXPECT_NEAR(result["k"].error, plain["k"].error, 1e-7);
  }
}

TEST(Fit, AnIllConditionedPolynomialIsRecoveredExactly) {
  const Sample data = sample_of(
      [](double x) { return 1 + x * (1 + x * (1 + x * (1 + x * (1 + x)))); }, 20, 40, 21, 0);
  const FitResult result = fit("a + b*x + c*x^2 + d*x^3 + f*x^4 + g*x^5", data.x, data.y);
  EXPECT_FALSE(result.warns("undetermined"));
  for (const double value : result.values()) EXPECT_NEAR(value, 1, 1e-10);
}

TEST(Fit, ADoseOfZeroHasTheDerivativeOfItsLimit) {
  Sample data = sample_of([](double x) { return 8 / (1 + std::pow(x / 3, 0.7)); }, 0, 30, 16, 0.05);
  for (const char* formula : {"d/(1 + (x/h)^b)", "d/(1 + exp((log(x) - log(h))*b))"}) {
    data.x[0] = 1e-200;
    const FitResult limit = fit(formula, data.x, data.y, {.start = {7, 2, 0.5}});
    data.x[0] = 0;
    expect_same_fit(fit(formula, data.x, data.y, {.start = {7, 2, 0.5}}), limit);
  }
}

TEST(Verdict, APlateauIsFlatAndNotConverged) {
  const Sample data = peak_sample(0);
  EXPECT_EQ(fit(peak_formula, data.x, data.y, {.start = {1, 500, 1, 0}, .method = "lm"}).status,
            Status::flat);
}

TEST(Verdict, TheEdgeOfTheRangeOfNumbersIsNotAMinimum) {
  const Sample data =
      sample_of([](double x) { return 5 * std::exp(-0.3 * (x - 2000)) + 1; }, 2000, 2020, 21, 0.03);
  const FitResult result = fit("a*exp(-k*x) + c", data.x, data.y);
  EXPECT_TRUE(!result.converged() || std::abs(result["k"].value - 0.3) < 0.02);
  EXPECT_NEAR(fit("a*exp(-k*(x - 2000)) + c", data.x, data.y)["k"].value, 0.3, 0.02);
}

TEST(Fit, AQuinticInCalendarYearsFitsAsWellAsACentredOne) {
  const Sample data =
      sample_of([](double x) { return 50 * std::tanh(0.3 * (x - 2010)); }, 2000, 2020, 21, 1);
  const double centred =
      fit("a + b*(x - 2010) + c*(x - 2010)^2 + d*(x - 2010)^3 + f*(x - 2010)^4 + g*(x - 2010)^5",
          data.x, data.y)
          .objective;
  EXPECT_NEAR(fit("a + b*x + c*x^2 + d*x^3 + f*x^4 + g*x^5", data.x, data.y).objective, centred,
              0.01 * centred);
}

TEST(Verdict, ASaddleIsLeft) {
  // One peak started midway between two equal ones has a zero gradient in its centre.
  const Sample data =
      sample_of([](double x) { return bell(x, -1.5, 0.5) + bell(x, 1.5, 0.5); }, -4, 4, 81, 0);
  const FitResult result =
      fit("a*exp(-2*(x - m)^2)", data.x, data.y, {.start = {0.3, 0}, .method = "lm"});
  EXPECT_NEAR(std::abs(result["m"].value), 1.5, 0.01);
  EXPECT_NEAR(fit("a^2*x", data.x, data.x, {.start = {0}, .method = "lm"}).objective, 0, 1e-20);
}

TEST(Verdict, PeaksThatStartAlikeArePartedAndAMinimumOnAKinkIsFound) {
  const Sample two =
      sample_of([](double x) { return bell(x, -1, 0.7) + bell(x, 1, 0.7); }, -4, 4, 81, 0);
  const FitResult parted = fit("gaussian(x, a, m, w) + gaussian(x, b, n, v)", two.x, two.y,
                               {.start = {1, 0, 2, 1, 0, 2}, .method = "lm"});
  EXPECT_LT(parted.objective,
            0.9 * fit("gaussian(x, a, m, w)", two.x, two.y, {.start = {1, 0, 2}}).objective);

  Sample vee = sample_of([](double x) { return std::abs(x - 4); }, 0, 10, 11, 0);
  vee.y[4] = -1;
  const FitResult kinked =
      fit("a*abs(x - m) + c", vee.x, vee.y, {.start = {1, 4.4, 0}, .method = "lm"});
  EXPECT_TRUE(kinked.converged()) << kinked.message;
  EXPECT_NEAR(kinked["m"].value, 4, 1e-7);
}

TEST(Fit, RefusesWhatCannotBeFitted) {
  const Sample data = decay_sample();
  const auto refused = [&](const char* formula, const FitOptions& options) {
    EXPECT_THROW((void)fit(formula, data.x, data.y, options), InputError) << formula;
  };
  refused("a*x + b", {.bounds = {{"a", 2, 1}}});
  refused("a*x + b", {.start = {{"a", 5}}, .bounds = {{"a", 0, 1}}});
  refused("a*x + b", {.start = {1, 2, 3}});
  refused("a*x + b", {.ties = {{"a", "b"}, {"b", "a"}}});
  refused("a*x + b", {.fix = {{"q", 1}}});
  refused("a*t + b", {});
  refused("a*x + y", {});
  refused("log(y) ~ a*x", {});
  EXPECT_THROW(
      (void)fit([](auto x, auto p) { return p[0] * x + p[1]; }, data.x, data.y, {.start = {1}}),
      InputError);
  EXPECT_THROW((void)fit("a*x", data.x, std::span(data.y).first(3)), InputError);
}

}  // namespace
}  // namespace talweg
