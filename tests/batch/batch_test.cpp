#include "talweg/batch.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/interrupt.hpp"
#include "core/random.hpp"
#include "core/simd_target.hpp"
#include "talweg/error.hpp"

namespace talweg {
namespace {

using Truth = std::vector<double>;

struct Family {
  const char* formula;
  double (*value)(double x, const Truth& p);
  Truth typical;
};

const Family decay = {"a*exp(-k*x) + c",
                      [](double x, const Truth& p) { return p[0] * std::exp(-p[1] * x) + p[2]; },
                      {40, 0.6, 5}};
const Family peak = {"a*exp(-(x - m)^2/(2*s^2)) + c",
                     [](double x, const Truth& p) {
                       return p[0] * std::exp(-std::pow((x - p[1]) / p[2], 2) / 2) + p[3];
                     },
                     {30, 5, 0.9, 4}};
// Its derivative by n is 0·∞ at x = 0.
const Family hill = {"top*x^n/(h^n + x^n)",
                     [](double x, const Truth& p) { return p[0] / (1 + std::pow(p[2] / x, p[1])); },
                     {50, 2, 3}};
const Family ringing = {
    "a*exp(-k*x)*sin(w*x) + c",
    [](double x, const Truth& p) { return p[0] * std::exp(-p[1] * x) * std::sin(p[2] * x) + p[3]; },
    {20, 0.3, 2, 30}};

struct Stack {
  Stack(const Family& family, std::size_t fits, std::size_t points, double noise,
        std::uint64_t seed, double variety = 0.1)
      : x(points) {
    Random random(seed);
    for (std::size_t k = 0; k < points; ++k) x[k] = 10.0 * k / (points - 1);
    for (std::size_t fit = 0; fit < fits; ++fit) {
      Truth truth = family.typical;
      for (double& value : truth) value *= random.uniform(1 - variety, 1 + variety);
      for (const double at : x) curves.push_back(family.value(at, truth) + noise * random.normal());
    }
  }

  [[nodiscard]] std::span<const double> curve(std::size_t fit) const {
    return std::span(curves).subspan(fit * x.size(), x.size());
  }

  std::vector<double> x;
  std::vector<double> curves;
};

// Values within a thousandth of their errors, and errors within a hundredth of themselves.
void expect_as_single(const BatchResult& batch, std::size_t index, const FitResult& single) {
  ASSERT_EQ(batch.status[index], single.status) << "fit " << index;
  EXPECT_EQ(batch.points[index], single.points);
  EXPECT_EQ((batch.notes[index] & FitNote::at_bound) != 0, single.warns("at_bound"));
  for (const ParameterMap& map : batch.parameters) {
    const Estimate& estimate = single[map.name];
    ASSERT_EQ(std::isnan(map.errors[index]), std::isnan(estimate.error)) << map.name;
    if (std::isnan(estimate.error)) continue;
    EXPECT_NEAR(map.values[index], estimate.value, 1e-3 * estimate.error) << map.name << index;
    EXPECT_NEAR(map.errors[index], estimate.error, 1e-2 * estimate.error) << map.name << index;
  }
}

BatchResult expect_as_singles(const Model& model, const Stack& stack, const FitOptions& options) {
  BatchResult batch = fit_batch(model, stack.x, stack.curves, options);
  for (std::size_t index = 0; index < batch.size(); ++index)
    expect_as_single(batch, index, fit(model, stack.x, stack.curve(index), options));
  return batch;
}

TEST(Batch, AgreesWithSingleFitsOnEveryInstructionSet) {
  std::uint64_t seed = 0;
  for (const SimdTarget target : {SimdTarget::portable, SimdTarget::avx2, SimdTarget::avx512}) {
    use_simd_target(target);
    for (const Family& family : {decay, peak, hill, ringing}) {
      for (const double noise : {0.01, 1.0}) {
        ++seed;
        const Stack stack(family, 41, 17 + 7 * seed, noise, seed);
        EXPECT_LE(expect_as_singles(family.formula, stack, {.start = family.typical}).fitted_singly,
                  1);
      }
    }
  }
}

TEST(Batch, AgreesWithSingleFitsWhereThePeakIsHardlyAboveTheNoise) {
  expect_as_singles(peak.formula, Stack(peak, 300, 40, 9, 1), {.start = peak.typical});
}

// Their descents differ much in length, so lanes take new fits while others go on.
TEST(Batch, VerifiesShallowMinimaInLanesWhateverFitsRunBesideThem) {
  const Stack stack(peak, 300, 40, 14, 16);
  for (const Loss loss : {Loss::squares, Loss::huber}) {
    const FitOptions options = {.start = peak.typical, .loss = loss, .search = false};
    const BatchResult batch = fit_batch(peak.formula, stack.x, stack.curves, options);
    EXPECT_LE(batch.fitted_singly, 9) << to_string(loss);
    for (std::size_t index = 0; index < batch.size(); ++index) {
      const BatchResult alone = fit_batch(peak.formula, stack.x, stack.curve(index), options);
      EXPECT_EQ(alone["s"].values[0], batch["s"].values[index]);
      EXPECT_EQ(alone.iterations[0], batch.iterations[index]);
    }
  }
}

TEST(Batch, HonoursBoundsFixesTiesAndDerivedQuantities) {
  const Stack stack(peak, 60, 50, 1, 2);
  const FitOptions options = {.start = {{"a", 30}, {"m", 5}},
                              .bounds = {{"a", 0, 30}},
                              .fix = {{"c", 4}},
                              .ties = {{"s", "0.18*m"}},
                              .derive = {{"area", "a*s*sqrt(2*pi)"}}};
  const BatchResult batch = expect_as_singles(peak.formula, stack, options);
  EXPECT_GT(std::ranges::count(batch["a"].values, 30.0), 10);
  EXPECT_LE(batch.fitted_singly, 3);
}

TEST(Batch, AgreesWithSingleFitsUnderEveryLoss) {
  Stack stack(decay, 12, 60, 1, 3);
  for (std::size_t k = 7; k < stack.curves.size(); k += 23) stack.curves[k] += 15;
  for (const Loss loss :
       {Loss::huber, Loss::soft_l1, Loss::cauchy, Loss::arctan, Loss::tukey, Loss::welsch}) {
    SCOPED_TRACE(to_string(loss));
    const FitOptions options = {
        .start = decay.typical, .loss = loss, .loss_scale = loss == Loss::tukey ? 8 : 4};
    EXPECT_LT(expect_as_singles(decay.formula, stack, options).fitted_singly, 6);
  }
  for (double& count : stack.curves) count = std::max(std::round(count) - 3, 0.0);
  const FitOptions counting = {.start = decay.typical, .loss = Loss::poisson};
  EXPECT_LE(expect_as_singles(decay.formula, stack, counting).fitted_singly, 2);
}

TEST(Batch, FindsEachFitsOwnRobustScaleInLanes) {
  Stack stack(decay, 40, 60, 1, 3);
  for (std::size_t k = 7; k < stack.curves.size(); k += 23) stack.curves[k] += 15;
  for (std::size_t k = 0; k < 60; ++k) stack.curves[k] *= 1.1;
  for (const Loss loss : {Loss::huber, Loss::cauchy, Loss::tukey}) {
    for (const FitOptions& options :
         {FitOptions{.start = decay.typical, .loss = loss}, FitOptions{.loss = loss}}) {
      const BatchResult batch = fit_batch(decay.formula, stack.x, stack.curves, options);
      EXPECT_LT(batch.fitted_singly, 20) << to_string(loss);
      for (std::size_t k = 0; k < 10; ++k) {
        const FitResult single =
            fit(decay.formula, stack.x, std::span(stack.curves).subspan(60 * k, 60), options);
        for (const Estimate& each : single.parameters) {
          EXPECT_NEAR(batch[each.name].values[k], each.value, 0.2 * each.error);
          EXPECT_NEAR(batch[each.name].errors[k], each.error, 0.1 * each.error);
        }
      }
    }
  }
}

TEST(Batch, TakesSigmaWeightsRangesAndResponseFormulas) {
  const Stack stack(decay, 20, 40, 0.2, 4);
  std::vector<double> errors(stack.x.size());
  std::iota(errors.begin(), errors.end(), 1);
  expect_as_singles(decay.formula, stack, {.start = decay.typical, .sigma = errors});
  errors[3] = 0;
  expect_as_singles(decay.formula, stack, {.start = decay.typical, .weights = errors});
  expect_as_singles(decay.formula, stack, {.start = decay.typical, .range = Interval{1, 8}});
  expect_as_singles(decay.formula, stack, {.start = decay.typical, .where = "y > 6"});
  expect_as_singles("log(y - 2) ~ log(a*exp(-k*x) + c)", stack, {.start = decay.typical});
}

TEST(Batch, OneBadCurveChangesNoOtherByABit) {
  Stack stack(peak, 100, 30, 1, 5);
  const FitOptions options = {.start = peak.typical};
  const BatchResult clean = fit_batch(peak.formula, stack.x, stack.curves, options);
  std::fill_n(&stack.curves[30 * 3], 30, unknown);
  std::fill_n(&stack.curves[30 * 4], 30, 0);
  std::fill_n(&stack.curves[30 * 5], 30, 1e300);
  stack.curves[30 * 6 + 11] = infinity;
  const BatchResult spoilt = fit_batch(peak.formula, stack.x, stack.curves, options);
  EXPECT_EQ(spoilt.notes[3], FitNote::bad_data);
  EXPECT_EQ(spoilt.status[5], Status::not_finite);
  EXPECT_EQ(spoilt.notes[6], FitNote::rows_skipped);
  for (const std::size_t index : {4, 6})
    expect_as_single(spoilt, index, fit(peak.formula, stack.x, stack.curve(index), options));
  for (std::size_t index = 7; index < 100; ++index) {
    EXPECT_EQ(spoilt["m"].values[index], clean["m"].values[index]);
    EXPECT_EQ(spoilt["m"].errors[index], clean["m"].errors[index]);
  }
}

TEST(Batch, HasTheSameBitsOnAnyNumberOfThreads) {
  const Stack stack(peak, 1500, 40, 1, 6, 0.5);
  const auto centres = [&](int threads) {
    return fit_batch(peak.formula, stack.x, stack.curves, {.threads = threads})["m"].values;
  };
  EXPECT_EQ(centres(1), centres(2));
}

TEST(Batch, CallsNeitherAPlateauNorASaddleAMinimum) {
  const FitOptions far = {.start = {30, 90, 0.9, 4}, .method = "lm"};
  const Stack stack(peak, 9, 41, 1, 7);
  const BatchResult lost = expect_as_singles(peak.formula, stack, far);
  EXPECT_EQ(std::ranges::count(lost.status, Status::converged), 0);

  // Midway between twin peaks, the slope along the centre is zero by symmetry.
  std::vector<double> twins;
  twins.reserve(stack.x.size());
  for (const double x : stack.x)
    twins.push_back(peak.value(x, {1, 3.5, 1, 0}) + peak.value(x, {1, 6.5, 1, 0}));
  const FitOptions between = {.start = {{"a", 1}, {"m", 5}}, .fix = {{"s", 0.5}, {"c", 0}}};
  EXPECT_GT(std::abs(fit_batch(peak.formula, stack.x, twins, between)["m"].values[0] - 5), 1);
}

TEST(Batch, KeepsTheSignOfAWidthsStart) {
  const Stack stack(peak, 200, 60, 0.3, 14, 0.5);
  const BatchResult batch =
      fit_batch("a/(1 + ((x - m)/s)^2) + c", stack.x, stack.curves, {.start = peak.typical});
  EXPECT_GT(std::ranges::min(batch["s"].values), 0);
}

TEST(Batch, KeepsACentreThatPassesThroughZeroInTheLanes) {
  Stack stack(peak, 50, 60, 0.3, 15);
  for (double& x : stack.x) x -= 5;
  EXPECT_EQ(expect_as_singles(peak.formula, stack, {.start = {30, 0.1, 0.9, 4}}).fitted_singly, 0);
}

TEST(Batch, RedoesIllConditionedFitsSingly) {
  Stack stack(decay, 10, 40, 0.1, 8);
  for (double& x : stack.x) x += 1000;
  EXPECT_EQ(expect_as_singles("a + b*x + c*x^2 + d*x^3", stack, {}).fitted_singly, 10);
}

TEST(Batch, VerifiesExactDataInTheLanes) {
  const Stack stack(peak, 50, 40, 0, 9);
  const BatchResult batch = fit_batch(peak.formula, stack.x, stack.curves, {.start = peak.typical});
  EXPECT_EQ(batch.fitted_singly, 0);
  EXPECT_LT(std::ranges::max(batch.objective), 1e-22);
}

TEST(Batch, FindsStartsAsWellAsASearchOfEachCurve) {
  for (const Family& family : {decay, peak, ringing}) {
    const Stack stack(family, 250, 80, 1, 10, 0.7);
    const Model model(family.formula);
    const BatchResult batch = fit_batch(model, stack.x, stack.curves);
    EXPECT_LT(batch.fitted_singly, 80) << family.formula;
    for (std::size_t index = 0; index < batch.size(); ++index)
      EXPECT_LE(batch.objective[index], 1.0001 * fit(model, stack.x, stack.curve(index)).objective)
          << family.formula;
  }
}

TEST(Batch, FitsLambdasCallbacksAndModelsAcrossRows) {
  const Stack stack(decay, 30, 30, 0.3, 11);
  const auto traced = [](auto x, auto p) { return p[0] * exp(-p[1] * x) + p[2]; };
  const auto opaque = [](double x, std::span<const double> p) {
    return p[0] * std::exp(-p[1] * x) + p[2];
  };
  const FitOptions options = {.start = decay.typical};
  const BatchResult first = fit_batch(traced, stack.x, stack.curves, options);
  const BatchResult second = fit_batch(opaque, stack.x, stack.curves, options);
  for (std::size_t index = 0; index < first.size(); ++index)
    EXPECT_NEAR(first["p1"].values[index], second["p1"].values[index],
                1e-3 * first["p1"].errors[index]);
  expect_as_singles("b - cumsum(a*exp(-k*x))", stack, {});
}

TEST(Batch, RefusesWhatIsWrongForEveryFit) {
  const Stack stack(decay, 3, 10, 1, 12);
  const auto run = [&](const FitOptions& options) {
    return fit_batch(decay.formula, stack.x, stack.curves, options);
  };
  const std::vector<double> zeros(10);
  EXPECT_THROW(run({.start = {{"q", 1}}}), InputError);
  EXPECT_THROW(run({.sigma = zeros}), InputError);
  EXPECT_THROW(run({.sigma = std::span(zeros).first(7)}), InputError);
  EXPECT_THROW(run({.range = Interval{20, 30}}), InputError);
  EXPECT_THROW(run({.tolerance = 2}), InputError);
}

TEST(Batch, KeepsWhatWasDoneBeforeAnInterruption) {
  static std::size_t checks = 0;
  const Stack stack(decay, 3000, 40, 1, 13);
  set_interrupt_check([] { return ++checks > 3; });
  const BatchResult batch =
      fit_batch(decay.formula, stack.x, stack.curves, {.start = decay.typical, .threads = 1});
  set_interrupt_check([] { return false; });
  EXPECT_EQ(batch.status.front(), Status::converged);
  EXPECT_EQ(batch.status.back(), Status::interrupted);
}

}  // namespace
}  // namespace talweg
