// The options that the fitting commands share.
#include "fit_options.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace talweg::cli {
namespace {

std::vector<std::string> shared_names(const Arguments& arguments) {
  std::vector<std::string> names;
  for (const std::string& list : arguments.all("--share"))
    std::ranges::move(split(list, ','), std::back_inserter(names));
  return names;
}

// JSON always has intervals, so that a program need not work out the quantile.
Intervals intervals_wanted(const Arguments& arguments) {
  if (arguments.has("--intervals")) return intervals_named(arguments.text("--intervals"));
  return arguments.has("--level") || arguments.has("--json") ? Intervals::symmetric
                                                             : Intervals::none;
}

}  // namespace

Options data_options() {
  return {
      {"--x", Takes::one, "COLUMN", "The column that x stands for, by name or by number from 1"},
      {"--y", Takes::one, "COLUMN", "The column to fit"},
      {"--sigma", Takes::one, "COLUMN", "Absolute standard deviations, or 'none'"},
      {"--weights", Takes::one, "COLUMN", "Relative weights on the squared residuals"},
      {"--range", Takes::one, "LO:HI", "Use the rows with x in this range, ends included"},
      {"--where", Takes::one, "CONDITION", "Use the rows that meet it: 'state == \"treated\"'"},
  };
}

Options solving_options() {
  return {
      {"--bound", Takes::many, "a=LO:HI", "Keep a parameter in a range; either end may be empty"},
      {"--fix", Takes::many, "a=VALUE", "Hold a parameter"},
      {"--tie", Takes::many, "a=FORMULA", "Compute a parameter from others"},
      {"--loss", Takes::one, "NAME",
       "squares, huber, soft-l1, cauchy, arctan, tukey, welsch or poisson"},
      {"--loss-scale", Takes::one, "S",
       "The residual at which a robust loss gives way; estimated by default"},
      {"--tolerance", Takes::one, "T", "The relative accuracy; 0 goes as far as rounding allows"},
      {"--max-iter", Takes::one, "N", "Stop after this many iterations"},
      {"--threads", Takes::one, "N", "Use at most this many; the result is the same"},
  };
}

Options error_options() {
  return {
      {"--derive", Takes::many, "name=FORMULA",
       "Report a function of the parameters, with its error"},
      {"--intervals", Takes::one, "KIND", "profile, bootstrap or symmetric confidence intervals"},
      {"--level", Takes::one, "P", "The probability of intervals and bands; 0.95 by default"},
      {"--resamples", Takes::one, "N", "How many fits a bootstrap makes; 2000 by default"},
  };
}

FitOptions fit_options(const Arguments& arguments) {
  const FitOptions defaults;
  return {
      .start = arguments.starts(),
      .bounds = arguments.bounds("--bound"),
      .fix = arguments.values("--fix"),
      .ties = arguments.definitions("--tie"),
      .subject_to = arguments.all("--subject-to"),
      .penalty = arguments.all("--penalty"),
      .derive = arguments.definitions("--derive"),
      .sigma = arguments.text("--sigma"),
      .weights = arguments.text("--weights"),
      .x = arguments.text("--x"),
      .y = arguments.text("--y"),
      .range = arguments.interval("--range"),
      .where = arguments.text("--where"),
      .by = arguments.text("--by"),
      .share = shared_names(arguments),
      .loss = arguments.has("--loss") ? loss_named(arguments.text("--loss")) : Loss::squares,
      .loss_scale = arguments.number("--loss-scale"),
      .intervals = intervals_wanted(arguments),
      .level = arguments.number("--level").value_or(defaults.level),
      .resamples = arguments.count("--resamples").value_or(defaults.resamples),
      .global = arguments.has("--global"),
      .method = arguments.text("--method"),
      .step = arguments.number("--step"),
      .batch_size = arguments.count("--batch-size"),
      .epochs = arguments.count("--epochs"),
      .tolerance = arguments.number("--tolerance"),
      .max_iterations = arguments.count("--max-iter"),
      .seed = arguments.count("--seed").value_or(0),
      .threads = static_cast<int>(
          std::min<std::size_t>(arguments.count("--threads").value_or(0), 1 << 16)),
  };
}

}  // namespace talweg::cli
