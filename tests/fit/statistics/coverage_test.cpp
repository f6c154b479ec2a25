// How often 95% intervals hold the truth, by simulation.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <functional>

#include "fit/statistics/simulated.hpp"
#include "problem/noise/quantiles.hpp"
#include "talweg/fit.hpp"

namespace talweg {
namespace {

using simulated::Sample;

struct Experiment {
  std::size_t rows = 40;
  std::function<double(double, Random&)> response;
  FitOptions options;
  std::vector<double> truth = {5, 1.3, 0.5};
  std::size_t trials = 2000;
};

// The share of trials is binomial, with a standard deviation of 0.5% in 2000.
void expect_coverage(Experiment experiment, Intervals intervals) {
  const Model model(simulated::decay_formula);
  experiment.options.start = experiment.truth;
  experiment.options.intervals = intervals;
  experiment.options.resamples = 199;
  experiment.options.threads = 1;
  std::vector<double> covered(experiment.truth.size());
  for (std::size_t trial = 0; trial < experiment.trials; ++trial) {
    const Sample data = simulated::sample(experiment.rows, 4, trial, experiment.response);
    experiment.options.seed = trial;
    const FitResult result = fit(model, data.x, data.y, experiment.options);
    ASSERT_TRUE(result.converged()) << "trial " << trial;
    for (std::size_t k = 0; k < covered.size(); ++k) {
      const auto [lower, upper] = result.parameters[k].interval.value();
      covered[k] += lower <= experiment.truth[k] && experiment.truth[k] <= upper ? 1 : 0;
    }
  }
  for (std::size_t k = 0; k < covered.size(); ++k) {
    const double share = covered[k] / static_cast<double>(experiment.trials);
    testing::Test::RecordProperty(
        fmt::format("{}_{}_{}", to_string(experiment.options.loss), to_string(intervals), k),
        std::to_string(share));
    EXPECT_NEAR(share, 0.95, 0.02) << to_string(intervals) << " interval of parameter " << k;
  }
}

void expect_coverage_of_each_kind(Experiment experiment) {
  expect_coverage(experiment, Intervals::symmetric);
  experiment.trials = 1000;
  expect_coverage(experiment, Intervals::profile);
  expect_coverage(experiment, Intervals::bootstrap);
}

double with_normal_noise(double x, Random& random) {
  return simulated::decay(x) + 0.15 * random.normal();
}

double with_outliers(double x, Random& random) {
  return simulated::decay(x) + (random.uniform() < 0.1 ? 3 : 0.15) * random.normal();
}

double uneven_deviation(double x) { return 0.3 / (1 + 2 * x); }

double with_uneven_noise(double x, Random& random) {
  return simulated::decay(x) + uneven_deviation(x) * random.normal();
}

TEST(Coverage, PlainFitsOfFewRows) {
  expect_coverage_of_each_kind({.rows = 12, .response = with_normal_noise});
}

TEST(Coverage, AbsoluteSigma) {
  const Sample sigma =
      simulated::sample(20, 4, 0, [](double x, Random&) { return uneven_deviation(x); });
  expect_coverage_of_each_kind(
      {.rows = 20, .response = with_uneven_noise, .options = {.sigma = sigma.y}});
}

TEST(Coverage, RelativeWeights) {
  const Sample weights = simulated::sample(
      20, 4, 0, [](double x, Random&) { return std::pow(9 * uneven_deviation(x), -2); });
  expect_coverage_of_each_kind(
      {.rows = 20, .response = with_uneven_noise, .options = {.weights = weights.y}});
}

TEST(Coverage, LowCounts) {
  const auto counts = [](double x, Random& random) {
    return draw_poisson(random, 20 * std::exp(-1.3 * x) + 1);
  };
  expect_coverage_of_each_kind(
      {.rows = 40, .response = counts, .options = {.loss = Loss::poisson}, .truth = {20, 1.3, 1}});
}

TEST(Coverage, RobustLossesWithAnEstimatedScale) {
  for (const Loss loss : {Loss::huber, Loss::tukey}) {
    SCOPED_TRACE(to_string(loss));
    expect_coverage(
        {.rows = 60, .response = with_outliers, .options = {.loss = loss}, .trials = 1000},
        Intervals::symmetric);
  }
}

TEST(Coverage, RobustLossesWithAGivenScale) {
  for (const Loss loss : {Loss::soft_l1, Loss::cauchy, Loss::arctan, Loss::welsch}) {
    SCOPED_TRACE(to_string(loss));
    expect_coverage(
        {.rows = 60, .response = with_outliers, .options = {.loss = loss, .loss_scale = 0.4}},
        Intervals::symmetric);
  }
}

TEST(Coverage, RobustProfilesAndBootstraps) {
  const Experiment experiment = {.response = with_outliers,
                                 .options = {.loss = Loss::soft_l1, .loss_scale = 0.2},
                                 .trials = 1000};
  expect_coverage(experiment, Intervals::profile);
  expect_coverage(experiment, Intervals::bootstrap);
}

TEST(Coverage, BandsHoldTheCurveAndNewRows) {
  const Model model(simulated::decay_formula);
  const std::vector<double> at = {0.7};
  constexpr int trials = 2000;
  double curves = 0;
  double rows = 0;
  Random random(99);
  for (int trial = 0; trial < trials; ++trial) {
    const Sample data = simulated::noisy_decay(12, 0.15, trial);
    const Bands bands = fit(model, data.x, data.y, {.start = {5, 1.3, 0.5}}).bands(at, 0.9);
    const double next = with_normal_noise(at[0], random);
    curves += bands.lower[0] <= simulated::decay(at[0]) && simulated::decay(at[0]) <= bands.upper[0]
                  ? 1
                  : 0;
    rows += bands.prediction_lower[0] <= next && next <= bands.prediction_upper[0] ? 1 : 0;
  }
  EXPECT_NEAR(curves / trials, 0.9, 0.02);
  EXPECT_NEAR(rows / trials, 0.9, 0.02);
}

}  // namespace
}  // namespace talweg
