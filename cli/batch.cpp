// talweg batch: one fit for each spectrum or pixel.
#include <algorithm>

#include "batch/files.hpp"
#include "core/fail.hpp"
#include "input.hpp"
#include "pictures.hpp"

namespace talweg::cli {
namespace {

Options batch_options() {
  return Options{
             {"--layout", Takes::one, "L", "Where a table's curves lie: rows, columns or points"},
             {"--by", Takes::one, "C1,C2", "The key columns, which tell the curves apart"},
             {"--x", Takes::one, "X", "A column, an .npy file or FIRST:LAST"},
             {"--y", Takes::one, "COLUMN", "The column to fit, with one point to a row"},
             {"--column", Takes::many, "NAME=FILE", "Another predictor"},
             {"--sigma", Takes::one, "S",
              "Standard deviations: a column, an .npy file or 'none'; for an array also a number"},
             {"--weights", Takes::one, "W", "Relative weights: a column or an .npy file"},
             {"--mask", Takes::one, "FILE.npy", "Leave out the fits, or points, where it is not 0"},
             {"--start-map", Takes::many, "a=FILE.npy", "A start for each fit"},
             {"--fix-map", Takes::many, "a=FILE.npy", "A value to hold in each fit"},
             {"--method", Takes::one, "lm", "Follow the start, and never search for another"},
             {"--tolerance", Takes::one, "T",
              "The relative accuracy; by default, a thousandth of the standard errors"}} +
         offer<FitOptions>("batch") + offer<BatchOptions>() +
         Options{{"--out", Takes::output, "FILE",
                  "Write every fit, as .csv, .npy or .tif; - prints CSV"}} +
         result_options("maps (the default), errors or objective");
}

std::vector<batch::NamedFile> named_files(const Arguments& arguments, std::string_view option) {
  std::vector<batch::NamedFile> files;
  for (const auto& [name, path] : given<std::vector<Definition>>(arguments, option))
    files.push_back({name, path});
  return files;
}

BatchResult fit_with_progress(const Arguments& arguments) {
  const auto [paths, model] = arguments.files_and_model(1);
  const batch::Files files = {.path = paths[0],
                              .read = given<ReadOptions>(arguments),
                              .layout = batch::layout_named(arguments.text("--layout")),
                              .columns = named_files(arguments, "--column"),
                              .starts = named_files(arguments, "--start-map"),
                              .fix = named_files(arguments, "--fix-map"),
                              .mask = arguments.text("--mask")};
  auto options = given<BatchOptions>(arguments);
  ProgressLine line;
  options.progress = [&](std::size_t done, std::size_t total) {
    constexpr std::size_t width = 30;
    const std::size_t filled = done * width / std::max<std::size_t>(total, 1);
    line.update([&] {
      return fmt::format("[{:<{}}] {} of {} fits", std::string(filled, '#'), width, done, total);
    });
  };
  return batch::fit_files(Model(model), files, given<FitOptions>(arguments), options);
}

int run_batch(const Arguments& arguments) {
  const std::string out = arguments.text("--out");
  if (out == "-" && arguments.has("--json")) fail("--out - and --json would both be printed");
  const Pictures pictures(arguments);
  const BatchResult result = fit_with_progress(arguments);
  const bool failed = std::ranges::count(result.status, Status::converged) == 0;
  if (should_write(arguments, "--out", failed)) write_maps(out, result);
  if (out != "-") print_result(arguments, result);
  if (pictures.wanted()) pictures.draw(album(result));
  return result.converged() ? exit_converged : exit_not_converged;
}

const Registration batch_command({"batch", "FILE MODEL [name=start...]",
                                  "Make one fit for each spectrum or pixel",
                                  "talweg batch cube.npy 'a*exp(-k*x) + c' --out maps.csv",
                                  batch_options, run_batch});

}  // namespace
}  // namespace talweg::cli
