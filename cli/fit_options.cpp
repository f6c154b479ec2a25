// The options that the fitting commands share.
#include "fit_options.hpp"

#include <algorithm>

namespace talweg::cli {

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
       "The size of residual at which a robust loss begins to give way"},
      {"--tolerance", Takes::one, "T", "The relative accuracy; 0 goes as far as rounding allows"},
      {"--max-iter", Takes::one, "N", "Stop after this many iterations"},
      {"--threads", Takes::one, "N", "Use at most this many; the result is the same"},
  };
}

FitOptions fit_options(const Arguments& arguments) {
  return {
      .start = arguments.starts(),
      .bounds = arguments.bounds("--bound"),
      .fix = arguments.values("--fix"),
      .ties = arguments.definitions("--tie"),
      .sigma = arguments.text("--sigma"),
      .weights = arguments.text("--weights"),
      .x = arguments.text("--x"),
      .y = arguments.text("--y"),
      .range = arguments.interval("--range"),
      .where = arguments.text("--where"),
      .loss = arguments.has("--loss") ? loss_named(arguments.text("--loss")) : Loss::squares,
      .loss_scale = arguments.number("--loss-scale"),
      .global = arguments.has("--global"),
      .method = arguments.text("--method"),
      .tolerance = arguments.number("--tolerance"),
      .max_iterations = arguments.count("--max-iter"),
      .seed = arguments.count("--seed").value_or(0),
      .threads = static_cast<int>(
          std::min<std::size_t>(arguments.count("--threads").value_or(0), 1 << 16)),
  };
}

}  // namespace talweg::cli
