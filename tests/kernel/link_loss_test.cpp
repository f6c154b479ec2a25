// The losses with a link, against their definitions in extended precision.
#include "kernel/link_loss.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"

namespace talweg {
namespace {

void expect_close(double found, long double truth) {
  EXPECT_NEAR(found / static_cast<double>(truth), 1, 1e-13) << truth;
}

TEST(LinkLoss, LogisticKeepsItsDigitsFarIntoBothTails) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const double score = random.normal() * std::pow(10, random.uniform(-3, 2));
    const bool positive = trial % 2 == 0;
    const long double odds = std::exp(static_cast<long double>(positive ? -score : score));
    const ScoreLoss<double> loss = logistic_loss(score, positive, true);
    expect_close(loss.value, std::log1p(odds));
    expect_close(loss.slope, (positive ? -odds : odds) / (1 + odds));
    expect_close(loss.curvature, odds / (1 + odds) / (1 + odds));
  }
}

TEST(LinkLoss, PoissonIsHalfTheDevianceNearTheCountAndFarFromIt) {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const double count = 1 + static_cast<double>(random.below(50));
    const double score = std::log(count) + random.uniform(0.02, 2) * (trial % 2 == 0 ? 1 : -1);
    const long double log_ratio = score - std::log(static_cast<long double>(count));
    const ScoreLoss<double> loss = poisson_loss(score, count, true);
    expect_close(loss.value, count * (std::expm1(log_ratio) - log_ratio));
    expect_close(loss.slope, count * std::expm1(log_ratio));
  }
  EXPECT_EQ(poisson_loss(0.0, 0.0, true).value, 1);
}

}  // namespace
}  // namespace talweg
