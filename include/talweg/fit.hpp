// Fitting a model to data by least squares or a robust loss.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "talweg/fit_result.hpp"
#include "talweg/loss.hpp"
#include "talweg/model.hpp"
#include "talweg/options.hpp"
#include "talweg/parameters.hpp"
#include "talweg/result.hpp"
#include "talweg/table.hpp"

namespace talweg {

/// A column of the data, by name or by its number from 1 ("3"); a formula of columns; one number
/// for all rows; or a number for each.
struct ColumnChoice {
  ColumnChoice() = default;
  ColumnChoice(const char* column) : name(column) {}
  ColumnChoice(std::string column) : name(std::move(column)) {}
  ColumnChoice(double constant);
  ColumnChoice(std::span<const double> numbers) : values(numbers) {}
  ColumnChoice(const std::vector<double>& numbers) : values(numbers) {}

  std::string name;
  std::optional<std::span<const double>> values;

  [[nodiscard]] bool given() const { return values || !name.empty(); }
};

/// A measured curve of any length, such as an instrument's response. For the name "irf", a formula
/// reads it as `irf.x` and `irf.y` (or just `irf`): `interp(x - shift, irf.x, irf.y)`.
struct Measured {
  std::string name;
  /// If empty: 0, 1, 2, ...
  std::vector<double> x;
  std::vector<double> y;
};

// clang-format off
#define TALWEG_FIT_OPTIONS(X)                                                                      \
  X(Values, start, {}, "",                                                                         \
    "Starts, in order or by name. The rest are found from the data", .flag = none)                 \
  X(std::vector<Bound>, bounds, {}, "a=LO:HI", "Keep a parameter in a range; an end may be open",  \
    .flag = "bound", .also = "batch peaks landscape")                                              \
  X(std::vector<NamedValue>, fix, {}, "a=V", "Hold a parameter", .also = "batch peaks landscape")  \
  X(std::vector<Definition>, ties, {}, "a=FORMULA",                                                \
    "Compute a parameter from others", .keyword = "tie", .also = "batch peaks landscape")          \
  X(std::vector<std::string>, subject_to, {}, "'L <= R'",                                          \
    "A [constraint](#constraints-and-penalties) with `<=`, `>=` or `==`", .also = "batch")         \
  X(std::vector<std::string>, penalty, {}, "FORMULA",                                              \
    "Add this function of the parameters to the objective", .also = "batch")                       \
  X(std::vector<Definition>, derive, {}, "name=FORMULA",                                           \
    "Report a function of the parameters, with its error", .also = "batch peaks")                  \
  X(std::vector<std::string>, test, {}, "'L == R'", "Refit under a "                               \
    "[hypothesis](statistics.md#tests), and give its p-value; `and` joins several equations")      \
  X(std::vector<std::string>, versus, {}, "MODEL",                                                 \
    "Fit another model to the same rows, and [rank them](statistics.md#comparing-models) by AICc") \
  X(std::vector<Measured>, measured, {}, "name=FILE[:X,Y]",                                        \
    "A [measured curve](#measured-curves-and-instrument-responses), for `interp` and `convolve`")  \
  X(ColumnChoice, sigma, {}, "FORMULA", "Absolute [standard deviations](noise.md#sigma-and-"       \
    "weights): a column, a constant such as `2.0`, or a formula of columns and `fit`. By default " \
    "the third column of a `.xye` file, or one named `sigma`, `dy` or `yerr`; `none` turns that "  \
    "off", .also = "batch peaks landscape")                                                        \
  X(ColumnChoice, weights, {}, "FORMULA", "Relative weights on the squared residuals, such as "    \
    "`1/fit^2`; errors are rescaled by the scatter. Rows of weight 0 are left out",                \
    .also = "batch peaks landscape")                                                               \
  X(ColumnChoice, sigma_x, {}, "FORMULA", "The [errors in x](noise.md#errors-in-x). By default a " \
    "column named `xerr` or `sigma_x`, or `dx` beside `dy`; `none` turns that off",                \
    .also = "batch landscape")                                                                     \
  X(std::span<const double>, covariance, {}, "FILE",                                               \
    "The rows' [covariance matrix](noise.md#correlated-rows)", .also = "batch landscape")          \
  X(ColumnChoice, trials, {}, "FORMULA", "For the loss `binomial`: the number of trials, of "      \
    "which the response counts the successes", .also = "batch landscape")                          \
  X(std::string, x, {}, "COLUMN",                                                                  \
    "The column that x stands for, by name or by number from 1", .also = "batch peaks landscape")  \
  X(std::string, y, {}, "COLUMN", "The column to fit. By default the model's response, or else "   \
    "the [default one](formulas.md#default-columns)", .also = "batch peaks landscape")             \
  X(Range, range, {}, "LO:HI", "Use the rows with x in this range, ends included. The ends may "   \
    "be dates or times; a date alone is its whole day", .also = "batch peaks landscape")           \
  X(std::string, where, {}, "CONDITION",                                                           \
    "Use the rows that meet it: `state == \"treated\"`", .also = "batch peaks landscape")          \
  X(std::string, by, {}, "COLUMN",                                                                 \
    "One fit for each [group](#groups-and-shared-parameters) that it labels", .also = "batch")     \
  X(std::vector<std::string>, share, {}, "a,b", "The parameters that all groups have in common")   \
  X(Loss, loss, Loss::squares, "NAME",                                                             \
    "`squares`; the [robust](noise.md#robust-fits) `huber`, `soft-l1`, `cauchy`, `arctan`, "       \
    "`tukey` or `welsch`; [`poisson`](noise.md#counts); "                                          \
    "[`binomial`](noise.md#successes-out-of-trials); or [`events`](noise.md#unbinned-events)",     \
    .also = "batch peaks")                                                                         \
  X(std::optional<double>, loss_scale, {}, "S", "The weighted residual at which a robust loss "    \
    "gives way. By default it follows from the scatter", .also = "batch peaks landscape")          \
  X(Intervals, intervals, Intervals::none, "symmetric|profile|bootstrap",                          \
    "[Confidence intervals](#errors-and-intervals)", .also = "peaks")                              \
  X(double, level, 0.95, "P", "The probability of intervals and bands",                            \
    .also = "peaks landscape", .check = probability("the level"))                                  \
  X(std::size_t, resamples, 2000, "N", "How many fits a bootstrap makes, from 20 to 10,000,000",   \
    .also = "peaks", .check = {"the number of resamples", 20, 1e7, "be from 20 to 10000000"})      \
  X(bool, global, false, "", "Search for a lower minimum than the start leads to",                 \
    .keyword = "global_search", .flag = "global")                                                  \
  X(std::string, method, {}, "lm|sgd|momentum|nesterov|adam",                                      \
    "`lm` follows the start, and never searches for another. The others descend on minibatches, "  \
    "and take no constraints, penalties or shared parameters", .also = "batch")                    \
  X(std::optional<double>, step, {}, "H", "The learning rate of a minibatch method")               \
  X(std::optional<std::size_t>, batch_size, {}, "N", "The rows in each of its minibatches")        \
  X(std::optional<std::size_t>, epochs, {}, "N", "Its passes over the rows")                       \
  X(std::optional<double>, tolerance, {}, "T",                                                     \
    "Stop when a step would change the residuals by this fraction: 1e-8 by default; 0 goes as "    \
    "far as rounding allows", .also = "batch peaks", .check = fraction("the tolerance"))           \
  X(std::optional<double>, gtol, {}, "G", "Stop when the gradient's norm is this small. The "      \
    "three [textbook rules](#the-textbook-rules) replace the tolerance and the verdict",           \
    .check = not_negative("gtol"))                                                                 \
  X(std::optional<double>, xtol, {}, "X",                                                          \
    "Stop when the step's norm is this small", .check = not_negative("xtol"))                      \
  X(std::optional<double>, ftol, {}, "F",                                                          \
    "Stop when the objective changes this little", .check = not_negative("ftol"))                  \
  X(std::optional<std::size_t>, max_iterations, {}, "N", "Follow the start for at most this many " \
    "iterations", .keyword = "max_iter", .also = "batch peaks")                                    \
  X(std::optional<std::size_t>, max_evaluations, {}, "N", "A [budget](minimizing.md#budgets) of "  \
    "passes over the rows, or calls of a callback, for the whole run", .also = "peaks",            \
    .check = at_least_one("max-evaluations"))                                                      \
  X(std::optional<double>, max_seconds, {}, "S", "The same for the time", .also = "peaks",         \
    .check = not_negative("max-seconds"))                                                          \
  X(std::uint64_t, seed, 0, "N",                                                                   \
    "The seed of whatever is drawn at random", .also = "batch landscape")                          \
  X(bool, search, true, "", "Can turn the search off: follow the start, and never look for "      \
    "another", .flag = "no-search", .also = "batch")                                               \
  X(int, threads, 0, "N", "Use at most this many, not every core; the result is the same",         \
    .also = "batch peaks landscape")
// clang-format on

struct FitOptions {
  TALWEG_FIT_OPTIONS(TALWEG_OPTION_FIELD)
};

/// Throws InputError for bad input. A fit that fails is returned, with its status and best point.
[[nodiscard]] FitResult fit(const Model& model, const Data& data, const FitOptions& options = {});
[[nodiscard]] FitResult fit(const Model& model, std::span<const double> x,
                            std::span<const double> y, const FitOptions& options = {});
/// One fit for each data set, or one of them all if parameters are shared. A group is named by its
/// data's `source`, or else by its number from 1.
[[nodiscard]] FitResult fit_together(const Model& model, std::span<const Data> sets,
                                     const FitOptions& options = {});

/// The number of parameters is that of `options.start`. To fit many times, make a Model once.
template <CurveFunction Function>
[[nodiscard]] FitResult fit(const Function& function, std::span<const double> x,
                            std::span<const double> y, const FitOptions& options) {
  return fit(to_model(function, options.start.ordered.size()), x, y, options);
}

/// The loss as the command line spells it, and back. Letter case and '_' for '-' do not matter.
[[nodiscard]] std::string_view to_string(Loss loss);
[[nodiscard]] Loss loss_named(std::string_view name);
[[nodiscard]] std::string_view to_string(Intervals intervals);
[[nodiscard]] Intervals intervals_named(std::string_view name);

}  // namespace talweg
