// One of two responses against the other: complex data in the complex plane, or a phase portrait.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/fail.hpp"
#include "report/figure/fit_panels.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"
#include "report/landscape/survey.hpp"

namespace talweg::picture {
namespace {

// Whether the real part is the first response or the second; nothing for other responses.
std::optional<std::size_t> place_of_real_part(const FitResult& result) {
  const std::span<const std::string> labels = response_labels(*result.prepared);
  if (labels.size() != 2) return {};
  if (labels[0].ends_with(".real") && labels[1].ends_with(".imag")) return 0;
  const std::size_t real = result.model.rfind("real(");
  const std::size_t imaginary = result.model.rfind("imag(");
  if (real == std::string::npos || imaginary == std::string::npos) return {};
  return real < imaginary ? 0 : 1;
}

// The rows of each that have the same predictors, in rising order of those. An empty cell has
// dropped only its own response.
std::vector<std::pair<std::size_t, std::size_t>> paired_rows(const DrawnRows& across,
                                                             const DrawnRows& up) {
  const auto key_of = [](const DrawnRows& rows, std::size_t row) {
    std::vector<double> key;
    key.reserve(rows.predictors.size());
    for (const Column& predictor : rows.predictors) key.push_back(predictor.values[row]);
    return key;
  };
  std::multimap<std::vector<double>, std::size_t> waiting;
  for (std::size_t row = 0; row < up.x.size(); ++row) waiting.emplace(key_of(up, row), row);
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t row = 0; row < across.x.size(); ++row) {
    const std::vector<double> key = key_of(across, row);
    const auto partner = waiting.lower_bound(key);
    if (partner == waiting.end() || partner->first != key) continue;
    pairs.emplace_back(row, partner->second);
    waiting.erase(partner);
  }
  std::ranges::stable_sort(pairs, {}, [&](const auto& pair) { return across.x[pair.first]; });
  return pairs;
}

// Several points between each row and the next, so the curve is smooth however the rows are spaced.
std::vector<double> refined_abscissae(std::vector<double> x) {
  constexpr std::size_t wanted = 1500;
  std::ranges::sort(x);
  const std::size_t parts = wanted / x.size() + 1;
  std::vector<double> refined;
  for (std::size_t k = 0; k + 1 < x.size(); ++k) {
    for (std::size_t part = 0; part < parts; ++part) {
      refined.push_back(
          std::lerp(x[k], x[k + 1], static_cast<double>(part) / static_cast<double>(parts)));
    }
  }
  refined.push_back(x.back());
  return refined;
}

// Widens the shorter axis, so that a unit has the same length along both and a circle is round.
void equalize(Panel& panel) {
  constexpr double with_margins = 1.1;
  Interval x = {infinity, -infinity};
  Interval y = x;
  for (const Series& series : panel.series) {
    x = survey::hull(x, extent_of(series.x, false));
    y = survey::hull(y, extent_of(series.y, false));
  }
  const double width = x.upper - x.lower;
  const double height = y.upper - y.lower;
  if (!(width > 0 && height > 0)) return;
  panel.aspect = std::clamp(height / width, 0.45, 1.0);
  const double reach = with_margins * std::max(width, height / panel.aspect) / 2;
  const auto around = [](Interval range, double half) {
    return Interval{std::midpoint(range.lower, range.upper) - half,
                    std::midpoint(range.lower, range.upper) + half};
  };
  panel.x.limits = around(x, reach);
  panel.y.limits = around(y, reach * panel.aspect);
}

Panel plane_panel(const FitScene& scene, const DrawnRows& across, const DrawnRows& up) {
  Series misses = {.label = "residuals", .style = {.color = grey, .width = 0.7}};
  Series points = {Mark::points, "data"};
  Series curve = {.label = scene.curve_name(), .style = curve_style};
  for (const auto& [i, j] : paired_rows(across, up)) {
    points.x.push_back(across.response[i]);
    points.y.push_back(up.response[j]);
    curve.x.push_back(across.bands.value[i]);
    curve.y.push_back(up.bands.value[j]);
    add_segment({points.x.back(), curve.x.back()}, {points.y.back(), curve.y.back()}, misses);
  }
  if (points.x.empty()) fail("no row has both responses, so there is nothing to draw in a plane");
  points.style = points_style(points.x.size());
  if (points.x.size() > most_dark_points) misses = {};
  if (!across.along) {
    curve.mark = Mark::points;
    curve.style.marker = Marker::ring;
  } else if (across.is_known_between_rows()) {
    const std::vector<double> x = refined_abscissae(across.x);
    curve.x = across.bands_at(x).value;
    curve.y = up.bands_at(x).value;
  }
  return {.title = title_of(scene, *across.result),
          .x = response_axis(scene, across),
          .y = response_axis(scene, up),
          .series = {std::move(misses), std::move(points), std::move(curve)}};
}

}  // namespace

bool is_complex(const FitResult& result) { return place_of_real_part(result).has_value(); }

Figure plane_figure(const FitScene& scene, std::span<const DrawnRows> shown,
                    const FigureOptions& look) {
  if (response_labels(*scene.result.prepared).size() != 2)
    fail("a plane needs complex data, or a model of two responses");
  const std::optional<std::size_t> real = place_of_real_part(scene.result);
  Figure figure = {.caption = fmt::format("The data and the {} in the {}.", scene.curve_name(),
                                          real ? "complex plane" : "plane of the two responses")};
  std::vector<std::string> names;
  for (const DrawnRows& across : shown) {
    for (const DrawnRows& up : shown) {
      if (across.place != real.value_or(0) || up.place == across.place ||
          up.result != across.result || up.others != across.others)
        continue;
      figure.panels.push_back(plane_panel(scene, across, up));
      names.push_back(curve_label(scene, across));
      figure.panels.back().title = names.back();
    }
  }
  if (names.empty()) fail("no group has both responses, so there is nothing to draw in a plane");
  if (look.overlay && names.size() > 1) figure.panels = {overlaid(figure.panels, names, figure)};
  for (Panel& panel : figure.panels) {
    if (real && !look.log_x && !look.log_y) equalize(panel);
  }
  if (figure.panels.size() == 1 && figure.panels[0].aspect > 0)
    figure.height = 1.1 + std::min(5.5 * figure.panels[0].aspect, 4.5);
  arrange(figure, 3.7, 3.2);
  return figure;
}

}  // namespace talweg::picture
