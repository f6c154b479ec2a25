// Curve fits by minibatches.
#include "fit/search/minibatch_fit.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"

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
  const FitOptions options{.start = {{"a", 200}, {"k", 500}}};
  const Data data{{"x", x}, {"y", y}};
  const FitProblem problem = set_up(model, data, options);
  const FitResult exact = fit(model, data, options);
  for (const Method method : {Method::sgd, Method::momentum, Method::nesterov, Method::adam}) {
    const squares::Solution found =
        find_by_minibatches(problem, options, {.method = method}).solution;
    EXPECT_EQ(found.status, Status::converged) << to_string(method);
    EXPECT_NEAR(found.cost / exact.objective, 1, 1e-9);
    EXPECT_TRUE(found.determination.rank == 3);
  }
}

TEST_F(MinibatchFitTest, AGivenStepIsTheTextbooks) {
  const FitOptions options{.start = {{"c", 0}}};
  const Data data{{"x", x}, {"y", y}};
  const FitProblem problem = set_up(Model("c + 0*x"), data, options);
  double sum = 0;
  for (const double value : y) sum += value;
  const Found one =
      find_by_minibatches(problem, options, {.step = 1e-4, .batch_size = 500, .epochs = 1});
  EXPECT_NEAR(one.solution.point[0], 2e-4 * sum, 1e-10);
  EXPECT_EQ(find_by_minibatches(problem, options, {.step = 3e-3}).solution.status,
            Status::diverged);
}

}  // namespace
}  // namespace talweg
