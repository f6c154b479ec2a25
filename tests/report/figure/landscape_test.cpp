// Landscapes against closed forms.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "talweg/error.hpp"
#include "talweg/pictures.hpp"

namespace talweg {
namespace {

const picture::Series& series_labelled(const Figure& figure, const std::string& label) {
  const auto& all = figure.panels.at(0).series;
  return all.at(std::ranges::find(all, label, &picture::Series::label) - all.begin());
}

struct NoisyLine {
  explicit NoisyLine(double origin) {
    std::mt19937_64 engine(3);
    std::uniform_real_distribution<double> noise(-0.3, 0.3);
    for (int k = 0; k < 13; ++k) {
      x.push_back(origin + k / 4.0);
      y.push_back(1 + 2 * k / 4.0 + noise(engine));
    }
  }
  [[nodiscard]] Data data() const { return {{"x", x}, {"y", y}}; }

  std::vector<double> x;
  std::vector<double> y;
};

TEST(Landscape, FindsHimmelblausFourMinima) {
  const Landscape land =
      landscape("(x^2 + y - 11)^2 + (x + y^2 - 7)^2", {.box = {{-5, 5}}}, {.resolution = 41});
  ASSERT_EQ(land.minima.size(), 4U);
  for (const double x : {3.0, -2.805118, -3.779310, 3.584428})
    EXPECT_TRUE(std::ranges::any_of(
        land.minima, [&](const LocalMinimum& m) { return std::abs(m.x[0] - x) < 1e-5; }));
  EXPECT_EQ(land.surface.values[1],
            std::pow(25 - 4.75 - 11, 2) + std::pow(-5 + 4.75 * 4.75 - 7, 2));
  EXPECT_TRUE(land.paths.empty());
}

TEST(Landscape, APathIsTheTextbooksAndXLiesAcross) {
  const Landscape land = landscape("5*y^2 + x^2", {.start = {{"x", 4}, {"y", 1}}, .step = 0.15},
                                   {.resolution = 11, .methods = {Method::gd}});
  EXPECT_EQ(land.names, (std::vector<std::string>{"x", "y"}));
  EXPECT_NEAR(land.paths.at(0).trace[3][0], 4 * std::pow(0.7, 3), 1e-12);
  EXPECT_NEAR(land.paths.at(0).trace[3][1], std::pow(-0.5, 3), 1e-12);
}

TEST(Landscape, MarksTheMaximumThatAConstraintAllows) {
  const Landscape land = landscape("x*y", {.box = {{0, 4}}, .subject_to = {"x + 2*y <= 4"}},
                                   {.resolution = 21, .goal = Goal::maximize});
  ASSERT_FALSE(land.minima.empty());
  EXPECT_NEAR(land.minima[0].x[0], 2, 1e-6);
  EXPECT_NEAR(land.minima[0].objective, 2, 1e-6);
  const Figure figure = album({&land, 1}).figure();
  const picture::Series& edge = series_labelled(figure, "constraint");
  for (std::size_t k = 0; k + 1 < edge.x.size(); ++k)
    EXPECT_NEAR(edge.x[k] + 2 * edge.y[k], 4, 1e-9);
}

TEST(Landscape, OtherVariablesAreHeldAtTheAnswer) {
  const Landscape land = landscape("(a - 1)^2 + (b - c)^2 + (c - 3)^2", {},
                                   {.axes = {"b"}, .view = {{"b", 0, 4}}, .resolution = 5});
  EXPECT_NEAR(land.surface.values[0], 9, 1e-6);
  EXPECT_NEAR(land.minima.at(0).x[0], 3, 1e-6);
  EXPECT_NE(land.others.find("a and c"), std::string::npos);
}

TEST(Landscape, GradientArrowsPointDownhill) {
  const Landscape land = landscape("x^2 + 5*y^2", {.box = {{-1, 1}}}, {.resolution = 51});
  const Figure figure = album({&land, 1}).figure("gradient");
  const picture::Series& arrows = series_labelled(figure, "negative gradient");
  ASSERT_GT(arrows.x.size(), 200U);
  for (std::size_t k = 0; k < arrows.x.size(); ++k) {
    const double x = (arrows.x[k] + arrows.x_end[k]) / 2;
    const double y = (arrows.y[k] + arrows.y_end[k]) / 2;
    const double dx = arrows.x_end[k] - arrows.x[k];
    const double dy = arrows.y_end[k] - arrows.y[k];
    EXPECT_NEAR((dx * x + dy * 5 * y) / std::hypot(dx, dy), -std::hypot(x, 5 * y), 1e-9);
  }
}

// For a linear model the region is the ellipse d'·C⁻¹·d = 2·F(2, n - p), with C the covariance of
// the pair. The far origin makes it much thinner than a cell of the grid.
TEST(FitLandscape, TheJointRegionOfALinearModelIsItsEllipse) {
  for (const double origin : {0.0, 100.0}) {
    const NoisyLine points(origin);
    const Model model("a + b*x + c*x^2");
    const FitResult result = fit(model, points.data());
    const std::vector<Landscape> lands =
        fit_landscapes(model, points.data(), {}, {.axes = {"a", "b"}, .resolution = 21});
    const Figure figure = album(lands).figure();
    const picture::Series& edge = series_labelled(figure, "95% joint region");
    ASSERT_GT(edge.x.size(), 30U);
    const double rho = result.correlation(0, 1);
    for (std::size_t k = 0; k + 1 < edge.x.size(); ++k) {
      const double u = (edge.x[k] - result["a"].value) / result["a"].error;
      const double v = (edge.y[k] - result["b"].value) / result["b"].error;
      EXPECT_NEAR((u * u - 2 * rho * u * v + v * v) / (1 - rho * rho), 2 * 4.102821, 0.02);
    }
  }
}

TEST(FitLandscape, KnownErrorsUseChiSquareAndASliceHasNoRegion) {
  const NoisyLine points(0);
  const std::vector<double> sigma(points.x.size(), 0.2);
  const Landscape land =
      fit_landscapes("a + b*x", points.data(), {.sigma = sigma}, {.resolution = 5})[0];
  EXPECT_NEAR(land.regions.at(1).objective - land.minima.at(0).objective, 5.991465, 1e-5);
  EXPECT_TRUE(
      fit_landscapes("a + b*x + c*x^2", points.data(), {}, {.resolution = 5, .slice = true})[0]
          .regions.empty());
}

TEST(FitLandscape, EachLossIsItsOwnSumOverOneView) {
  NoisyLine points(0);
  points.y[11] += 20;
  const std::vector<Landscape> lands =
      fit_landscapes("a + b*x", points.data(), {.start = {1, 2}, .loss_scale = 0.5},
                     {.view = {{"a", 0.5, 3}, {"b", 2, 6}},
                      .resolution = 9,
                      .losses = {Loss::squares, Loss::welsch}});
  double squares = 0;
  double welsch = 0;
  for (std::size_t k = 0; k < points.x.size(); ++k) {
    const double residual = 0.5 + 2 * points.x[k] - points.y[k];
    squares += residual * residual;
    welsch += 0.25 * (1 - std::exp(-residual * residual / 0.25));
  }
  EXPECT_NEAR(lands.at(0).surface.values[0], squares, 1e-9);
  EXPECT_NEAR(lands.at(1).surface.values[0], welsch, 1e-9);
}

TEST(Landscape, APoleDoesNotFlattenACurve) {
  const Landscape land = landscape("1/x + x", {}, {.view = {{"x", 1e-9, 4}}});
  const Interval shown = album({&land, 1}).figure().panels.at(0).y.limits;
  EXPECT_LT(shown.lower, 2);
  EXPECT_LT(shown.upper, 20);
}

TEST(Landscape, BadRequestsAreRefused) {
  EXPECT_THROW((void)landscape("x^2", {}, {.axes = {"z"}}), InputError);
  EXPECT_THROW((void)landscape("x^2", {}, {.view = {{"x", 2, 1}}}), InputError);
  EXPECT_THROW((void)landscape("x^2 + y^2", {}, {.resolution = 100'000}), InputError);
  EXPECT_THROW((void)landscape("sqrt(x)", {}, {.view = {{"x", -2, -1}}}), InputError);
}

}  // namespace
}  // namespace talweg
