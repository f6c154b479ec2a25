// Landscapes as text, as JSON and as a page.
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/figure/album.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace talweg {
namespace {

using picture::cell_text;

constexpr std::size_t most_minima_listed = 20;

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
  using report::by_name;
  using report::Json;
  Json json = {{"quantity", land.quantity},
               {"minima", Json::array()},
               {"paths", Json::array()},
               {"regions", Json::array()}};
  for (std::size_t k = 0; k < land.names.size(); ++k)
    json["view"][land.names[k]] = {land.surface.axes[k].front(), land.surface.axes[k].back()};
  for (const LocalMinimum& minimum : land.minima)
    json["minima"].push_back(
        {{"parameters", by_name(land.names, minimum.x)}, {"objective", minimum.objective}});
  for (const auto& [method, status, iterations, trace] : land.paths) {
    json["paths"].push_back(
        {{"method", method},
         {"status", to_string(status)},
         {"iterations", iterations},
         {"end", trace.size() > 0 ? by_name(land.names, trace[trace.size() - 1]) : Json()}});
  }
  for (const auto& [level, objective] : land.regions)
    json["regions"].push_back({{"level", level}, {"objective", objective}});
  return json;
}

}  // namespace

Page picture::landscape_page(std::span<const Landscape> landscapes) {
  Page made = {.title = "Landscape", .subject = landscapes[0].model, .text = to_text(landscapes)};
  for (const Landscape& land : landscapes) {
    made.verdict += summary_of(land) + " ";
    for (Page::Section& table : tables_of(land)) made.tables.push_back(std::move(table));
  }
  return made;
}

std::string to_text(std::span<const Landscape> landscapes) {
  std::string text;
  for (const Landscape& land : landscapes) {
    text += (text.empty() ? "" : "\n") + report::wrapped(summary_of(land));
    for (const auto& [title, rows] : tables_of(land)) {
      if (rows.size() > 1) text += report::section(title, rows, std::string(rows[0].size(), '>'));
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
