// Curve fits by minibatches.
#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"
#include "talweg/fit.hpp"

namespace talweg {
namespace {

class MinibatchFitTest : public testing::Test {
 protected:
  MinibatchFitTest() {
    Random random(1);
    for (int k = 0; k < 500; ++k) {
      x.push_back(k * 1e-5);
      y.push_back(300 * std::exp(-900 * x.back()) + 20 + 5 * random.normal());
    }
  }

  std::vector<double> x;
  std::vector<double> y;
};

TEST_F(MinibatchFitTest, EachMethodReachesTheLeastSquaresAnswer) {
  const Model model("a*exp(-k*x) + c");
  FitOptions options{.start = {{"a", 200}, {"k", 500}}};
  const FitResult exact = fit(model, x, y, options);
  for (const char* method : {"sgd", "momentum", "nesterov", "adam"}) {
    options.method = method;
    const FitResult found = fit(model, x, y, options);
    EXPECT_EQ(found.status, Status::converged) << method;
    EXPECT_NEAR(found.objective / exact.objective, 1, 1e-9);
    EXPECT_EQ(found.degrees_of_freedom, x.size() - 3);
  }
}

TEST_F(MinibatchFitTest, AGivenStepIsTheTextbooks) {
  double sum = 0;
  for (const double value : y) sum += value;
  const FitResult one =
      fit("c + 0*x", x, y,
          {.start = {{"c", 0}}, .method = "sgd", .step = 1e-4, .batch_size = 500, .epochs = 1});
  EXPECT_NEAR(one["c"].value, 2e-4 * sum, 1e-10);
  EXPECT_EQ(fit("c + 0*x", x, y, {.start = {{"c", 0}}, .method = "sgd", .step = 3e-3}).status,
            Status::diverged);
}

}  // namespace
}  // namespace talweg
