// Finding and measuring peaks in spectra whose truth is known.
#include "talweg/peaks.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "core/random.hpp"
#include "talweg/error.hpp"

namespace talweg {
namespace {

double bell(double x, double height, double center, double fwhm) {
  return height * std::exp2(-4 * std::pow((x - center) / fwhm, 2));
}

double cauchy(double x, double height, double center, double fwhm) {
  return height / (1 + 4 * std::pow((x - center) / fwhm, 2));
}

// A Gaussian of deviation 1.5 at 40, with a tail of this length.
double tailed(double x, double tau) {
  const double u = (x - 40) / 1.5 * (tau > 0 ? 1 : -1);
  const double s = 1.5 / std::abs(tau);
  return std::exp(s * s / 2 - s * u) * std::erfc((s - u) / std::numbers::sqrt2);
}

struct Sampled {
  Sampled(const std::function<double(double)>& curve, double noise, std::uint64_t seed = 1,
          std::size_t rows = 500) {
    Random random(seed);
    for (std::size_t row = 0; row < rows; ++row) {
      x.push_back(100.0 * row / (rows - 1));
      y.push_back(curve(x.back()) + noise * random.normal());
    }
  }

  [[nodiscard]] PeaksResult fit(const PeaksOptions& options = {}) const {
    return peaks(x, y, options);
  }

  std::vector<double> x;
  std::vector<double> y;
};

void expect_near_truth(const Estimate& estimate, double truth) {
  EXPECT_NEAR(estimate.value, truth, 4 * estimate.error) << estimate.name;
}

double three_bells(double x) {
  return 1 + 0.004 * x + bell(x, 1, 30, 5) + bell(x, 0.4, 34.5, 5) + bell(x, 0.6, 70, 5);
}

TEST(Peaks, FindsAShoulderAndTheShapeAndTheBaseline) {
  const PeaksResult result = Sampled(three_bells, 0.005).fit();
  ASSERT_TRUE(result.converged());
  ASSERT_EQ(result.peaks.size(), 3);
  EXPECT_EQ(result.shape, PeakShape::gaussian);
  EXPECT_EQ(to_string(result.baseline), "linear");
  expect_near_truth(result.peaks[1].center, 34.5);
  expect_near_truth(result.peaks[1].height, 0.4);
  expect_near_truth(result.peaks[1].fwhm, 5);
  expect_near_truth(result.peaks[1].area, 0.4 * 5 * 1.0644670194);
}

TEST(Peaks, CountsSeededSpectra) {
  int right = 0;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    Random random(seed);
    std::vector<std::array<double, 3>> lines;
    for (double at = 8; lines.size() <= seed % 12; at += random.uniform(3, 7.5))
      lines.push_back({random.uniform(0.2, 1), at, random.uniform(1.5, 3)});
    const auto curve = [&](double x) {
      double total = std::exp(-x / 60);
      for (const auto& [top, at, fwhm] : lines)
        total += (seed % 2 == 0 ? bell : cauchy)(x, top, at, fwhm);
      return total;
    };
    right += static_cast<int>(Sampled(curve, 0.01, seed, 600).fit().peaks.size() == lines.size());
  }
  EXPECT_GE(right, 23);
}

TEST(Peaks, NoiseHoldsNone) {
  int wrong = 0;
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Sampled noise([](double) { return 0; }, 1, seed, seed % 2 == 0 ? 80 : 700);
    // Half of the long ones are correlated.
    for (std::size_t row = 1; seed % 4 == 1 && row < noise.y.size(); ++row)
      noise.y[row] += 0.7 * noise.y[row - 1];
    const PeaksResult result = noise.fit();
    EXPECT_TRUE(result.converged());
    wrong += static_cast<int>(!result.peaks.empty());
  }
  EXPECT_LE(wrong, 1);
}

TEST(Peaks, ARandomWalkSeldomHoldsAny) {
  int wrong = 0;
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    Sampled walk([](double) { return 0; }, 1, seed, 300);
    std::partial_sum(walk.y.begin(), walk.y.end(), walk.y.begin());
    wrong += static_cast<int>(!walk.fit().peaks.empty());
  }
  EXPECT_LE(wrong, 4);
}

TEST(Peaks, SparseCountsHoldNone) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    Random random(seed);
    Sampled counts([](double) { return 0; }, 0);
    for (int event = 0; event < 100; ++event) ++counts.y[random.below(counts.y.size())];
    EXPECT_TRUE(counts.fit().peaks.empty()) << seed;
  }
}

TEST(Peaks, SharpLinesInAClusterAreNotTakenForNoise) {
  const auto multiplet = [](double x) {
    double total = 0;
    for (int k = 0; k < 6; ++k) total += cauchy(x, 1 + k % 3, 50.03 + 1.1 * k, 0.3);
    return total;
  };
  EXPECT_EQ(Sampled(multiplet, 0.002).fit().peaks.size(), 6);
}

TEST(Peaks, MeasuresATailedPeakOnItsCurve) {
  for (const double tau : {4, -4}) {
    const Sampled exact([&](double x) { return tailed(x, tau); }, 0, 1, 100'001);
    const auto top = std::ranges::max_element(exact.y);
    const auto above = std::ranges::count_if(exact.y, [&](double y) { return y > *top / 2; });
    const PeaksResult result = Sampled([&](double x) { return tailed(x, tau); }, 0.003).fit();
    ASSERT_EQ(result.peaks.size(), 1);
    EXPECT_EQ(result.shape, PeakShape::emg);
    expect_near_truth(result.peaks[0].center, exact.x[top - exact.y.begin()]);
    expect_near_truth(result.peaks[0].height, *top);
    expect_near_truth(result.peaks[0].fwhm, 1e-3 * above);
    expect_near_truth(result.peaks[0].area, 8);
  }
}

TEST(Peaks, ErrorsOfMeasuresMatchTheirScatter) {
  for (const PeakShape shape : {PeakShape::voigt, PeakShape::emg}) {
    const auto curve = [&](double x) {
      return shape == PeakShape::emg ? tailed(x, 4) : bell(x, 0.5, 40, 6) + cauchy(x, 0.5, 40, 6);
    };
    constexpr int trials = 80;
    std::array<std::array<double, 3>, 4> sums = {};
    for (int seed = 0; seed < trials; ++seed) {
      const Peak peak =
          Sampled(curve, 0.02, seed, 150)
              .fit({.count = 1, .shape = shape, .baseline = baseline_named("constant")})
              .peaks.at(0);
      for (std::size_t k = 0; k < 4; ++k) {
        const Estimate measure = peak.estimates()[k];
        sums[k][0] += measure.value / trials;
        sums[k][1] += measure.value * measure.value / trials;
        sums[k][2] += measure.error / trials;
      }
    }
    for (const auto& [mean, square, error] : sums)
      EXPECT_NEAR(std::sqrt(square - mean * mean) / error, 1, 0.25);
  }
}

TEST(Peaks, UnitsAndOrderOfRowsChangeNothing) {
  Sampled spectrum(three_bells, 0.005);
  const PeaksResult plain = spectrum.fit();
  for (double& x : spectrum.x) x = 2e9 - 1e3 * x;
  for (double& y : spectrum.y) y *= 1e-12;
  std::ranges::rotate(spectrum.x, spectrum.x.begin() + 150);
  std::ranges::rotate(spectrum.y, spectrum.y.begin() + 150);
  const PeaksResult scaled = spectrum.fit();
  ASSERT_EQ(scaled.peaks.size(), 3);
  EXPECT_NEAR(scaled.objective * 1e24 / plain.objective, 1, 1e-6);
  EXPECT_NEAR(scaled.peaks[0].area.value * 1e9 / plain.peaks[2].area.value, 1, 1e-5);
}

TEST(Peaks, FitsDipsWhereTheyAreClearOrAskedFor) {
  const Sampled dips([](double x) { return 1 - cauchy(x, 0.5, 30, 2) - cauchy(x, 0.2, 60, 3); },
                     0.005);
  const PeaksResult result = dips.fit({.direction = PeakDirection::down});
  ASSERT_EQ(result.peaks.size(), 2);
  expect_near_truth(result.peaks[0].height, -0.5);
  const PeaksResult unasked = dips.fit();
  EXPECT_TRUE(unasked.warns("dips"));
  EXPECT_EQ(unasked.objective, result.objective);
  const PeaksResult upward = dips.fit({.count = 2, .direction = PeakDirection::up});
  for (const Peak& peak : upward.peaks) EXPECT_GE(peak.height.value, 0);

  const Sampled mixed([](double x) { return bell(x, 1, 30, 4) - bell(x, 0.5, 60, 4); }, 0.01);
  const PeaksResult both = mixed.fit({.direction = PeakDirection::both});
  ASSERT_EQ(both.peaks.size(), 2);
  expect_near_truth(both.peaks[1].height, -0.5);
}

void expect_three_bells(const PeaksResult& result) {
  ASSERT_TRUE(result.converged());
  ASSERT_EQ(result.peaks.size(), 3);
  expect_near_truth(result.peaks[0].height, 1);
  expect_near_truth(result.peaks[2].height, 0.6);
  expect_near_truth(result.peaks[2].fwhm, 5);
}

TEST(Peaks, SpikesAndDeadRowsAreLeftOut) {
  Sampled spectrum(three_bells, 0.005);
  for (const auto& [row, jump] :
       {std::pair(40, 3.0), {150, 0.5}, {260, 2.0}, {261, 1.0}, {420, -1.0}})
    spectrum.y[row] += jump;
  const PeaksResult result = spectrum.fit();
  expect_three_bells(result);
  EXPECT_TRUE(result.warns("spikes"));
  EXPECT_EQ(result.points, 495);
  EXPECT_NEAR(fit(result.model, spectrum.x, spectrum.y, result.refit).objective, result.objective,
              1e-10);
  EXPECT_EQ(spectrum.fit({.count = 3, .all_rows = true}).points, 500);
}

TEST(Peaks, LinesOfOneRowArePeaksWhereThereAreNoOthers) {
  Sampled sticks([](double) { return 0; }, 0.01);
  for (const int row : {50, 200, 333}) sticks.y[row] += 1;
  const PeaksResult result = sticks.fit();
  EXPECT_EQ(result.peaks.size(), 3);
  EXPECT_EQ(result.points, 500);
}

TEST(Peaks, AClippedPeakIsMeasuredFromItsSides) {
  Sampled spectrum(three_bells, 0.005);
  for (double& y : spectrum.y) y = std::min(y, 1.95);
  const PeaksResult result = spectrum.fit();
  expect_three_bells(result);
  EXPECT_TRUE(result.warns("clipped"));

  Sampled rounded(three_bells, 0, 1, 2000);
  for (double& y : rounded.y) y = std::round(100 * y) / 100;
  EXPECT_EQ(rounded.fit().points, 2000);
}

TEST(Peaks, ASteepEndIsBaseline) {
  for (const auto& slope :
       std::vector<std::function<double(double)>>{[](double x) { return 20 * std::exp(-x / 15); },
                                                  [](double x) { return cauchy(x, 50, -3, 3); },
                                                  [](double x) { return bell(x, 2, 104, 10); }}) {
    const Sampled spectrum([&](double x) { return three_bells(x) + slope(x); }, 0.005);
    for (const PeaksOptions& options : {PeaksOptions{}, PeaksOptions{.count = 3}}) {
      const PeaksResult result = spectrum.fit(options);
      expect_three_bells(result);
      EXPECT_NEAR(result.baseline_curve(spectrum.x)[5] / (1.004 + slope(spectrum.x[5])), 1, 0.01);
    }
  }
}

TEST(Peaks, ASmoothBackgroundHoldsNoneHoweverSlightTheNoise) {
  for (const double rate : {0.02, 0.05, 0.08}) {
    const double fwhm = 14 - 100 * rate;
    const auto curve = [&](double x) { return 3 * std::exp(-rate * x) + bell(x, 0.7, 55, fwhm); };
    for (const std::size_t rows : {120, 400}) {
      for (const double noise : {0.0, 1e-5, 1e-4}) {
        SCOPED_TRACE(testing::Message() << rate << ", " << rows << ", " << noise);
        const PeaksResult result = Sampled(curve, noise, 1, rows).fit();
        EXPECT_TRUE(result.converged());
        ASSERT_EQ(result.peaks.size(), 1);
        EXPECT_NEAR(result.peaks[0].height.value, 0.7, 1e-3);
      }
    }
  }
}

TEST(Peaks, LinesThatCoverAllTheRowsAreNeitherNoiseNorBaseline) {
  const auto comb = [](double x) {
    double total = 0;
    for (int k = 0; k < 25; ++k) total += bell(x, 1, 2 + 4 * k, 2.5);
    return total;
  };
  EXPECT_EQ(Sampled(comb, 0.01).fit().peaks.size(), 25);
  const auto bands = [](double x) {
    return bell(x, 0.6, 23, 20) + bell(x, 1, 50, 21) + bell(x, 0.7, 77, 19);
  };
  EXPECT_EQ(Sampled(bands, 0.02).fit().peaks.size(), 3);
}

TEST(Peaks, FarTailsLoseNoDigits) {
  const auto lines = [](double x) {
    double total = 0;
    for (int k = 0; k < 8; ++k) total += cauchy(x, 1 + k, 7 + 12 * k, 0.2);
    return total;
  };
  const PeaksResult result = Sampled(lines, 0, 1, 4000).fit({.fit = {.max_iterations = 1}});
  ASSERT_EQ(result.peaks.size(), 8);
  for (int k = 0; k < 8; ++k) EXPECT_NEAR(result.peaks[k].height.value, 1 + k, 1e-7);
}

TEST(Peaks, SharesWidths) {
  const PeaksResult result = Sampled(three_bells, 0.005).fit({.share = {"fwhm"}});
  ASSERT_EQ(result.peaks.size(), 3);
  expect_near_truth(result["fwhm"], 5);
  EXPECT_EQ(result.peaks[0].fwhm.value, result.peaks[2].fwhm.value);
}

TEST(Peaks, TiesDoublets) {
  const auto pair = [](double x, double top, double at) {
    return bell(x, top, at, 3) + bell(x, 0.5 * top, at + 12, 3);
  };
  const Sampled doublets([&](double x) { return 0.2 + pair(x, 1, 30) + pair(x, 0.4, 40); }, 0.005);
  for (const std::optional<double> ratio : {std::optional(0.5), std::optional<double>()}) {
    const PeaksResult result = doublets.fit({.doublet = Doublet{12, ratio}});
    ASSERT_EQ(result.peaks.size(), 4);
    EXPECT_NEAR(result.peaks[2].center.value - result.peaks[0].center.value, 12, 1e-12);
    expect_near_truth(result.peaks[3].height, 0.2);
    EXPECT_NEAR(result["ratio"].value, 0.5, 0.01);
  }
}

TEST(Peaks, AShirleyStepFollowsTheAreaUnderThePeaks) {
  const auto step = [](double x) { return 0.2 + 0.1 * std::erfc((50 - x) * 1.6651092223 / 6); };
  const PeaksResult result =
      Sampled([&](double x) { return bell(x, 1, 50, 6) + step(x); }, 0.003).fit();
  ASSERT_EQ(result.peaks.size(), 1);
  EXPECT_EQ(result.baseline.kind, Baseline::shirley);
  for (const double x : {52.0, 10.0, 140.0})
    EXPECT_NEAR(result.baseline_curve({&x, 1})[0], step(x), 0.003);
}

TEST(Peaks, TheFormulaRepeatsTheFitAndItsTermsAddUp) {
  const Sampled spectrum(three_bells, 0.005);
  for (const char* baseline : {"none", "constant", "poly:3", "spline", "spline:5", "shirley"}) {
    const PeaksResult result = spectrum.fit(
        {.count = 3, .shape = PeakShape::pseudo_voigt, .baseline = baseline_named(baseline)});
    ASSERT_TRUE(result.converged()) << baseline;
    EXPECT_NEAR(
        fit(result.model, spectrum.x, spectrum.y, result.refit).objective / result.objective, 1,
        1e-9);
    const std::vector<double> at = {33.3};
    double total = result.baseline_curve(at)[0];
    for (std::size_t k = 0; k < 3; ++k) total += result.peak_curve(k, at)[0];
    EXPECT_NEAR(total, result.predict(at)[0], 1e-12);
  }
}

TEST(Peaks, GivesTheCountThatIsAskedFor) {
  const Sampled spectrum(three_bells, 0.005);
  for (const std::size_t count : {0, 1, 2, 5})
    EXPECT_EQ(spectrum.fit({.count = count}).peaks.size(), count);
  EXPECT_NEAR(spectrum.fit({.count = 2}).peaks[1].center.value, 70, 0.1);
}

TEST(Peaks, APlacedPeakIsKeptBeforeATallerOne) {
  const PeaksResult result = Sampled(three_bells, 0.005).fit({.count = 1, .at = {71}});
  ASSERT_EQ(result.peaks.size(), 1);
  EXPECT_NEAR(result.peaks[0].center.value, 70, 0.1);
}

TEST(Peaks, OneBandThatFillsTheRangeIsAPeak) {
  const Sampled band([](double x) { return 0.1 + bell(x, 1, 48, 55); }, 0.005);
  for (const PeaksOptions& options : {PeaksOptions{}, PeaksOptions{.count = 1}}) {
    const PeaksResult result = band.fit(options);
    ASSERT_EQ(result.peaks.size(), 1);
    expect_near_truth(result.peaks[0].fwhm, 55);
  }
}

TEST(Peaks, LongSpectraAreFittedOnAllTheirRows) {
  const PeaksResult result = Sampled(three_bells, 0.05, 1, 30'000).fit();
  ASSERT_EQ(result.peaks.size(), 3);
  EXPECT_EQ(result.points, 30'000);
  expect_near_truth(result.peaks[2].fwhm, 5);
}

TEST(Peaks, FlatAndExactDataAreNoTrouble) {
  for (const double level : {0, 7}) {
    const PeaksResult result = Sampled([&](double) { return level; }, 0).fit();
    EXPECT_TRUE(result.converged());
    EXPECT_TRUE(result.peaks.empty());
  }
  const PeaksResult exact = Sampled(three_bells, 0).fit();
  ASSERT_EQ(exact.peaks.size(), 3);
  EXPECT_NEAR(exact.peaks[1].center.value, 34.5, 1e-8);
  const PeaksResult surplus =
      Sampled([](double x) { return bell(x, 1, 30, 5); }, 0).fit({.count = 2});
  const Peak spare =
      std::ranges::min(surplus.peaks, {}, [](const Peak& peak) { return peak.height.value; });
  EXPECT_EQ(spare.height.value, 0);
  EXPECT_TRUE(std::isnan(spare.center.error));
}

TEST(Peaks, RefusesWhatMakesNoSense) {
  const Sampled spectrum(three_bells, 0.005, 1, 20);
  for (const PeaksOptions& options :
       std::vector<PeaksOptions>{{.count = 7},
                                 {.count = 1000},
                                 {.baseline = Baseline{Baseline::polynomial, 13}},
                                 {.shape = PeakShape::gaussian, .share = {"eta"}},
                                 {.share = {"colour"}},
                                 {.count = 3, .doublet = Doublet{2}},
                                 {.doublet = Doublet{0}},
                                 {.doublet = Doublet{101}},
                                 {.doublet = Doublet{2, -1}}})
    EXPECT_THROW((void)spectrum.fit(options), InputError);
  EXPECT_THROW((void)peaks(std::vector(9, 1.0), std::vector(9, 2.0)), InputError);
  EXPECT_THROW((void)baseline_named("poly:1.5"), InputError);
  EXPECT_THROW((void)shape_named("square"), InputError);
}

}  // namespace
}  // namespace talweg
