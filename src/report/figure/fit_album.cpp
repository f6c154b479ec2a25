// The albums of a fit and of a spectrum's peaks: profile curves, the correlation map and the page.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "peaks/curves.hpp"
#include "problem/curve/prepared.hpp"
#include "report/figure/album.hpp"
#include "report/figure/fit_panels.hpp"
#include "report/figure/layout.hpp"
#include "report/figure/lettering.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"
#include "talweg/report.hpp"

namespace talweg {
namespace picture {
namespace {

// A figure has at most this many correlation maps. One of few parameters has numbers in its cells.
constexpr std::size_t most_maps = 9;
constexpr double most_labelled = 12;

// The result and its groups.
std::vector<const FitResult*> members_of(const FitResult& result) {
  std::vector<const FitResult*> members = {&result};
  for (const FitResult& group : result.groups) members.push_back(&group);
  return members;
}

// Where an interval is open, its profile is followed very far along a plateau. That is left out.
Interval range_without_plateaus(const Profile& profile, double allowed) {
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
  const Interval range = range_without_plateaus(profile, allowed);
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
  for (const double end : {interval.lower, interval.upper})
    add_segment({end, end}, {-allowed, allowed}, ends);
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
  note_left_out(figure, count, "profiles");
  return figure;
}

// The places of the free parameters that have errors.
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
  constexpr std::size_t most_names = 48;
  const auto count = static_cast<double>(indices.size());
  Panel panel = {.title = result.group,
                 .x = {.limits = {-0.5, count - 0.5}},
                 .y = {.limits = {count - 0.5, -0.5}},
                 .aspect = 1};
  Grid grid = {.scale = {.label = "correlation", .limits = {-1, 1}}, .colors = signed_colors()};
  const std::size_t name_stride = (indices.size() + most_names - 1) / most_names;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const auto row = static_cast<double>(i);
    grid.x.push_back(row);
    const std::string& name = result.parameters[indices[i]].name;
    if (i % name_stride == 0) panel.x.ticks.push_back({row, name});
    panel.x.turned |= text_width(name, small_size) > 200 / count;
    for (std::size_t j = 0; j < indices.size(); ++j) {
      const double correlation = result.correlation(indices[i], indices[j]);
      grid.values.push_back(correlation);
      if (count > most_labelled) continue;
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
    if (varied(*member).size() < 2 || figure.panels.size() == most_maps) continue;
    figure.panels.push_back(correlation_panel(*member));
    count = std::max(count, static_cast<double>(varied(*member).size()));
  }
  if (count == 0) fail("a correlation map needs two parameters with errors");
  const double side =
      count <= most_labelled ? std::max(0.45 * count, 2.2) : std::clamp(0.16 * count, 4.0, 7.7);
  const double names = figure.panels[0].x.turned ? 1 : 0.45;
  figure.width = side + names + 1.1;
  figure.height = side + names;
  arrange(figure, figure.width, figure.height);
  return figure;
}

// Adds "profiles" and "correlation". `refit` makes the fit again with profile intervals.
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

// A row for each group, and a column for each quantity that is not shared.
Page::Section groups_table(const FitResult& result) {
  const std::span<const FitResult> groups = result.groups;
  Page::Section table = {"Groups", {{"Group"}}};
  if (groups.size() > most_table_rows)
    table.title += fmt::format(" (the first {} of {})", most_table_rows, groups.size());
  for (const FitResult& group : groups.first(std::min(groups.size(), most_table_rows))) {
    std::vector<std::string> row = {group.group + failure_remark(group.status)};
    for (const auto* list : {&group.parameters, &group.derived}) {
      for (const Estimate& estimate : *list) {
        if (std::ranges::count(result.parameters, estimate.name, &Estimate::name) > 0) continue;
        row.insert(row.end(),
                   {report::with_error(estimate), report::interval_text(estimate, " to ")});
        if (table.rows.size() > 1) continue;
        const bool profiled = std::ranges::any_of(members_of(result), [&](const FitResult* member) {
          return std::ranges::count(member->profiles, estimate.name, &Profile::name) > 0;
        });
        table.rows[0].insert(
            table.rows[0].end(),
            {estimate.name,
             interval_heading(profiled ? Intervals::profile : group.intervals, result.level)});
      }
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

Page fit_page(const FitResult& result, std::string title, std::string text) {
  Page page = page_of(result, std::move(title), result.model, std::move(text),
                      interval_heading(result.intervals, result.level));
  for (const std::string& sentence : report::findings_in_words(result))
    page.verdict += " " + sentence;
  if (!result.groups.empty()) page.tables[0].title.replace(0, 1, "Shared p");
  page.tables.insert(
      page.tables.end(),
      {groups_table(result),
       headed("Constraints", {"Constraint", "At the answer"}, report::constraint_rows(result)),
       {"Models", report::comparison_rows(result)},
       headed("Quality of the fit", {"Measure", "Value"}, report::quality_rows(result))});
  for (const FitResult& group : result.groups) {
    for (const Warning& warning : group.warnings) {
      if (page.warnings.size() < most_table_rows)
        page.warnings.push_back(group.group + ": " + warning.message);
    }
  }
  return page;
}

Page peaks_page(const PeaksResult& result, std::string_view source) {
  Page page = fit_page(result, source.empty() ? "Peaks" : fmt::format("Peaks of {}", source),
                       to_text(result));
  page.subject =
      fmt::format("shape: {}, baseline: {}", to_string(result.shape), to_string(result.baseline));
  page.verdict += " " + result.criterion;
  page.tables.insert(page.tables.begin(), {"Peaks", report::peak_rows(result)});
  return page;
}

Parts peak_parts(const PeaksResult& result, std::span<const double> x) {
  Parts parts = {.has_baseline = !result.peaks.empty() && result.baseline.kind != Baseline::none};
  for (std::size_t k = 0; k < result.peaks.size(); ++k) {
    parts.terms.push_back(
        {fmt::format("peak {} at {}", k + 1, number_text(result.peaks[k].center.value, 5)),
         result.peak_curve(k, x)});
  }
  return parts;
}

}  // namespace
}  // namespace picture

Album album(const Model& model, std::span<const Data> sets, const FitOptions& options,
            const FitResult& result) {
  const std::vector<Data> views(sets.begin(), sets.end());
  const auto drawn_as = [&](picture::FitView view) {
    return [model, views, options, &result, view](const FigureOptions& look) {
      return picture::fit_figure({model, views, options, result}, look, view);
    };
  };
  const auto page = [source = std::string(sets.size() == 1 ? sets[0].source : ""), &result] {
    return picture::fit_page(result, source.empty() ? "Fit" : "Fit to " + source, to_text(result));
  };
  using enum picture::FitView;
  Album pictures = {{{"fit", drawn_as(best)},
                     {"responses", drawn_as(responses), picture::is_complex(result)},
                     {"image", drawn_as(image), false},
                     {"plane", drawn_as(plane), false}},
                    page};
  if (result.prepared->dynamics) {
    pictures.entries.push_back(
        {"states", [model, views, options, &result](const FigureOptions& look) {
           return picture::states_figure({model, views, options, result}, look);
         }});
  }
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

Album album(const Data& data, const FitOptions& options, const PeaksResult& result) {
  FitOptions refit = refit_options(result, options);
  const auto draw = [data, refit, &result](const FigureOptions& look) {
    const Model model(result.model);
    picture::FitScene scene = {model, {&data, 1}, refit, result};
    scene.parts = [&](const FitResult&, auto x) { return picture::peak_parts(result, x); };
    if (result.peaks.empty())
      scene.x = peak_curves_table(data, {.fit = refit}, result).columns[0].values;
    return picture::fit_figure(scene, look);
  };
  Album pictures = {{{"fit", draw}}, [source = data.source, &result] {
                      return picture::peaks_page(result, source);
                    }};
  refit.intervals = Intervals::profile;
  picture::add_uncertainty(pictures, result,
                           [data, refit, &result] { return fit(result.model, data, refit); });
  return pictures;
}

Figure picture::profiles_of(const MinimizeResult& result) {
  FitResult same;
  same.parameters = result.parameters;
  same.derived = result.derived;
  same.level = result.level;
  same.profiles = result.profiles;
  if (same.profiles.empty()) fail("there are no profiles to draw: they need profile intervals");
  for (Profile& profile : same.profiles) {
    if (!result.maximized) continue;
    for (double& objective : profile.objective) objective = -objective;
    profile.threshold = -profile.threshold;
  }
  Figure figure = profile_figure(same);
  for (Panel& panel : figure.panels) {
    if (result.maximized) panel.y.label = "fall in the objective";
  }
  return figure;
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
