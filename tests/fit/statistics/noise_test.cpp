// How often 95% intervals hold the truth under each kind of noise, by simulation.
// TALWEG_NOISE_TRIALS sets the number of simulations of profile and bootstrap intervals.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <string>
#include <vector>

#include "talweg/fit.hpp"
#include "talweg/simulate.hpp"

namespace talweg {
namespace {

struct NoisyExperiment {
  std::string model;
  SimulateOptions drawn;
  FitOptions options;
};

void expect_cover(NoisyExperiment experiment, Intervals intervals, std::size_t trials) {
  const Model model(experiment.model);
  const std::vector<NamedValue>& truth = experiment.drawn.values;
  experiment.options.start.named = truth;
  experiment.options.intervals = intervals;
  experiment.options.resamples = 199;
  experiment.options.threads = 1;
  std::vector<double> covered(truth.size());
  for (std::size_t trial = 0; trial < trials; ++trial) {
    experiment.drawn.seed = experiment.options.seed = trial;
    const FitResult result =
        fit(model, simulate(experiment.model, experiment.drawn), experiment.options);
    ASSERT_TRUE(result.converged()) << "trial " << trial << ": " << result.message;
    for (std::size_t k = 0; k < truth.size(); ++k) {
      const Interval ends = result[truth[k].name].interval.value_or(Interval{unknown, unknown});
      covered[k] += ends.lower <= truth[k].value && truth[k].value <= ends.upper ? 1 : 0;
    }
  }
  // Three standard deviations of the count: 20 in 1,000 trials.
  const auto count = static_cast<double>(trials);
  const double allowed = 20 * std::sqrt(count / 1000);
  for (std::size_t k = 0; k < truth.size(); ++k) {
    const std::string name = fmt::format("{}_{}", to_string(intervals), truth[k].name);
    testing::Test::RecordProperty(name, std::to_string(covered[k] / count));
    EXPECT_NEAR(covered[k], 0.95 * count, allowed) << name;
  }
}

void expect_cover(const NoisyExperiment& experiment) {
  const char* asked = std::getenv("TALWEG_NOISE_TRIALS");  // NOLINT(concurrency-mt-unsafe)
  const std::size_t trials = asked != nullptr ? std::stoul(asked) : 40;
  expect_cover(experiment, Intervals::symmetric, 1000);
  expect_cover(experiment, Intervals::profile, trials);
  expect_cover(experiment, Intervals::bootstrap, trials);
}

NoisyExperiment noisy_decay() {
  return {"a*exp(-k*x) + c",
          {.values = {{"a", 40}, {"k", 0.9}, {"c", 1}}, .range = {0.2, 6}, .points = 30}};
}

TEST(CoverageOfNoise, WeightsFromTheFit) {
  NoisyExperiment experiment = noisy_decay();
  experiment.drawn.sigma = "0.05*fit";
  experiment.options.weights = "1/fit^2";
  expect_cover(experiment);
}

TEST(CoverageOfNoise, SigmaFromTheFit) {
  NoisyExperiment experiment = noisy_decay();
  experiment.options.sigma = experiment.drawn.sigma = "sqrt(0.1^2 + (0.03*fit)^2)";
  expect_cover(experiment);
}

TEST(CoverageOfNoise, ErrorsInX) {
  NoisyExperiment experiment = noisy_decay();
  experiment.drawn.sigma = "0.25";
  experiment.drawn.sigma_x = "0.05";
  expect_cover(experiment);
}

TEST(CoverageOfNoise, ErrorsInXBesideAnUnknownScatter) {
  NoisyExperiment experiment = noisy_decay();
  experiment.drawn.noise = 0.25;
  experiment.drawn.sigma_x = "0.05";
  expect_cover(experiment);
}

TEST(CoverageOfNoise, CorrelatedRows) {
  NoisyExperiment experiment = noisy_decay();
  const auto rows = static_cast<int>(experiment.drawn.points);
  std::vector<double> covariance;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < rows; ++j) covariance.push_back(0.09 * std::pow(0.7, std::abs(i - j)));
  }
  experiment.drawn.covariance = experiment.options.covariance = covariance;
  expect_cover(experiment);
}

TEST(CoverageOfNoise, Successes) {
  expect_cover({"1/(1 + exp((m - x)/s))",
                {.values = {{"m", 5}, {"s", 1.5}}, .range = {0, 10}, .points = 12, .trials = 30},
                {.trials = "trials", .loss = Loss::binomial}});
}

TEST(CoverageOfNoise, Events) {
  expect_cover({"n*exp(-(x - m)^2/(2*w^2))/(w*sqrt(2*pi)) + b",
                {.values = {{"n", 250}, {"m", 0.4}, {"w", 0.03}, {"b", 200}}, .events = true},
                {.range = {0, 1}, .loss = Loss::events}});
}

}  // namespace
}  // namespace talweg
