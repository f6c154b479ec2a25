// The pictures of a trained model: its learning curve and its largest coefficients.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/figure/album.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"
#include "talweg/train.hpp"

namespace talweg {
namespace picture {
namespace {

Figure learning_figure(const TrainResult& result) {
  const Marker marker = result.history.size() <= 60 ? Marker::dot : Marker::none;
  Series objective = {.label = "training objective", .style = {.color = blue, .marker = marker}};
  Series holdout = {.label = "loss on held-out rows",
                    .style = {.color = vermilion, .dash = Dash::dashed, .marker = marker}};
  Series rate = {.style = {.color = ink, .width = 1.2}};
  for (const TrainStep& step : result.history) {
    for (const auto& [series, value] : {std::pair(&objective, step.objective),
                                        {&holdout, step.holdout_loss},
                                        {&rate, step.rate}}) {
      if (std::isnan(value)) continue;
      series->x.push_back(static_cast<double>(step.iteration));
      series->y.push_back(value);
    }
  }
  const Interval range = extent_of(objective.y, false);
  const Axis x = {.label = result.batch_size > 0 ? "epoch" : "iteration", .whole = true};
  const Axis y = {.label = result.l1 + result.l2 > 0 ? "mean loss + penalty" : "mean loss",
                  .log = range.lower > 0 && range.upper > 5 * range.lower};
  Figure figure = {.caption = "The learning curve.",
                   .panels = {{.x = x, .y = y, .series = {objective, holdout}}},
                   .height = 4.2};
  if (const Interval rates = extent_of(rate.y, true); rates.lower < rates.upper) {
    figure.panels.push_back({.x = x,
                             .y = {.label = "step", .log = true},
                             .series = {rate},
                             .attached = true,
                             .weight = 0.33});
    figure.height = 4.8;
  }
  return figure;
}

Figure coefficients_figure(const TrainResult& result) {
  constexpr std::size_t most = 25;
  const std::size_t count = std::min(result.model.coefficients.size(), result.parameters.size());
  std::vector<const Estimate*> shown(count);
  std::iota(shown.begin(), shown.end(), result.parameters.data());
  std::ranges::stable_sort(
      shown, {}, [](const Estimate* estimate) { return -std::fmax(std::abs(estimate->value), 0); });
  shown.resize(std::min(count, most));
  const auto rows = static_cast<double>(shown.size());
  Panel panel = {.x = {.label = "coefficient"}, .y = {.limits = {rows - 0.4, -0.6}}};
  Series stems = {.style = {.color = sky, .width = 1.5}};
  Series errors = {.label = "± 2 standard errors", .style = {.color = ink, .width = 1}};
  Series points = {Mark::points, "", {.color = blue, .marker = Marker::dot, .size = 5}};
  for (const Estimate* estimate : shown) {
    const auto row = static_cast<double>(points.x.size());
    panel.y.ticks.push_back({row, estimate->name});
    const double value = estimate->value;
    const double reach = 2 * estimate->error;
    std::isfinite(reach) ? add_segment({value - reach, value + reach}, {row, row}, errors)
                         : add_segment({0, value}, {row, row}, stems);
    points.x.push_back(estimate->value);
    points.y.push_back(row);
  }
  panel.series = {{.style = {.color = grey, .width = 0.7}, .x = {0, 0}, .y = {-1, rows}},
                  stems,
                  errors,
                  points};
  return {.caption = "The coefficients, in the features' own units, largest first.",
          .note = count > most ? fmt::format("The largest {} of {}.", most, count) : "",
          .panels = {panel},
          .height = std::max(2.0, 1.2 + 0.19 * rows)};
}

Page train_page(const TrainResult& result) {
  Page page =
      page_of(result, "Trained model",
              fmt::format("{}, with the loss {}", result.response, to_string(result.model.loss)),
              to_text(result));
  page.tables.insert(page.tables.begin(),
                     headed("Training", {"Measure", "Value"}, report::quality_rows(result)));
  return page;
}

}  // namespace
}  // namespace picture

Album album(const TrainResult& result) {
  return {
      {{"learning", [&result](const FigureOptions&) { return picture::learning_figure(result); }},
       {"coefficients",
        [&result](const FigureOptions&) { return picture::coefficients_figure(result); }}},
      [&result] { return picture::train_page(result); }};
}

}  // namespace talweg
