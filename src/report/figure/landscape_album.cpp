// Landscapes as pictures, as text and as JSON.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "report/figure/album.hpp"
#include "report/figure/finish.hpp"
#include "report/figure/landscape_panels.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace talweg {
namespace {

using picture::cell_text;
using picture::Relief;

constexpr std::size_t most_minima_listed = 20;

Figure landscape_figure(std::span<const Landscape> landscapes, Relief relief,
                        const ContourLevels& levels) {
  const Landscape& first = landscapes[0];
  Figure figure = {
      .caption = fmt::format("The {} over {}.", landscapes.size() > 1 ? "cost" : first.quantity,
                             list_in_words(first.names)),
      .note = first.others};
  for (const Landscape& land : landscapes) {
    figure.panels.push_back(land.names.size() == 1 ? picture::landscape_curve(land)
                                                   : picture::landscape_map(land, relief, levels));
    if (landscapes.size() > 1) figure.panels.back().title = land.quantity;
  }
  const double aspect = figure.panels[0].aspect;
  if (first.names.size() == 1) figure.height = 4;
  if (aspect > 0)
    figure.height =
        1.05 + 4.7 * std::min(aspect, 1.0) + 0.06 * static_cast<double>(first.paths.size());
  picture::arrange(figure, 4.9, 3.5);
  return figure;
}

std::string optimum_word(const Landscape& land, std::size_t count) {
  return (land.maximized ? "maxim" : "minim") + std::string(count == 1 ? "um" : "a");
}

std::string summary_of(const Landscape& land) {
  std::vector<std::string> ranges;
  for (std::size_t k = 0; k < land.names.size(); ++k) {
    const std::vector<double>& axis = land.surface.axes[k];
    ranges.push_back(
        fmt::format("{} from {:.6g} to {:.6g}", land.names[k], axis.front(), axis.back()));
  }
  return fmt::format("The {} has {} {} in view, with {}.{}{}", land.quantity, land.minima.size(),
                     optimum_word(land, land.minima.size()), list_in_words(ranges),
                     land.others.empty() ? "" : " ", land.others);
}

std::vector<Page::Section> tables_of(const Landscape& land) {
  Page::Section minima = {land.maximized ? "Maxima" : "Minima", {land.names}};
  minima.rows[0].push_back(land.quantity);
  for (const LocalMinimum& minimum : land.minima) {
    if (minima.rows.size() > most_minima_listed) {
      minima.title += fmt::format(" (the best {})", most_minima_listed);
      break;
    }
    std::vector<std::string>& row = minima.rows.emplace_back();
    for (const double at : minimum.x) row.push_back(cell_text(at));
    row.push_back(cell_text(minimum.objective));
  }
  Page::Section paths = {"Paths", {{"method", "status", "steps", land.quantity}}};
  for (const auto& [method, status, iterations, trace] : land.paths) {
    paths.rows.push_back({method, std::string(to_string(status)), std::to_string(iterations),
                          cell_text(trace.size() > 0 ? trace.objective.back() : unknown)});
  }
  Page::Section regions = {"Joint confidence regions", {{"level", land.quantity + " below"}}};
  for (const auto& [level, objective] : land.regions)
    regions.rows.push_back({cell_text(level), cell_text(objective)});
  return {minima, paths, regions};
}

report::Json landscape_json(const Landscape& land) {
  using report::Json;
  const auto by_name = [&](std::span<const double> x) {
    Json values = Json::object();
    for (std::size_t k = 0; k < x.size(); ++k) values[land.names[k]] = x[k];
    return values;
  };
  Json json = {{"quantity", land.quantity},
               {"minima", Json::array()},
               {"paths", Json::array()},
               {"regions", Json::array()}};
  for (std::size_t k = 0; k < land.names.size(); ++k)
    json["view"][land.names[k]] = {land.surface.axes[k].front(), land.surface.axes[k].back()};
  for (const LocalMinimum& minimum : land.minima)
    json["minima"].push_back(
        {{"parameters", by_name(minimum.x)}, {"objective", minimum.objective}});
  for (const auto& [method, status, iterations, trace] : land.paths) {
    json["paths"].push_back(
        {{"method", method},
         {"status", to_string(status)},
         {"iterations", iterations},
         {"end", trace.size() > 0 ? by_name(trace[trace.size() - 1]) : Json()}});
  }
  for (const auto& [level, objective] : land.regions)
    json["regions"].push_back({{"level", level}, {"objective", objective}});
  return json;
}

}  // namespace

ContourLevels levels_named(std::string_view text) {
  if (text.empty() || text == "auto") return {};
  if (text == "linear") return {ContourLevels::linear};
  if (text == "log") return {ContourLevels::log};
  ContourLevels levels;
  for (const std::string& part : split(text, ',')) {
    const std::optional<double> level = to_number(part);
    if (!level || !std::isfinite(*level))
      fail("levels are auto, linear, log, or numbers such as 1,10,100, but not '{}'", text);
    levels.listed.push_back(*level);
  }
  constexpr std::size_t most = 200;
  if (levels.listed.size() > most)
    fail("at most {} levels are drawn, not {}", most, levels.listed.size());
  return levels;
}

Album album(std::span<const Landscape> landscapes, const ContourLevels& levels) {
  if (landscapes.empty()) fail("there is no landscape to draw");
  const auto entry = [&](std::string name, Relief relief) {
    return Album::Entry{std::move(name), [=](const FigureOptions&) {
                          return landscape_figure(landscapes, relief, levels);
                        }};
  };
  const auto page = [landscapes] {
    Page made = {.title = "Landscape", .subject = landscapes[0].model, .text = to_text(landscapes)};
    for (const Landscape& land : landscapes) {
      made.verdict += summary_of(land) + " ";
      for (Page::Section& table : tables_of(land)) made.tables.push_back(std::move(table));
    }
    return made;
  };
  if (landscapes[0].names.size() == 1) return {{entry("curve", Relief::contours)}, page};
  return {{entry("contours", Relief::contours), entry("surface", Relief::surface),
           entry("gradient", Relief::gradient)},
          page};
}

std::string to_text(std::span<const Landscape> landscapes) {
  std::string text;
  for (const Landscape& land : landscapes) {
    text += (text.empty() ? "" : "\n") + report::wrapped(summary_of(land));
    for (const auto& [title, rows] : tables_of(land)) {
      if (rows.size() > 1)
        text += fmt::format("\n{}:\n{}", title,
                            report::aligned(rows, std::string(rows[0].size(), '>')));
    }
  }
  return text;
}

std::string to_json(std::span<const Landscape> landscapes) {
  report::Json json = {{"format", 1}};
  for (const Landscape& land : landscapes) {
    json["model"] = land.model;
    json["landscapes"].push_back(landscape_json(land));
  }
  return report::dump(json);
}

}  // namespace talweg
