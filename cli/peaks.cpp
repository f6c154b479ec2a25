// talweg peaks: find and fit a spectrum's peaks.
#include "talweg/peaks.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "fit_options.hpp"
#include "input.hpp"
#include "output.hpp"
#include "peaks/curves.hpp"
#include "pictures.hpp"

namespace talweg::cli {
namespace {

Options peaks_command_options() {
  return Options{
             {"--count", Takes::one, "N",
              "How many peaks to fit; by default, as many as the data show"},
             {"--shape", Takes::one, "NAME", "gaussian, lorentzian, pseudo-voigt, voigt or emg"},
             {"--baseline", Takes::one, "NAME",
              "none, constant, linear, poly:N, spline, spline:N or shirley"},
             {"--dips", Takes::nothing, "", "Fit dips: the same as --direction down"},
             {"--direction", Takes::one, "WAY",
              "Whether peaks point up, down or both; by default up, unless they are clearly dips"},
             {"--all-rows", Takes::nothing, "", "Fit spikes and clipped rows too"},
             {"--share", Takes::many, "fwhm,...",
              "What all peaks have in common: fwhm, eta, tau, ..."},
             {"--doublet", Takes::one, "SPLIT[:RATIO]",
              "Give each peak a partner, SPLIT further on and RATIO times as high"}} +
         data_options() + solving_options() + error_options() +
         Options{{"--curve", Takes::output, "FILE.csv",
                  "Write the data, the fit, the baseline and each peak"},
                 json_option} +
         picture_options("What --plot draws: fit (the default), profiles or correlation") +
         reading_options();
}

Doublet doublet_from(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& part : split(text, ':'))
    numbers.push_back(to_number(part).value_or(unknown));
  if (numbers.empty() || numbers.size() > 2 || std::isnan(numbers[0] + numbers.back()))
    fail("--doublet takes a splitting and perhaps a ratio, such as 3.67 or 3.67:0.75, not '{}'",
         text);
  return {numbers[0], numbers.size() == 2 ? std::optional(numbers[1]) : std::nullopt};
}

PeaksOptions peaks_options(const Arguments& arguments) {
  PeaksOptions options = {.count = arguments.count("--count"),
                          .fit = fit_options(arguments),
                          .all_rows = arguments.has("--all-rows")};
  options.share.swap(options.fit.share);
  const auto given = [&](std::string_view option) {
    return arguments.has(option) && arguments.text(option) != "auto";
  };
  if (given("--shape")) options.shape = shape_named(arguments.text("--shape"));
  if (given("--baseline")) options.baseline = baseline_named(arguments.text("--baseline"));
  if (arguments.has("--dips") && arguments.has("--direction"))
    fail("give --dips or --direction, not both");
  if (arguments.has("--dips")) options.direction = PeakDirection::down;
  if (given("--direction")) options.direction = direction_named(arguments.text("--direction"));
  if (arguments.has("--doublet")) options.doublet = doublet_from(arguments.text("--doublet"));
  return options;
}

int run_peaks(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words();
  if (words.empty()) fail("peaks needs a file: talweg peaks spectrum.csv");
  if (words.size() > 1)
    fail("peaks takes one file and no model, so '{}' is not understood", words[1]);
  const PeaksOptions options = peaks_options(arguments);
  const Pictures pictures(arguments);
  const Table table = read_input(arguments, words[0]);
  const PeaksResult result = peaks(table, options);
  if (arguments.has("--curve"))
    write_table(arguments.text("--curve"), peak_curves_table(table, options, result));
  return pictures.draw_after(print_result(arguments, result), album(table, options.fit, result));
}

const Registration peaks_command({"peaks", "FILE", "Find and fit a spectrum's peaks",
                                  "talweg peaks raman.txt --range 1000:1800", peaks_command_options,
                                  run_peaks});

}  // namespace
}  // namespace talweg::cli
