// Training through the C++ interface: closed forms, and every instruction set.
#include "talweg/train.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"
#include "core/simd_target.hpp"
#include "talweg/error.hpp"

namespace talweg {
namespace {

TEST(Train, TwoGroupsGiveTheLogOddsRatioAndWoolfsError) {
  const std::vector<double> exposed = {0, 0, 1, 1};
  const std::vector<double> ill = {0, 1, 0, 1};
  const std::vector<double> counts = {40, 10, 20, 30};
  const TrainResult result =
      train(Data{{"exposed", exposed}, {"ill", ill}, {"n", counts}},
            {.loss = TrainLoss::logistic, .y = "ill", .weights_column = "n"});
  ASSERT_TRUE(result.converged());
  EXPECT_NEAR(result["exposed"].value, std::log(6), 1e-11);
  EXPECT_NEAR(result["exposed"].error, std::sqrt(1. / 40 + 1. / 10 + 1. / 20 + 1. / 30), 1e-6);
  const TrainedModel saved = trained_model_from_json(to_json(result), "the result");
  EXPECT_NEAR(saved.predict({exposed, 1})[2], 0.6, 1e-11);
}

TEST(Train, EveryInstructionSetAndWidthRecoversAnExactModel) {
  const SimdTarget own = simd_target();
  for (int target = 0; target <= static_cast<int>(best_simd_target()); ++target) {
    use_simd_target(static_cast<SimdTarget>(target));
    for (const std::size_t width : {1, 3, 4, 7, 8, 9, 47, 48, 64, 65, 101}) {
      Random random(width);
      std::vector<double> x(301 * width);
      for (double& value : x) value = random.normal();
      TrainedModel truth{.coefficients = std::vector<double>(width), .intercept = 0.5};
      for (double& value : truth.coefficients) value = random.uniform(-0.2, 0.2);
      for (const TrainLoss loss : {TrainLoss::squares, TrainLoss::poisson}) {
        truth.loss = loss;
        const TrainResult result = train({x, width}, truth.predict({x, width}), {.loss = loss});
        ASSERT_TRUE(result.converged()) << target << " " << width << " " << result.message;
        for (std::size_t j = 0; j < width; ++j)
          EXPECT_NEAR(result.model.coefficients[j], truth.coefficients[j], 1e-10);
      }
    }
  }
  use_simd_target(own);
}

TEST(Train, MalformedSparseRowsAreRefused) {
  const std::vector<double> values = {1, 2};
  const auto train_with = [&](std::vector<std::int64_t> starts, std::vector<std::int32_t> indices) {
    return train({values, 9, starts, indices}, values);
  };
  EXPECT_THROW(train_with({0, 1, 3}, {0, 1}), InputError);
  EXPECT_THROW(train_with({0, 1, 2}, {0, 9}), InputError);
  EXPECT_THROW(train_with({0, 2, 2}, {4, 4}), InputError);
}

}  // namespace
}  // namespace talweg
