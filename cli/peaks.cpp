// talweg peaks: find and fit a spectrum's peaks.
#include "talweg/peaks.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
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
                 {"--out", Takes::output, "FILE.csv", "Write a row for each peak of each file"},
                 json_option} +
         picture_options("What --plot draws: fit (the default), profiles or correlation") +
         reading_options();
}

// Each row also holds its file's status and derived values.
Table peak_table(std::span<const PeaksResult> results) {
  Table table = {.columns = {{.name = "file"}, {.name = "status"}, {.name = "peak"}}};
  for (const PeaksResult& result : results) {
    const auto file = static_cast<double>(table.columns[0].levels.size());
    table.columns[0].levels.push_back(result.source);
    table.columns[1].levels.emplace_back(to_string(result.status));
    double number = 0;
    for (const Peak& peak : result.peaks) {
      std::vector<Estimate> estimates = {peak.center, peak.height, peak.fwhm, peak.area};
      estimates.insert(estimates.end(), result.derived.begin(), result.derived.end());
      std::size_t column = 0;
      const auto add = [&](const std::string& name, double value) {
        if (column == table.columns.size()) table.columns.push_back({.name = name});
        table.columns[column++].values.push_back(value);
      };
      for (const double value : {file, file, ++number}) add("", value);
      for (const Estimate& estimate : estimates) {
        add(estimate.name, estimate.value);
        add(estimate.name + "_stderr", estimate.error);
      }
    }
  }
  return table;
}

// The reports in turn, or a JSON list of them.
int print_results(const Arguments& arguments, std::span<const PeaksResult> results) {
  const bool json = arguments.has("--json");
  std::string report;
  for (const PeaksResult& result : results) {
    if (!report.empty()) report += json ? ",\n" : "\n";
    report += json ? std::string(trim(to_json(result))) : to_text(result);
  }
  print_report(arguments, json ? "[" + report + "]\n" : report);
  return std::ranges::all_of(results, &Result::converged) ? exit_converged : exit_not_converged;
}

int run_peaks(const Arguments& arguments) {
  const std::vector<std::string>& files = arguments.words();
  if (files.empty()) fail("peaks needs a file: talweg peaks spectrum.csv");
  auto options = given<PeaksOptions>(arguments);
  options.fit = fit_options(arguments);
  if (arguments.has("--dips") && arguments.has("--direction"))
    fail("give --dips or --direction, not both");
  if (arguments.has("--dips")) options.direction = PeakDirection::down;
  const Pictures pictures(arguments);
  if (files.size() > 1 && (pictures.wanted() || arguments.has("--curve")))
    fail("pictures and --curve show one spectrum, but there are {} files", files.size());
  std::vector<Table> tables;
  tables.reserve(files.size());
  for (const std::string& file : files) tables.push_back(read(file, read_options(arguments)));
  std::vector<PeaksResult> results;
  for (const Table& table : tables) {
    results.push_back(peaks(table, options));
    if (results.back().status == Status::interrupted) break;
  }
  const bool failed =
      results.size() < tables.size() || std::ranges::none_of(results, &Result::converged);
  if (should_write(arguments, "--out", failed))
    write_table(arguments.text("--out"), peak_table(results));
  if (files.size() > 1) return print_results(arguments, results);
  const Table& table = tables[0];
  const PeaksResult& result = results[0];
  if (should_write(arguments, "--curve", failed))
    write_table(arguments.text("--curve"), peak_curves_table(table, options, result));
  return pictures.draw_after(print_result(arguments, result), album(table, options.fit, result));
}

const Registration peaks_command({"peaks", "FILE...", "Find and fit a spectrum's peaks",
                                  "talweg peaks raman.txt --range 1000:1800", peaks_command_options,
                                  run_peaks});

}  // namespace
}  // namespace talweg::cli
