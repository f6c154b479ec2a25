// A fit in two predictors as images: the data, the model and the residuals.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "report/figure/cells.hpp"
#include "report/figure/fit_panels.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"

namespace talweg::picture {
namespace {

constexpr std::size_t images_per_row = 3;

// The cells along one predictor, and the cell of each row.
struct ImageSide {
  Axis axis;
  std::vector<double> centres;
  std::vector<std::size_t> cell_of_row;
};

ImageSide side_with(const MapSide& side, std::span<const double> values) {
  ImageSide made = {side.axis};
  made.axis.limits = {side.centre(-0.5), side.centre(static_cast<double>(side.cells) - 0.5)};
  for (std::size_t cell = 0; cell < side.cells; ++cell)
    made.centres.push_back(side.centre(static_cast<double>(cell)));
  for (const double value : values)
    made.cell_of_row.push_back(std::min(side.cell_at(value), side.cells - 1));
  return made;
}

// A cell for each of some uneven values, as of times that are spaced by their logarithm.
ImageSide side_by_rank(Axis axis, std::span<const double> distinct, std::vector<double> values) {
  constexpr std::size_t most_ticks = 5;
  const std::size_t stride = (distinct.size() + most_ticks - 1) / most_ticks;
  for (std::size_t rank = stride / 2; rank < distinct.size(); rank += stride)
    axis.ticks.push_back({static_cast<double>(rank), number_text(distinct[rank])});
  axis.dates = false;
  for (double& value : values)
    value = static_cast<double>(std::ranges::lower_bound(distinct, value) - distinct.begin());
  return side_with({std::move(axis), 0, 1, distinct.size()}, values);
}

// Rows that lie on no grid, or on too fine a one, are averaged in bins.
ImageSide image_side(const Column& predictor, Axis axis, bool on_grid) {
  const std::vector<double> distinct = distinct_values(predictor.values);
  MapSide side = on_grid ? side_for(predictor) : MapSide();
  side.axis = std::move(axis);
  if (side.cells > 0 && side.cells <= most_cells) return side_with(side, predictor.values);
  if (distinct.size() == 1 || (on_grid && distinct.size() <= most_cells))
    return side_by_rank(side.axis, distinct, predictor.values);
  constexpr double rows_per_bin = 3;
  const auto bins = std::sqrt(static_cast<double>(predictor.values.size()) / rows_per_bin);
  side.cells =
      on_grid ? most_cells : std::clamp<std::size_t>(static_cast<std::size_t>(bins), 2, most_cells);
  side.step = (distinct.back() - distinct[0]) / static_cast<double>(side.cells - 1);
  side.first = distinct[0];
  return side_with(side, predictor.values);
}

// How many of the pairs of their values the rows have, at most.
double grid_filling(const DrawnRows& rows, std::size_t& shorter_side) {
  const std::size_t across = distinct_values(rows.predictors[0].values).size();
  const std::size_t up = distinct_values(rows.predictors[1].values).size();
  shorter_side = std::min(across, up);
  return static_cast<double>(rows.response.size()) / static_cast<double>(across * up);
}

bool has_two_predictors(const DrawnRows& rows) {
  return rows.predictors.size() == 2 && rows.predictors[0].levels.empty() &&
         rows.predictors[1].levels.empty();
}

Panel image_panel(std::string title, const std::array<ImageSide, 2>& sides,
                  std::span<const double> values) {
  const auto& [across, up] = sides;
  Grid grid = {.x = across.centres, .y = up.centres, .colors = rising_colors()};
  grid.values.resize(grid.x.size() * grid.y.size());
  std::vector<double> counts(grid.values.size());
  for (std::size_t row = 0; row < values.size(); ++row) {
    const std::size_t cell = up.cell_of_row[row] * grid.x.size() + across.cell_of_row[row];
    grid.values[cell] += values[row];
    counts[cell] += 1;
  }
  std::ranges::transform(grid.values, counts, grid.values.begin(), std::divides());
  const double aspect = static_cast<double>(grid.y.size()) / static_cast<double>(grid.x.size());
  return {.title = std::move(title),
          .x = across.axis,
          .y = up.axis,
          .grid = std::move(grid),
          .aspect = std::clamp(aspect, 0.6, 1.3)};
}

// The one that --x names, or that is called x, runs across.
std::size_t predictor_across(const FitScene& scene, const DrawnRows& rows) {
  const PreparedModel& prepared = *rows.result->prepared;
  if (!scene.options.x.empty()) return prepared.axes.x == prepared.predictors[1].column ? 1 : 0;
  return equal_ignoring_case(rows.predictors[1].name, "x") ||
                 equal_ignoring_case(rows.predictors[0].name, "y")
             ? 1
             : 0;
}

// The data and the model have one scale, which outliers do not set.
void add_images(const FitScene& scene, const DrawnRows& rows, Figure& figure) {
  constexpr double least_filling = 0.25;
  constexpr double residuals_in_scale = 0.998;
  std::size_t shorter_side = 0;
  const bool on_grid = grid_filling(rows, shorter_side) >= least_filling;
  const auto side_of = [&](std::size_t k) {
    const std::size_t column = rows.result->prepared->predictors[k].column;
    return image_side(rows.predictors[k], axis_for(scene, *rows.result, column), on_grid);
  };
  const std::size_t across = predictor_across(scene, rows);
  const std::array sides = {side_of(across), side_of(1 - across)};
  const std::string group = title_of(scene, *rows.result);
  const auto titled = [&](std::string_view what) {
    return group.empty() ? std::string(what) : fmt::format("{}: {}", group, what);
  };
  const auto [label, residuals] = scaled_residuals(rows);
  Panel data = image_panel(titled("data"), sides, rows.response);
  Panel model = image_panel(titled(scene.curve_name()), sides, rows.bands.value);
  Panel left = image_panel(titled("residuals"), sides, residuals);

  std::vector<double> sizes = left.grid->values;
  for (double& size : sizes) size = std::abs(size);
  const double reach = quantile_of(std::move(sizes), residuals_in_scale);
  left.grid->scale = {.label = label, .limits = {-reach, reach}};
  left.grid->colors = signed_colors();
  left.grid->missing = grey;
  Axis scale = response_axis(scene, rows);
  const Interval modelled = extent_of(model.grid->values, false);
  scale.limits = {std::fmin(modelled.lower, quantile_of(data.grid->values, 0.01)),
                  std::fmax(modelled.upper, quantile_of(data.grid->values, 0.99))};
  data.grid->scale = model.grid->scale = scale;
  figure.panels.insert(figure.panels.end(), {data, model, left});
  if (!on_grid) add_note(figure, "Each cell is the mean of its rows; grey ones have none.");
}

}  // namespace

bool suits_image(std::span<const DrawnRows> shown) {
  constexpr std::size_t least_side = 6;
  constexpr double least_filling = 0.5;
  return std::ranges::all_of(shown, [&](const DrawnRows& rows) {
    std::size_t shorter_side = 0;
    return has_two_predictors(rows) && grid_filling(rows, shorter_side) >= least_filling &&
           shorter_side >= least_side;
  });
}

Figure image_figure(const FitScene& scene, std::span<const DrawnRows> shown) {
  constexpr std::size_t most_rows = 8;
  if (!has_two_predictors(shown[0])) fail("an image needs a model with two predictors of numbers");
  Figure figure = {
      .caption = fmt::format("The data, the {} and the residuals as images.", scene.curve_name()),
      .columns = images_per_row};
  const std::size_t count = std::min(shown.size(), most_rows);
  for (const DrawnRows& rows : shown.first(count)) add_images(scene, rows, figure);
  figure.width = 10.5;
  figure.height = 0.3 + static_cast<double>(count) * (0.85 + 2.1 * figure.panels[0].aspect);
  if (shown.size() > count) add_note(figure, fmt::format("Only the first {} are drawn.", count));
  return figure;
}

}  // namespace talweg::picture
