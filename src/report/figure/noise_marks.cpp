// What the picture of a fit shows of its noise: errors in x, a histogram, and scaled residuals.
#include "report/figure/noise_marks.hpp"

#include <cmath>

#include "linalg/vectors.hpp"
#include "report/figure/palette.hpp"

namespace talweg::picture {
namespace {

// How far each row's error in x moves the curve.
std::vector<double> spread_from_x(const FittedRows& rows) {
  std::vector<double> spread(rows.residual.size());
  if (rows.sigma_x.empty() || rows.predictors.size() != 1) return spread;
  std::vector<double> moved(spread.size());
  for (const double side : {0.5, -0.5}) {
    linalg::move_along(rows.predictors[0].values, side, rows.sigma_x, moved);
    linalg::move_along(spread, 2 * side, rows.result->predict(moved), spread);
  }
  linalg::zero_if_not_finite(spread);
  return spread;
}

}  // namespace

bool is_histogram(const FittedRows& rows) {
  return rows.result->prepared->noise.loss == Loss::events && !rows.predictors.empty();
}

void add_histogram(const FittedRows& rows, Panel& panel) {
  Series outline = {.label = "events", .style = {.color = grey, .width = 0.9}};
  for (std::size_t bin = 0; bin < rows.response.size(); ++bin) {
    const double centre = rows.predictors[0].values[bin];
    const double half = rows.weight[bin] / 2;
    outline.x.insert(outline.x.end(), {centre - half, centre + half});
    outline.y.insert(outline.y.end(), 2, rows.response[bin]);
  }
  if (!panel.y.log) {
    panel.series.insert(panel.series.begin(), {.mark = Mark::band,
                                               .style = {.color = grey, .opacity = 0.25},
                                               .x = outline.x,
                                               .y = std::vector<double>(outline.x.size()),
                                               .y_end = outline.y});
  }
  panel.series.push_back(std::move(outline));
}

Series level_bars(const FittedRows& rows, std::span<const double> x, Color color) {
  Series bars = {.style = {.color = color, .width = 0.7}, .framed = false};
  for (std::size_t row = 0; row < x.size(); ++row) {
    bars.x.insert(bars.x.end(), {x[row] - rows.sigma_x[row], x[row] + rows.sigma_x[row], unknown});
    bars.y.insert(bars.y.end(), {rows.response[row], rows.response[row], unknown});
  }
  return bars;
}

std::vector<double> standardized_residuals(const FittedRows& rows) {
  const NoiseModel& noise = rows.result->prepared->noise;
  const std::vector<double> spread = spread_from_x(rows);
  std::vector<double> residuals = rows.residual;
  for (std::size_t row = 0; row < residuals.size(); ++row) {
    double deviation = rows.weight.empty() ? 1 : 1 / std::sqrt(rows.weight[row]);
    if (!rows.sigma.empty()) deviation = std::hypot(rows.sigma[row], spread[row]);
    if (noise.is_counting()) deviation *= std::sqrt(noise.variance(rows.bands.value[row]));
    residuals[row] /= deviation;
  }
  return residuals;
}

}  // namespace talweg::picture
