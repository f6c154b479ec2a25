// talweg landscape: a function, or the cost of a fit, over one or two variables.
#include <algorithm>

#include "core/fail.hpp"
#include "input.hpp"
#include "pictures.hpp"

namespace talweg::cli {
namespace {

Options landscape_options() {
  return offer<LandscapeOptions>() +
         Options{{"--levels", Takes::one, "L",
                  "Contours: auto, linear, log, or a list such as 1,10,100"},
                 {"--level", Takes::one, "P",
                  "For a fit: the outer confidence region; 0.95 by default"},
                 {"--out", Takes::output, "FILE.csv", "Write the grid of values"}} +
         offer<MinimizeOptions>("landscape") + offer<FitOptions>("landscape") +
         result_options("contours (the default), surface or gradient");
}

// Refuses the options that only the other kind of landscape has.
void refuse_options(const Arguments& arguments, const Options& others, const Options& own,
                    std::string_view proper_use) {
  for (const Option& option : others) {
    if (arguments.has(option.name) && std::ranges::count(own, option.name, &Option::name) == 0)
      fail("{} is for the landscape of {}", option.name, proper_use);
  }
}

std::vector<Landscape> surveyed(const Arguments& arguments) {
  const Options for_functions =
      Options{{"--method"}, {"--maximize"}} + offer<MinimizeOptions>("landscape");
  const Options for_fits = Options{{"--loss"}, {"--slice"}} + offer<FitOptions>("landscape");
  const auto view = given<LandscapeOptions>(arguments);
  if (arguments.words().size() != 2) {
    const std::string& formula = arguments.formula();
    refuse_options(arguments, for_fits, for_functions, "a fit: talweg landscape FILE MODEL");
    return {landscape(formula, given<MinimizeOptions>(arguments), view)};
  }
  refuse_options(arguments, for_functions, for_fits, "a formula, not of a fit");
  const auto [files, model] = arguments.files_and_model(1);
  return fit_landscapes(model, read_tables(arguments, files)[0], given<FitOptions>(arguments),
                        view);
}

void write_grid(const std::string& path, std::span<const Landscape> landscapes) {
  std::vector<std::string> header = landscapes[0].names;
  std::vector<Surface> surfaces;
  for (const Landscape& land : landscapes) {
    header.push_back(land.quantity);
    surfaces.push_back(land.surface);
  }
  write_surfaces(path, header, surfaces);
}

int run_landscape(const Arguments& arguments) {
  const Pictures pictures(arguments);
  const ContourLevels levels = levels_named(arguments.text("--levels"));
  const std::vector<Landscape> landscapes = surveyed(arguments);
  if (arguments.has("--out")) write_grid(arguments.text("--out"), landscapes);
  print_report(arguments, arguments.has("--json") ? to_json(landscapes) : to_text(landscapes));
  const bool only_text = !arguments.has("--json") && !arguments.has("--out");
  if (only_text || pictures.wanted()) pictures.draw(album(landscapes, levels));
  return exit_converged;
}

const Registration landscape_command(
    {"landscape", "FORMULA | FILE MODEL [name=start...]",
     "Draw a function or a fit's cost, with minima and paths",
     "talweg landscape '(1 - x)^2 + 100*(y - x^2)^2' x=-1.2 y=1 --plot banana.png",
     landscape_options, run_landscape});

}  // namespace
}  // namespace talweg::cli
