// The options that the fitting commands share.
#include "fit_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "io/cell_value.hpp"

namespace talweg::cli {
namespace {

// JSON always has intervals, so that a program need not work out the quantile.
Intervals intervals_wanted(const Arguments& arguments) {
  if (arguments.has("--intervals")) return intervals_named(arguments.text("--intervals"));
  return arguments.has("--level") || arguments.has("--json") ? Intervals::symmetric
                                                             : Intervals::none;
}

// A range of dates or times is a condition on x, which checks that x is a column of them. The ends
// may hold colons of their own, and a date with no time is the whole of that day.
std::string dates_as_condition(std::string_view range) {
  for (std::size_t colon = range.find(':'); colon != range.npos;
       colon = range.find(':', colon + 1)) {
    std::string_view first = trim(range.substr(0, colon));
    std::string_view last = trim(range.substr(colon + 1));
    const std::optional<double> from = io::seconds_in(first);
    const std::optional<double> to = io::seconds_in(last);
    if (!(from || to) || !(from || first.empty()) || !(to || last.empty())) continue;
    const auto is_day = [](std::string_view end) { return end.find(':') == end.npos; };
    if (from && to && *from >= *to + (is_day(last) ? 86400 : 0)) std::swap(first, last);
    const std::string above = fmt::format(R"(x >= "{}")", first);
    const std::string below =
        is_day(last) ? fmt::format(R"(x < "{}" + 86400)", last) : fmt::format(R"(x <= "{}")", last);
    return !to ? above : !from ? below : fmt::format("{} and {}", above, below);
  }
  return {};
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
  const std::string dates = dates_as_condition(arguments.text("--range"));
  const std::string where = arguments.text("--where");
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
      .range = !dates.empty() ? std::nullopt : arguments.interval("--range"),
      .where = dates.empty() || where.empty() ? dates + where : dates + " and (" + where + ")",
      .by = arguments.text("--by"),
      .share = arguments.listed("--share"),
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
      .gtol = arguments.number("--gtol"),
      .xtol = arguments.number("--xtol"),
      .ftol = arguments.number("--ftol"),
      .max_iterations = arguments.count("--max-iter"),
      .seed = arguments.count("--seed").value_or(0),
      .threads = arguments.threads(),
  };
}

}  // namespace talweg::cli
