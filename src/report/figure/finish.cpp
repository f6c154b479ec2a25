// The last steps that every figure takes: options, limits, thinning and line breaks.
#include "report/figure/finish.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "report/figure/calendar.hpp"
#include "report/figure/frame.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/thinning.hpp"

namespace talweg {
namespace picture {
namespace {

void check_lengths(const Panel& panel) {
  for (const Series& series : panel.series) {
    const std::size_t count = series.x.size();
    const bool has_end = series.mark != Mark::line && series.mark != Mark::points;
    if (series.y.size() != count || series.y_end.size() != (has_end ? count : 0) ||
        series.x_end.size() != (series.mark == Mark::arrows ? count : 0) ||
        series.z.size() != (panel.z ? count : 0))
      fail("the coordinates of the series '{}' differ in length", series.label);
  }
  if (!panel.grid) return;
  const Grid& grid = *panel.grid;
  if (grid.values.empty() || grid.values.size() != grid.x.size() * grid.y.size() ||
      grid.heights.size() != (panel.z ? grid.values.size() : 0) || grid.colors.size() < 2)
    fail("a grid needs a value for each cell, and two or more colours");
}

void apply_options(const FigureOptions& options, Figure& figure) {
  figure.title = options.title.value_or(figure.title);
  figure.width = options.width.value_or(figure.width);
  figure.height = options.height.value_or(figure.height);
  figure.dpi = options.dpi.value_or(figure.dpi);
  if (!(std::min(figure.width, figure.height) >= 2 && std::max(figure.width, figure.height) <= 50))
    fail("a picture's sides must be 2 to 50 inches, not {} by {}", figure.width, figure.height);
  if (!(figure.dpi >= 30 && figure.dpi * std::max(figure.width, figure.height) <= 12000))
    fail("a picture needs 30 dots an inch or more, and at most 12,000 a side, not {} an inch",
         figure.dpi);
  for (Panel& panel : figure.panels) {
    panel.x.label = options.x_label.value_or(panel.x.label);
    if (!panel.attached) panel.y.label = options.y_label.value_or(panel.y.label);
    if (panel.grid && ((options.log_x && !panel.x.log) || (options.log_y && !panel.y.log)))
      fail("this picture's cells are evenly spaced, so it cannot have a logarithmic axis");
    panel.x.log |= options.log_x;
    panel.y.log |= options.log_y && !panel.attached;
  }
}

std::size_t hidden_points(const Panel& panel) {
  std::size_t hidden = 0;
  if (panel.attached || (!panel.x.log && !panel.y.log)) return hidden;
  for (const Series& series : panel.series) {
    if (series.mark != Mark::points) continue;
    for (std::size_t k = 0; k < series.x.size(); ++k)
      hidden += (panel.x.log && series.x[k] <= 0) || (panel.y.log && series.y[k] <= 0) ? 1 : 0;
  }
  return hidden;
}

void thin(Panel& panel) {
  std::vector<Series> kept;
  for (Series& series : panel.series) {
    if (series.x.empty()) continue;
    for (Series& part : thinned(std::move(series), Scale(panel.x), Scale(panel.y))) {
      if (panel.z && part.z.empty()) continue;
      kept.push_back(std::move(part));
    }
  }
  panel.series = std::move(kept);
}

// `width` and `height` are about those of the panel's box.
void fit_texts(Panel& panel, double width, double height) {
  const auto fit_axis = [&](Axis& axis, double length) {
    if (axis.dates) mark_calendar(axis, length);
    // A surface's labels are slanted, so they have one line.
    axis.label = fitted_text(axis.label, label_size,
                             std::max(panel.z ? length * 0.6 : length, 60.0), panel.z ? 1 : 3);
    for (Tick& tick : axis.ticks) tick.text = fitted_text(tick.text, small_size, 100, 1);
  };
  panel.title = fitted_text(panel.title, label_size, width, 2);
  fit_axis(panel.x, width);
  fit_axis(panel.y, height);
  if (panel.z) fit_axis(*panel.z, height);
  if (panel.grid) fit_axis(panel.grid->scale, height);
  for (Series& series : panel.series) series.label = fitted_text(series.label, small_size, 220, 1);
  for (Label& label : panel.labels) label.text = legible(label.text);
}

}  // namespace

std::vector<std::span<const Panel>> places_of(const Figure& figure) {
  std::vector<std::span<const Panel>> places;
  for (const Panel& panel : figure.panels) {
    if (panel.attached && !places.empty()) {
      places.back() = {places.back().data(), places.back().size() + 1};
    } else {
      places.emplace_back(&panel, 1);
    }
  }
  return places;
}

void arrange(Figure& figure, double place_width, double place_height) {
  const auto places = static_cast<double>(places_of(figure).size());
  if (places <= 1) return;
  const double columns = places <= 3 ? places : std::ceil(std::sqrt(places));
  figure.columns = static_cast<std::size_t>(columns);
  figure.width = columns * place_width;
  figure.height = std::ceil(places / columns) * place_height + 0.6;
}

void add_note(Figure& figure, const std::string& sentence) {
  if (figure.note.find(sentence) != std::string::npos) return;
  figure.note += (figure.note.empty() ? "" : " ") + sentence;
}

}  // namespace picture

Figure finished(Figure figure, const FigureOptions& options) {
  using namespace picture;
  if (figure.panels.empty() || figure.columns == 0) fail("a figure needs a panel and a column");
  apply_options(options, figure);
  const std::vector<std::span<const Panel>> places = places_of(figure);
  const auto columns = static_cast<double>(figure.columns);
  const double rows = std::ceil(static_cast<double>(places.size()) / columns);
  const double width = figure.width * points_per_inch;
  const double place_height = (figure.height * points_per_inch - 40) / rows - 40;
  std::size_t hidden = 0;
  for (const std::span<const Panel> shown : places) {
    const auto place =
        std::span(figure.panels).subspan(shown.data() - figure.panels.data(), shown.size());
    double weights = 0;
    for (const Panel& panel : place) {
      check_lengths(panel);
      weights += panel.weight;
    }
    frame(place);
    for (Panel& panel : place) {
      hidden += hidden_points(panel);
      thin(panel);
      fit_texts(panel, width / columns - 70, place_height * panel.weight / weights);
    }
  }
  if (hidden > 0 && figure.note.find("logarithmic") == std::string::npos) {
    add_note(figure,
             fmt::format("A logarithmic axis hides {} at or below 0.", count_of(hidden, "point")));
  }
  figure.title = fitted_text(figure.title, title_size, width - 16, 3);
  figure.note = fitted_text(figure.note, small_size, width - 16, 3);
  return figure;
}

}  // namespace talweg
