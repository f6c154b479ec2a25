// Several responses as the blocks of one fit, each with its own model, rows and noise.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "fit/pipeline.hpp"

namespace talweg {
namespace {

TEST(Responses, ShareTheirParametersAndAreWeightedEachByItsOwnSigma) {
  const std::vector<double> x = {1, 2, 3};
  const std::vector<double> u = {2.1, 3.9, 6.2};
  const std::vector<double> du = {0.1, 0.1, 0.1};
  const std::vector<double> v = {1.5, unknown, 18.5};
  const std::vector<double> dv = {0.5, 0.5, 0.5};
  const Data data = {{"x", x}, {"u", u}, {"du", du}, {"v", v}, {"dv", dv}};
  const std::array<Model, 2> models = {"u ~ a*x", "v ~ a*x^2"};
  const auto set_up_response = [&](std::size_t k, FitOptions options) {
    options.sigma = k == 0 ? "du" : "dv";
    return set_up(models.at(k), data, options);
  };
  const FitResult result = fit_blocks({models.size(), set_up_response}, {.share = {"a"}});

  const double information = (1 + 4 + 9) / 0.01 + (1 + 81) / 0.25;
  const double moment = (2.1 + 2 * 3.9 + 3 * 6.2) / 0.01 + (1.5 + 9 * 18.5) / 0.25;
  ASSERT_TRUE(result.converged());
  EXPECT_EQ(result.points, 5U);
  EXPECT_NEAR(result["a"].value, moment / information, 1e-12);
  EXPECT_NEAR(result["a"].error, 1 / std::sqrt(information), 1e-12);
}

}  // namespace
}  // namespace talweg
