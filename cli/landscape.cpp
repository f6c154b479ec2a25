// talweg landscape: a function, or the cost of a fit, over one or two variables.
#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "fit_options.hpp"
#include "input.hpp"
#include "objective_options.hpp"
#include "output.hpp"
#include "pictures.hpp"
#include "report/landscape/survey.hpp"

namespace talweg::cli {
namespace {

Options options_for_functions() {
  return {{"--method", Takes::many, "A,B,...", "Draw the path of each of these methods"},
          {"--maximize", Takes::nothing, "", "Look for maxima"}};
}

Options options_for_fits() {
  return {{"--loss", Takes::many, "A,B,...", "For a fit: draw the cost under each of these losses"},
          {"--loss-scale", Takes::one, "S", "For a fit: where a robust loss begins to give way"},
          {"--sigma", Takes::one, "COLUMN", "For a fit: absolute standard deviations, or 'none'"},
          {"--weights", Takes::one, "COLUMN", "For a fit: relative weights"},
          {"--level", Takes::one, "P", "For a fit: the outer confidence region; 0.95 by default"},
          {"--slice", Takes::nothing, "", "For a fit: hold the other parameters, not refit them"}};
}

Options landscape_options() {
  return Options{{"--axes", Takes::one, "A,B", "The one or two variables to show"},
                 {"--view", Takes::many, "a=LO:HI", "The range to show; by default, the bounds"},
                 {"--levels", Takes::one, "L",
                  "Contours: auto, linear, log, or a list such as 1,10,100"},
                 {"--resolution", Takes::one, "N", "Points along each axis"}} +
         options_for_functions() + options_for_fits() +
         picture_options("What to draw: contours (the default), surface or gradient") +
         Options{{"--out", Takes::output, "FILE.csv", "Write the grid of values"}, json_option} +
         descent_options() + objective_options() + reading_options();
}

LandscapeOptions view_options(const Arguments& arguments) {
  LandscapeOptions view = {.axes = arguments.listed("--axes"),
                           .view = arguments.bounds("--view"),
                           .log_x = arguments.has("--log-x"),
                           .log_y = arguments.has("--log-y"),
                           .resolution = arguments.count("--resolution"),
                           .goal = arguments.has("--maximize") ? Goal::maximize : Goal::minimize,
                           .slice = arguments.has("--slice")};
  for (const std::string& name : arguments.listed("--method"))
    view.methods.push_back(method_named(name));
  for (const std::string& name : arguments.listed("--loss"))
    view.losses.push_back(loss_named(name));
  return view;
}

void refuse_options(const Arguments& arguments, const Options& options,
                    std::string_view proper_use) {
  for (const Option& option : options) {
    const bool shared = option.name == "--bound" || option.name == "--seed";
    if (arguments.has(option.name) && !shared)
      fail("{} is for the landscape of {}", option.name, proper_use);
  }
}

std::vector<Landscape> surveyed(const Arguments& arguments) {
  const LandscapeOptions view = view_options(arguments);
  const std::vector<std::string>& words = arguments.words();
  if (words.size() != 2) {
    const std::string& formula = formula_of(arguments, "landscape");
    refuse_options(arguments, options_for_fits(), "a fit: talweg landscape FILE MODEL");
    const Table table = read_data(arguments);
    return {landscape(formula, minimize_options(arguments, table), view)};
  }
  refuse_options(arguments,
                 options_for_functions() + descent_options() + Options{{"--data"}, {"--penalty"}},
                 "a formula, not of a fit");
  const Table table = read_input(arguments, words[0]);
  const FitOptions options = {.start = arguments.starts(),
                              .bounds = arguments.bounds("--bound"),
                              .fix = arguments.values("--fix"),
                              .ties = arguments.definitions("--tie"),
                              .sigma = arguments.text("--sigma"),
                              .weights = arguments.text("--weights"),
                              .x = arguments.text("--x"),
                              .y = arguments.text("--y"),
                              .range = arguments.interval("--range"),
                              .where = arguments.text("--where"),
                              .loss_scale = arguments.number("--loss-scale"),
                              .level = arguments.number("--level").value_or(0.95)};
  return fit_landscapes(words[1], table, options, view);
}

Table grid_table(std::span<const Landscape> landscapes) {
  Table table;
  const Surface& surface = landscapes[0].surface;
  for (const std::string& name : landscapes[0].names) table.columns.push_back({.name = name});
  for (std::size_t index = 0; index < surface.values.size(); ++index) {
    const std::vector<double> point = survey::point_of(surface, index);
    for (std::size_t k = 0; k < point.size(); ++k) table.columns[k].values.push_back(point[k]);
  }
  for (const Landscape& land : landscapes)
    table.columns.push_back({.name = land.quantity, .values = land.surface.values});
  return table;
}

int run_landscape(const Arguments& arguments) {
  const Pictures pictures(arguments);
  const ContourLevels levels = levels_named(arguments.text("--levels"));
  const std::vector<Landscape> landscapes = surveyed(arguments);
  if (arguments.has("--out")) write_table(arguments.text("--out"), grid_table(landscapes));
  print_report(arguments, arguments.has("--json") ? to_json(landscapes) : to_text(landscapes));
  const Album drawings = album(landscapes, levels);
  if (pictures.wanted() || arguments.has("--json") || arguments.has("--out"))
    return pictures.draw_after(exit_converged, drawings);
  pictures.show(pictures.chosen_from(drawings));
  return exit_converged;
}

const Registration landscape_command(
    {"landscape", "FORMULA | FILE MODEL [name=start...]",
     "Draw a function or a fit's cost, with minima and paths",
     "talweg landscape '(1 - x)^2 + 100*(y - x^2)^2' x=-1.2 y=1 --plot banana.png",
     landscape_options, run_landscape});

}  // namespace
}  // namespace talweg::cli
