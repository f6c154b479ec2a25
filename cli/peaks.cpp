// talweg peaks: find and fit a spectrum's peaks.
#include "talweg/peaks.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "input.hpp"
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
                 {"--out", Takes::output, "FILE.csv", "Write a row for each peak of each file"}} +
         result_options("fit (the default), profiles or correlation");
}

// Each row also holds its file's status and derived values.
void write_peaks(const std::string& path, std::span<const PeaksResult> results,
                 std::span<const Definition> derived) {
  std::vector<std::string> header = {"file", "status", "peak"};
  const auto add = [&](const std::string& name) {
    header.insert(header.end(), {name, name + "_stderr"});
  };
  for (const char* measure : {"center", "height", "fwhm", "area"}) add(measure);
  for (const Definition& quantity : derived) add(quantity.name);
  CsvFile file(path, header);
  for (const PeaksResult& result : results) {
    for (double number = 0; const Peak& peak : result.peaks) {
      file.text(result.source);
      file.text(to_string(result.status));
      file.number(++number);
      std::vector<Estimate> estimates = {peak.center, peak.height, peak.fwhm, peak.area};
      estimates.insert(estimates.end(), result.derived.begin(), result.derived.end());
      for (const Estimate& estimate : estimates) {
        file.number(estimate.value);
        file.number(estimate.error);
      }
      file.end_row();
    }
  }
  file.commit();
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
  const std::vector<std::string>& files = arguments.files(1, any_number);
  auto options = given<PeaksOptions>(arguments);
  options.fit = fit_options(arguments);
  if (arguments.has("--direction"))
    arguments.refuse({"--dips"}, "or --direction may be given, not both");
  if (arguments.has("--dips")) options.direction = PeakDirection::down;
  const Pictures pictures(arguments);
  if (files.size() > 1 && (pictures.wanted() || arguments.has("--curve")))
    fail("pictures and --curve show one spectrum, but there are {} files", files.size());
  const std::vector<Table> tables = read_tables(arguments, files);
  std::vector<PeaksResult> results;
  for (const Table& table : tables) {
    results.push_back(peaks(table, options));
    if (results.back().status == Status::interrupted) break;
  }
  const bool failed =
      results.size() < tables.size() || std::ranges::none_of(results, &Result::converged);
  if (should_write(arguments, "--out", failed))
    write_peaks(arguments.text("--out"), results, options.fit.derive);
  if (files.size() > 1) return print_results(arguments, results);
  const Table& table = tables[0];
  const PeaksResult& result = results[0];
  if (should_write(arguments, "--curve", failed))
    write_table(arguments.text("--curve"), peak_curves_table(table, options, result));
  return pictures.conclude(result, table, options.fit);
}

const Registration peaks_command({"peaks", "FILE... [name=start...]",
                                  "Find and fit a spectrum's peaks",
                                  "talweg peaks raman.txt --range 1000:1800", peaks_command_options,
                                  run_peaks});

}  // namespace
}  // namespace talweg::cli
