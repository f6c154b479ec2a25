// talweg peaks: find and fit a spectrum's peaks.
#include "talweg/peaks.hpp"

#include "core/fail.hpp"
#include "input.hpp"
#include "output.hpp"
#include "peaks/curves.hpp"
#include "pictures.hpp"

namespace talweg::cli {
namespace {

Options peaks_command_options() {
  return offer<PeaksOptions>() +
         Options{{"--dips", Takes::nothing, "", "Fit dips: the same as --direction down"}} +
         offer<FitOptions>("peaks") +
         Options{{"--curve", Takes::output, "FILE.csv",
                  "Write the data, the fit, the baseline and each peak"},
                 json_option} +
         picture_options("What --plot draws: fit (the default), profiles or correlation") +
         reading_options();
}

int run_peaks(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words();
  if (words.empty()) fail("peaks needs a file: talweg peaks spectrum.csv");
  if (words.size() > 1)
    fail("peaks takes one file and no model, so '{}' is not understood", words[1]);
  auto options = given<PeaksOptions>(arguments);
  options.fit = fit_options(arguments);
  if (arguments.has("--dips") && arguments.has("--direction"))
    fail("give --dips or --direction, not both");
  if (arguments.has("--dips")) options.direction = PeakDirection::down;
  const Pictures pictures(arguments);
  const Table table = read(words[0], read_options(arguments));
  const PeaksResult result = peaks(table, options);
  if (should_write(arguments, "--curve", !result.converged()))
    write_table(arguments.text("--curve"), peak_curves_table(table, options, result));
  return pictures.draw_after(print_result(arguments, result), album(table, options.fit, result));
}

const Registration peaks_command({"peaks", "FILE", "Find and fit a spectrum's peaks",
                                  "talweg peaks raman.txt --range 1000:1800", peaks_command_options,
                                  run_peaks});

}  // namespace
}  // namespace talweg::cli
