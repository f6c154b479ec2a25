// Several panels of data and curves as one, in which each has its own colour, marker and dashes.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/figure/fit_panels.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/palette.hpp"

namespace talweg::picture {
namespace {

// There are so many distinct colours. More curves are coloured by their order.
constexpr std::size_t most_distinct = 7;
// More bands would hide one another, and a longer legend the panel.
constexpr std::size_t most_bands = 4;
constexpr std::size_t most_named = 12;

// It stops short of the last colour, a yellow that white paper hides.
Color color_in_order(std::size_t index, std::size_t count) {
  constexpr double darkest_part = 0.85;
  const std::vector<Color> ramp = rising_colors();
  const double place = darkest_part * static_cast<double>((ramp.size() - 1) * index) /
                       static_cast<double>(count - 1);
  const auto below = static_cast<std::size_t>(place);
  Color mixed = 0;
  for (const unsigned shift : {16U, 8U, 0U}) {
    const double level =
        std::lerp((ramp[below] >> shift) & 0xffU, (ramp[below + 1] >> shift) & 0xffU,
                  place - static_cast<double>(below));
    mixed |= static_cast<Color>(std::lround(level)) << shift;
  }
  return mixed;
}

void restyle(const Style& own, const std::string& name, Series& series) {
  if (series.label == "outliers") return;
  series.style.color = own.color;
  if (series.label == "data") series.style.marker = own.marker;
  if (series.label == "fit") series.style.dash = own.dash;
  if (series.label == "guess") series.style.dash = Dash::dotted;
  series.style.opacity = 0.18;
  series.label = series.label == "data" || series.label == "events" ? name : "";
}

}  // namespace

Panel overlaid(std::span<const Panel> panels, std::span<const std::string> names, Figure& figure) {
  const std::size_t count = panels.size();
  Panel all = panels[0];
  all.title.clear();
  all.series.clear();
  std::string band;
  for (std::size_t k = 0; k < count; ++k) {
    Style own = nth_style(k);
    if (count > most_distinct) own = {.color = color_in_order(k, count), .marker = own.marker};
    const bool named = count <= most_named || k == 0 || k + 1 == count;
    for (Series series : panels[k].series) {
      if (series.mark == Mark::band && count > most_bands) continue;
      if (series.mark == Mark::band) band = series.label;
      // The level line among the residuals belongs to no group.
      if (all.attached && series.mark == Mark::line) {
        series.style.color = grey;
      } else {
        restyle(own, named ? names[k] : "", series);
      }
      all.series.push_back(std::move(series));
    }
  }
  std::ranges::stable_partition(all.series,
                                [](const Series& each) { return each.mark == Mark::band; });
  if (!band.empty()) add_note(figure, fmt::format("Shaded: each curve's {}.", band));
  if (count > most_named) add_note(figure, "The colours run from the first curve to the last.");
  return all;
}

}  // namespace talweg::picture
