// Contours, thinning, ticks and text, which are worked out before any back end runs.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <set>

#include "report/figure/layout.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/render.hpp"
#include "report/figure/thinning.hpp"
#include "report/landscape/survey.hpp"
#include "talweg/error.hpp"

namespace talweg::picture {
namespace {

using survey::contour;

template <class Height>
Surface sampled_surface(std::size_t count, const Height& height) {
  const std::vector<double> axis = survey::evenly_spaced({-2, 2}, count);
  Surface surface = {{axis, axis}};
  for (const double x : axis) {
    for (const double y : axis) surface.values.push_back(height(x, y));
  }
  return surface;
}

std::size_t pieces_of(const Series& line) {
  return std::ranges::count_if(line.x, [](double x) { return std::isnan(x); });
}

Figure figure_of(Series series, const FigureOptions& options = {}) {
  return finished({.panels = {{.series = {std::move(series)}}}}, options);
}

TEST(Contours, AnEllipseIsOneClosedLineOfTheRightArea) {
  const Series line =
      contour(sampled_surface(101, [](double x, double y) { return x * x + 4 * y * y; }), 2.01);
  ASSERT_EQ(pieces_of(line), 1U);
  double area = 0;
  for (std::size_t k = 1; k + 1 < line.x.size(); ++k) {
    EXPECT_NEAR(line.x[k] * line.x[k] + 4 * line.y[k] * line.y[k], 2.01, 2e-3);
    area += (line.x[k - 1] * line.y[k] - line.x[k] * line.y[k - 1]) / 2;
  }
  EXPECT_EQ(line.x[0], line.x[line.x.size() - 2]);
  EXPECT_NEAR(std::abs(area), std::numbers::pi * 2.01 / 2, 5e-3);
}

TEST(Contours, TheBranchesAtASaddleDoNotJoin) {
  for (const double level : {1e-4, -1e-4}) {
    const Series line = contour(sampled_surface(20, std::multiplies()), level);
    ASSERT_EQ(pieces_of(line), 2U);
    for (std::size_t k = 1; k < line.x.size(); ++k) EXPECT_FALSE(line.x[k] * line.x[k - 1] < 0);
  }
}

TEST(Contours, ALineStopsWhereTheSurfaceIsUndefined) {
  const Series line = contour(
      sampled_surface(40, [](double x, double y) { return x < 0 ? unknown : std::hypot(x, y); }),
      1);
  ASSERT_EQ(pieces_of(line), 1U);
  EXPECT_EQ(std::ranges::count_if(line.x, [](double x) { return x < 0; }), 0);
}

TEST(Thinning, AMillionPointsKeepTheirExtremesAndEveryLonePoint) {
  std::mt19937_64 engine(1);
  std::uniform_real_distribution<double> noise(-1, 1);
  Series cloud = {.mark = Mark::points};
  for (int k = 0; k < 1'000'000; ++k) {
    cloud.x.push_back(noise(engine));
    cloud.y.push_back(noise(engine));
  }
  const std::vector<double> lone = {9, -7, 4};
  for (std::size_t k = 0; k < lone.size(); ++k) {
    cloud.x[1000 + k] = 0.25;
    cloud.y[1000 + k] = lone[k];
  }
  const Figure figure = figure_of(cloud);
  const Series& kept = figure.panels[0].series.back();
  EXPECT_LT(kept.x.size() + figure.panels[0].series[0].x.size(), 5000U);
  for (const double y : lone) EXPECT_EQ(std::ranges::count(kept.y, y), 1);
  EXPECT_EQ(std::ranges::min(kept.x), std::ranges::min(cloud.x));
  EXPECT_EQ(std::ranges::max(kept.x), std::ranges::max(cloud.x));
  EXPECT_GT(figure.panels[0].y.limits.upper, 9);
}

TEST(Thinning, ALongCurveKeepsASpikeAndAGap) {
  Series curve = {.x = survey::evenly_spaced({0, 1}, 100'000),
                  .y = std::vector<double>(100'000, 1)};
  curve.y[31'415] = 50;
  curve.y[70'000] = unknown;
  const Series kept = figure_of(curve).panels[0].series.at(0);
  EXPECT_LT(kept.x.size(), longest_series);
  EXPECT_EQ(std::ranges::count(kept.y, 50), 1);
  EXPECT_EQ(std::ranges::count_if(kept.y, [](double y) { return std::isnan(y); }), 1);
}

TEST(Thinning, APathThatOscillatesIsDrawnOnce) {
  Series path;
  for (int k = 0; k < 100'000; ++k) {
    path.x.push_back(k % 2);
    path.y.push_back(1 - k % 2);
  }
  const Series kept = figure_of(path).panels[0].series.at(0);
  EXPECT_LT(kept.x.size(), 10U);
  EXPECT_EQ(kept.x.back(), 1);
}

TEST(Ticks, AreFewDistinctAndInsideForAnyRange) {
  std::mt19937_64 engine(2);
  std::uniform_real_distribution<double> unit(0, 1);
  for (int trial = 0; trial < 2000; ++trial) {
    const bool log = trial % 2 == 1;
    const double lower = std::pow(10, 500 * unit(engine) - 250) * (log || trial % 4 == 0 ? 1 : -1);
    const Axis axis = {
        .limits = {lower, lower + std::abs(lower) * std::pow(10, 40 * unit(engine) - 12)},
        .log = log};
    std::set<std::string> texts;
    for (const Tick& tick : marking(axis, 100 + 300 * unit(engine), trial % 3 == 0).ticks) {
      EXPECT_NEAR(Scale(axis).place(tick.at), 0.5, 0.502);
      EXPECT_TRUE(tick.text.empty() || texts.insert(tick.text).second) << tick.text;
      EXPECT_LT(text_width(tick.text, small_size), 70) << tick.text;
    }
    EXPECT_GE(texts.size(), 1U) << axis.limits.lower << " " << axis.limits.upper;
    EXPECT_LE(texts.size(), 12U);
  }
}

TEST(Ticks, AShortAxisStillShowsItsScale) {
  for (int k = 10; k < 100; ++k)
    EXPECT_GE(marking({.limits = {-0.001 * k, 0.001 * k}}, 60, false).ticks.size(), 2U) << k;
}

TEST(Ticks, WhatTheyLeaveOutIsInTheLabel) {
  EXPECT_EQ(marking({.label = "t", .limits = {1700000000, 1700000060}}, 400, true).label,
            "t − 1700000000");
  EXPECT_EQ(marking({.label = "I", .limits = {0, 5e-12}}, 400, true).label, "I  (×10⁻¹²)");
}

TEST(Ticks, ALongLabelIsBrokenOnceAndKeepsItsFactor) {
  const std::string label =
      marking({.label = std::string(300, 'W'), .limits = {0, 5e-12}}, 200, true).label;
  EXPECT_TRUE(label.ends_with("(×10⁻¹²)"));
  EXPECT_EQ(marking({.label = "aaaa bbbb cccc\ndddd", .limits = {0, 1}}, 60, true).label,
            "aaaa bbbb\ncccc dddd");
}

TEST(Figure, AFarPointThatIsNotFramedIsMarkedOnTheEdge) {
  const Series near = {.mark = Mark::points, .x = {1, 2}, .y = {0, 1}};
  const Series far = {
      .mark = Mark::points, .label = "odd", .x = {3, 90}, .y = {-1, 1e38}, .framed = false};
  const Panel panel = finished({.panels = {{.series = {near, far}}}}).panels[0];
  ASSERT_EQ(panel.series.size(), 3U);
  EXPECT_EQ(panel.series[1].y, std::vector<double>{-1});
  EXPECT_EQ(panel.series[2].label, "odd off the scale");
  EXPECT_NEAR(Scale(panel.y).place(panel.series[2].y.at(0)), 0.97, 0.03);
  EXPECT_LT(panel.y.limits.upper, 2);
  EXPECT_GT(panel.x.limits.upper, 90);
}

TEST(Figure, ALogarithmicAxisSaysWhatItHides) {
  const Figure figure =
      figure_of({.mark = Mark::points, .x = {1, 2, 3, 4}, .y = {10, 1, 0, -1}}, {.log_y = true});
  EXPECT_NE(figure.note.find("hides 2 points"), std::string::npos);
  EXPECT_GT(figure.panels[0].y.limits.lower, 0.5);
}

TEST(Figure, BadDescriptionsAndSizesAreRefused) {
  EXPECT_THROW((void)figure_of({.x = {1, 2}, .y = {1}}), InputError);
  EXPECT_THROW((void)figure_of({}, {.width = 500}), InputError);
  EXPECT_THROW((void)figure_of({}, {.dpi = unknown}), InputError);
  EXPECT_THROW((void)image_format("fit.jpg"), InputError);
}

TEST(Layout, NoTextOverlapsAnotherOrLeavesThePage) {
  const std::string wordy(300, 'W');
  Figure figure = {.title = wordy, .note = wordy, .columns = 2, .width = 7, .height = 6};
  for (const double scale : {1e-9, 1.0, 123456.0}) {
    const Series line = {
        .label = std::to_string(scale) + wordy, .x = {-scale, scale}, .y = {-scale, scale}};
    figure.panels.push_back(
        {.title = wordy, .x = {.label = wordy}, .y = {.label = "y"}, .series = {line}});
  }
  figure = finished(figure);
  const Layout page = lay_out(figure);
  std::vector<Box> boxes;
  boxes.reserve(page.panels.size() + page.texts.size());
  for (const PlacedPanel& placed : page.panels) boxes.push_back(placed.box);
  for (const PlacedText& text : page.texts) {
    const double width = text_width(text.text, text.size);
    const double left = text.x - (text.setting == Setting::from_left    ? 0
                                  : text.setting == Setting::from_right ? width
                                                                        : width / 2);
    const double half = text.size / 2;
    const Box box = text.setting == Setting::upright
                        ? Box{text.x - half, text.y - width / 2, text.x + half, text.y + width / 2}
                        : Box{left, text.y - half, left + width, text.y + half};
    EXPECT_TRUE(box.left >= 0 && box.bottom >= 0 && box.right <= page.width &&
                box.top <= page.height)
        << text.text;
    for (const Box& other : boxes)
      EXPECT_TRUE(box.left >= other.right || box.right <= other.left || box.bottom >= other.top ||
                  box.top <= other.bottom)
          << text.text;
    boxes.push_back(box);
  }
}

TEST(Lettering, BrokenBytesAndControlCharactersAreReplaced) {
  EXPECT_EQ(legible("a\xff\x1b[2Jµ\xc2\x9b\xed\xa0\x80"), R"(a\xFF [2Jµ\xC2\x9B\xED\xA0\x80)");
  EXPECT_EQ(legible("\xe2<\xe2\x82"), R"(\xE2<\xE2\x82)");
  EXPECT_EQ(markup_text("<b>&'"), "&#x3c;b&#x3e;&#x26;&#x27;");
}

TEST(Terminal, APointIsInTheRowAndTheColumnOfItsTicks) {
  const Panel panel = {.x = {.limits = {0, 1}, .ticks = {{0.25, "u"}}},
                       .y = {.limits = {0, 1}, .ticks = {{0.75, "v"}}},
                       .series = {{.mark = Mark::points, .x = {0.25}, .y = {0.75}}}};
  const std::string text = render({.panels = {panel}}, ImageFormat::text);
  const auto line_start = [&](char c) { return text.rfind('\n', text.find(c)); };
  EXPECT_EQ(line_start('o'), line_start('v'));
  EXPECT_EQ(text.find('o') - line_start('o'), text.find('u') - line_start('u'));
}

TEST(Gnuplot, AStringHoldsNothingThatRuns) {
  EXPECT_EQ(gnuplot_string("`a` @b \"c\" \\\n"), R"("\140a\140 \100b \042c\042 \134\012")");
}

TEST(Gnuplot, ALineToAFarPointIsCutAtTheBox) {
  const Panel panel = {.x = {.limits = {0, 1}}, .y = {.limits = {0, 1}}};
  EXPECT_EQ(series_data({.x = {0.5, 2e200}, .y = {0.5, 1e200}}, panel),
            "0.50000 0.50000\n1.00000 0.75000\n");
}

}  // namespace
}  // namespace talweg::picture
