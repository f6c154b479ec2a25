// How often tests reject what is true, and intervals between groups or for unknowns hold it.
#include <gtest/gtest.h>

#include <array>
#include <functional>

#include "fit/statistics/simulated.hpp"
#include "problem/noise/quantiles.hpp"
#include "talweg/fit.hpp"
#include "talweg/minimize.hpp"

namespace talweg {
namespace {

// The share of so many trials has a standard deviation of 0.5%.
constexpr std::size_t trial_count = 2000;

void expect_five_percent(const std::string& name, const std::function<bool(Random&)>& happens) {
  double count = 0;
  for (std::size_t trial = 0; trial < trial_count; ++trial) {
    Random random(trial, 19);
    count += happens(random) ? 1 : 0;
  }
  testing::Test::RecordProperty(name, std::to_string(count / trial_count));
  EXPECT_NEAR(count / trial_count, 0.05, 0.015) << name;
}

bool rejects(const std::optional<HypothesisTest>& test) {
  const double p_value = test.value_or(HypothesisTest()).p_value;
  EXPECT_FALSE(std::isnan(p_value));
  return p_value < 0.05;
}

bool misses(const Estimate& estimate, double truth) {
  const auto [lower, upper] = estimate.interval.value_or(Interval{unknown, unknown});
  return !(lower <= truth && truth <= upper);
}

// Eight times in triplicate, for each of the groups 0, 1, ...
struct Replicated {
  using Draw = std::function<double(double mean, int group, Random& random)>;

  Replicated(int groups, const Draw& draw, Random& random) {
    constexpr int rows = 24;
    for (int row = 0; row < groups * rows; ++row) {
      const int own = row / rows;
      x.push_back(0.5 * (row % 8));
      y.push_back(draw(simulated::decay(x.back()), own, random));
      group.push_back(own);
    }
  }

  [[nodiscard]] FitResult fitted(FitOptions options) const {
    static const Model model(simulated::decay_formula);
    if (options.start.ordered.empty()) options.start = {5, 1.3, 0.5};
    options.threads = 1;
    if (group.back() > 0) options.by = "group";
    return fit(model, Data{{"x", x}, {"y", y}, {"group", group}}, options);
  }

  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> group;
};

double plus_normal_noise(double mean, int /*group*/, Random& random) {
  return mean + 0.2 * random.normal();
}

double plus_unequal_noise(double mean, int group, Random& random) {
  return mean + (group == 0 ? 0.03 : 0.3) * random.normal();
}

TEST(Inference, TestsOfOneFitHaveTheirSize) {
  const Replicated::Draw counted = [](double mean, int, Random& random) {
    return draw_poisson(random, 10 * mean);
  };
  const std::vector<double> sigma(24, 0.2);
  struct Case {
    std::string name;
    Replicated::Draw draw;
    FitOptions options;
  };
  for (Case each :
       {Case{"squares", plus_normal_noise}, Case{"sigma", plus_normal_noise, {.sigma = sigma}},
        Case{"huber", plus_normal_noise, {.loss = Loss::huber}},
        Case{"poisson", counted, {.start = {50, 1.3, 5}, .loss = Loss::poisson}}}) {
    expect_five_percent(each.name + "_lack_of_fit", [&](Random& random) {
      return rejects(Replicated(1, each.draw, random).fitted(each.options).lack_of_fit);
    });
    each.options.test = {"k == 1.3 and a == 10*c"};
    expect_five_percent(each.name + "_test", [&](Random& random) {
      return rejects(Replicated(1, each.draw, random).fitted(each.options).tests.at(0));
    });
  }
}

TEST(Inference, TestsBetweenGroupsHaveTheirSize) {
  const auto expect_size = [](const char* name, int groups, const Replicated::Draw& draw,
                              const std::vector<std::string>& share) {
    expect_five_percent(name, [&](Random& random) {
      const FitOptions options = {.test = {"k == k[0]"}, .share = share};
      return rejects(Replicated(groups, draw, random).fitted(options).tests.at(0));
    });
  };
  expect_size("shared", 3, plus_normal_noise, {"c"});
  expect_size("apart", 2, plus_normal_noise, {});
  expect_size("unequal", 2, plus_unequal_noise, {});
}

TEST(Inference, IntervalsBetweenGroupsCover) {
  FitOptions options = {.derive = {{"ratio", "k[1]/k[0]"}}, .intervals = Intervals::symmetric};
  expect_five_percent("apart", [&](Random& random) {
    return misses(Replicated(2, plus_unequal_noise, random).fitted(options)["ratio"], 1);
  });
  options.share = {"a", "c"};
  expect_five_percent("shared", [&](Random& random) {
    return misses(Replicated(2, plus_normal_noise, random).fitted(options)["ratio"], 1);
  });
}

TEST(Inference, IntervalsOfUnknownsCover) {
  expect_five_percent("inverse", [](Random& random) {
    const FitResult curve = Replicated(1, plus_normal_noise, random).fitted({});
    const double x = random.uniform(0.2, 1.2);
    const std::array y = {plus_normal_noise(simulated::decay(x), 0, random)};
    const InversePredictions found = curve.inverse(y);
    return !(found.prediction_lower[0] <= x && x <= found.prediction_upper[0]);
  });
}

TEST(Inference, ProfilesOfALikelihoodCover) {
  expect_five_percent("minimize", [](Random& random) {
    std::vector<double> times(8);
    for (double& time : times) time = -2 * std::log1p(-random.uniform());
    const MinimizeOptions options = {
        .start = {1}, .data = {{"t", times}}, .errordef = 0.5, .intervals = Intervals::profile};
    return misses(minimize("sum(log(tau) + t/tau)", options)["tau"], 2);
  });
}

TEST(Inference, RanksTheModelThatMadeTheData) {
  const simulated::Sample data = simulated::noisy_decay(40, 0.05, 1);
  const FitResult result =
      fit("a*exp(-k*x)", data.x, data.y, {.versus = {simulated::decay_formula, "a + b*x"}});
  ASSERT_EQ(result.comparison.size(), 3U);
  EXPECT_EQ(result.comparison[1].delta_aicc, 0);
  EXPECT_GT(result.comparison[1].weight, 0.999);
  EXPECT_EQ(result.comparison[1].parameters, 4U);
}

}  // namespace
}  // namespace talweg
