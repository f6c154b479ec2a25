// The pictures of a fit, and of its uncertainty: profile curves and the correlation map.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "report/figure/album.hpp"
#include "report/figure/finish.hpp"
#include "report/figure/fit_panels.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/palette.hpp"
#include "talweg/report.hpp"

namespace talweg {
namespace picture {
namespace {

// The result and its groups.
std::vector<const FitResult*> members_of(const FitResult& result) {
  std::vector<const FitResult*> members = {&result};
  for (const FitResult& group : result.groups) members.push_back(&group);
  return members;
}

// Where an interval is open, its profile is followed very far along a plateau. That is left out.
Interval telling_range(const Profile& profile, double allowed) {
  const std::vector<double>& heights = profile.objective;
  const auto level_with = [&](std::size_t end, std::size_t k) {
    return heights[end] < profile.threshold && std::abs(heights[k] - heights[end]) < allowed / 20;
  };
  std::size_t first = 0;
  std::size_t last = heights.size() - 1;
  while (first + 2 < last && level_with(0, first + 1)) ++first;
  while (first + 2 < last && level_with(heights.size() - 1, last - 1)) --last;
  return {profile.values[first], profile.values[last]};
}

Panel profile_panel(const FitResult& result, const Profile& profile) {
  const Estimate& estimate = result[profile.name];
  const double best = std::min(std::ranges::min(profile.objective), profile.threshold);
  const double allowed = profile.threshold - best;
  Series curve = {.label = "profile",
                  .style = {.color = blue, .marker = Marker::dot, .size = 3},
                  .x = profile.values,
                  .y = profile.objective};
  for (double& objective : curve.y) objective -= best;
  const Interval range = telling_range(profile, allowed);
  const double margin = (range.upper - range.lower) / 20;
  Panel panel = {
      .title = result.group,
      .x = {.label = profile.name, .limits = {range.lower - margin, range.upper + margin}},
      .y = {.label = "rise in the objective", .limits = {-0.08 * allowed, 1.5 * allowed}}};
  panel.series.push_back({.label = fmt::format("{:g}% threshold", 100 * result.level),
                          .style = {.color = vermilion, .width = 1.1, .dash = Dash::dashed},
                          .x = {profile.values.front(), profile.values.back()},
                          .y = {allowed, allowed}});
  Series ends = {.label = "ends of the interval",
                 .style = {.color = ink, .width = 1, .dash = Dash::dotted},
                 .framed = false};
  const Interval interval = estimate.interval.value_or(Interval());
  for (const double end : {interval.lower, interval.upper}) {
    ends.x.insert(ends.x.end(), {end, end, unknown});
    ends.y.insert(ends.y.end(), {-allowed, allowed, unknown});
  }
  panel.series.push_back(std::move(ends));
  panel.series.push_back(std::move(curve));
  return panel;
}

Figure profile_figure(const FitResult& result) {
  Figure figure = {.caption =
                       "How far the best objective rises as each quantity is moved and the others "
                       "are refitted."};
  std::size_t count = 0;
  for (const FitResult* member : members_of(result)) {
    for (const Profile& profile : member->profiles) {
      if (!profile.values.empty() && ++count <= most_places)
        figure.panels.push_back(profile_panel(*member, profile));
    }
  }
  if (count == 0) fail("there are no profiles to draw: they need a fit that converged");
  arrange(figure, 2.8, 2.3);
  if (count > most_places)
    add_note(figure, fmt::format("The first {} of {} profiles.", most_places, count));
  return figure;
}

std::vector<std::size_t> varied(const FitResult& result) {
  std::vector<std::size_t> indices;
  for (std::size_t k = 0; k < result.parameters.size(); ++k) {
    if (result.parameters[k].role == Role::free && result.parameters[k].error > 0)
      indices.push_back(k);
  }
  return indices;
}

Panel correlation_panel(const FitResult& result) {
  const std::vector<std::size_t> indices = varied(result);
  const auto count = static_cast<double>(indices.size());
  Panel panel = {.title = result.group,
                 .x = {.limits = {-0.5, count - 0.5}},
                 .y = {.limits = {count - 0.5, -0.5}},
                 .aspect = 1};
  Grid grid = {.scale = {.label = "correlation", .limits = {-1, 1}}, .colors = signed_colors()};
  const std::size_t name_stride = (indices.size() + 47) / 48;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const auto row = static_cast<double>(i);
    grid.x.push_back(row);
    const std::string& name = result.parameters[indices[i]].name;
    if (i % name_stride == 0) panel.x.ticks.push_back({row, name});
    panel.x.turned |= text_width(name, small_size) > 200 / count;
    for (std::size_t j = 0; j < indices.size(); ++j) {
      const double correlation = result.correlation(indices[i], indices[j]);
      grid.values.push_back(correlation);
      if (count > 12) continue;
      const std::string digits = fmt::format("{:.2f}", std::abs(correlation));
      panel.labels.push_back({static_cast<double>(j), row,
                              (correlation <= -0.005 ? "−" : "") + digits,
                              std::abs(correlation) > 0.85 ? white : black, 8});
    }
  }
  grid.y = grid.x;
  panel.y.ticks = panel.x.ticks;
  panel.grid = std::move(grid);
  return panel;
}

Figure correlation_figure(const FitResult& result) {
  Figure figure = {.caption = "The correlations between the parameters' errors."};
  double count = 0;
  for (const FitResult* member : members_of(result)) {
    if (varied(*member).size() < 2 || figure.panels.size() == 9) continue;
    figure.panels.push_back(correlation_panel(*member));
    count = std::max(count, static_cast<double>(varied(*member).size()));
  }
  if (count == 0) fail("a correlation map needs two parameters with errors");
  const double side =
      count <= 12 ? std::max(0.45 * count, 2.2) : std::clamp(0.16 * count, 4.0, 7.7);
  const double names = figure.panels[0].x.turned ? 1 : 0.45;
  figure.width = side + names + 1.1;
  figure.height = side + names;
  arrange(figure, figure.width, figure.height);
  return figure;
}

}  // namespace

void add_uncertainty(Album& album, const FitResult& result,
                     const std::function<FitResult()>& refit) {
  const std::vector<const FitResult*> members = members_of(result);
  const bool profiled = std::ranges::any_of(members, [](const FitResult* member) {
    return std::ranges::any_of(member->profiles,
                               [](const Profile& profile) { return !profile.values.empty(); });
  });
  const bool correlated = std::ranges::any_of(
      members, [](const FitResult* member) { return varied(*member).size() > 1; });
  album.entries.push_back({"profiles",
                           [&result, profiled, refit](const FigureOptions&) {
                             return profile_figure(profiled ? result : refit());
                           },
                           profiled});
  album.entries.push_back({"correlation",
                           [&result](const FigureOptions&) { return correlation_figure(result); },
                           correlated});
}

}  // namespace picture

Album album(const Model& model, std::span<const Data> sets, const FitOptions& options,
            const FitResult& result) {
  const std::vector<Data> views(sets.begin(), sets.end());
  const auto draw = [model, views, options, &result](const FigureOptions& look) {
    return picture::fit_figure({model, views, options, result}, look);
  };
  const auto page = [source = std::string(sets.size() == 1 ? sets[0].source : ""), &result] {
    return picture::fit_page(result, source.empty() ? "Fit" : "Fit to " + source, to_text(result));
  };
  Album pictures = {{{"fit", draw}}, page};
  picture::add_uncertainty(pictures, result, [model, views, options] {
    FitOptions profiling = options;
    profiling.intervals = Intervals::profile;
    return picture::fit_sets(model, views, profiling);
  });
  return pictures;
}

Album album(const Model& model, const Data& data, const FitOptions& options,
            const FitResult& result) {
  return album(model, std::span(&data, 1), options, result);
}

Figure guess_figure(const Model& model, std::span<const Data> sets, const FitOptions& options,
                    const FigureOptions& look) {
  const FitOptions held = picture::held_at_start(model, sets[0], options);
  const FitResult guess = picture::fit_sets(model, sets, held);
  FigureOptions alone = look;
  alone.guess = false;
  Figure figure = picture::fit_figure({model, sets, held, guess, true}, alone);
  std::vector<std::string> fitted;
  for (const Estimate& estimate : (guess.groups.empty() ? guess : guess.groups[0]).parameters) {
    if (estimate.role == Role::free) fitted.push_back(estimate.name);
  }
  if (!fitted.empty())
    picture::add_note(figure,
                      fmt::format("With no start, and so fitted: {}.", list_in_words(fitted)));
  return finished(std::move(figure), look);
}

}  // namespace talweg
