// The sign, phase and order rules, applied to a point with no search.
#include "start/canonical.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <vector>

#include "core/random.hpp"

namespace talweg {
namespace {

using std::numbers::pi;
using Point = std::vector<double>;

// The response is noise, so the point is far from any minimum.
Point canonical(const Model& model, const Point& point, std::vector<char> may_change = {},
                const FitOptions& options = {}) {
  Random random(3);
  Point x(60);
  Point y(60);
  for (double& value : x) value = random.uniform(0, 10);
  for (double& value : y) value = random.normal();
  may_change.resize(point.size(), 1);
  const Data data = {{"x", x}, {"y", y}};
  return start::canonical_point(set_up(model, data, options), point, may_change);
}

void expect_near(const Point& found, const Point& wanted) {
  for (std::size_t i = 0; i < wanted.size(); ++i) EXPECT_NEAR(found[i], wanted[i], 1e-9) << i;
}

constexpr const char* wave = "a*sin(w*x + p)";
constexpr const char* two_areas = "a/s*exp(-((x - m)/s)^2) + b/t*exp(-((x - n)/t)^2)";

TEST(Canonical, AWaveGetsAPositiveFrequencyAndHeightAndASmallPhase) {
  expect_near(canonical(wave, {-2, -3, 4 * pi - 0.5}), {2, 3, 0.5});
  expect_near(canonical(wave, {-2, 3, 0.5}), {2, 3, 0.5 - pi});
}

TEST(Canonical, LikeTermsAreSortedAndWidthsMadePositive) {
  const Point found =
      canonical("a*exp(-((x - m)/s)^2) + b*exp(-((x - n)/t)^2)", {1, 7, -2, 3, 4, 1});
  expect_near(found, {3, 4, 1, 1, 7, 2});
}

TEST(Canonical, ACanonicalPointComesBackWithTheSameBits) {
  EXPECT_EQ(canonical(wave, {2, 3, 0.1}), (Point{2, 3, 0.1}));
}

TEST(Canonical, HeldParametersStayAndSoDoesWhatDependsOnThem) {
  expect_near(canonical(wave, {-2, 3, 0.5 + 2 * pi}, {0}), {-2, 3, 0.5});
  expect_near(canonical(wave, {-2, -3, 0.5}, {1, 0}), {2, -3, 0.5 - pi});
  expect_near(canonical(two_areas, {-1, -1, 3, -2, -2, 7}, {0}), {-1, -1, 3, 2, 2, 7});
}

TEST(Canonical, StartsAndBoundsComeFirst) {
  expect_near(canonical(wave, {2, 3, 0.5}, {}, {.start = {{"w", -1}}}), {2, -3, pi - 0.5});
  expect_near(canonical(wave, {-2, 3, 0.5}, {}, {.bounds = {{"a", -5, 0}}}), {-2, 3, 0.5});
}

}  // namespace
}  // namespace talweg
