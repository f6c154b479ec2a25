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
#include "talweg/parameters.hpp"
#include "talweg/result.hpp"
#include "talweg/table.hpp"

namespace talweg {

/// A column of the data, by name or by its number from 1 ("3"); or the numbers themselves.
struct ColumnChoice {
  ColumnChoice() = default;
  ColumnChoice(const char* column) : name(column) {}
  ColumnChoice(std::string column) : name(std::move(column)) {}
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

struct FitOptions {
  Values start;
  std::vector<Bound> bounds;
  std::vector<NamedValue> fix;
  std::vector<Definition> ties;
  /// Relations between parameters that must hold: "a + c <= 4.5", with <=, >= or ==.
  std::vector<std::string> subject_to;
  /// Formulas in the parameters that are added to the objective.
  std::vector<std::string> penalty;
  /// Functions of the parameters to report, with their errors.
  std::vector<Definition> derive;
  std::vector<Measured> measured;

  /// Absolute standard deviations: errors are not rescaled. "none" ignores a default column.
  ColumnChoice sigma;
  /// Relative weights on the squared residuals: errors are rescaled by the scatter.
  ColumnChoice weights;
  /// Columns, by name or number.
  std::string x;
  std::string y;
  /// The rows to use: by x, ends included; and by a condition such as `state == "treated"`.
  std::optional<Interval> range;
  std::string where;
  /// One fit for each value of this column.
  std::string by;
  /// The parameters that all groups, or all data sets, have in common.
  std::vector<std::string> share;

  Loss loss = Loss::squares;
  /// The weighted residual at which a robust loss gives way. By default it follows from a robust
  /// estimate of the scatter, so as to lose 5% of efficiency on normal errors.
  std::optional<double> loss_scale;

  Intervals intervals = Intervals::none;
  /// Of intervals and bands.
  double level = 0.95;
  std::size_t resamples = 2000;

  /// Search for the lowest minimum even where the start leads to one.
  bool global = false;
  /// "lm" follows the start and never searches for another; empty lets Talweg choose.
  /// "sgd", "momentum", "nesterov" and "adam" descend on minibatches, as the next three fields say.
  std::string method;
  std::optional<double> step;
  std::optional<std::size_t> batch_size;
  std::optional<std::size_t> epochs;
  /// Stop when a step would change the residuals by this fraction; 0 goes as far as rounding
  /// allows.
  std::optional<double> tolerance;
  /// The textbook rules: the 2-norm of the objective's gradient, that of the step, and the change
  /// in the objective. Any of them replaces the default rule and its verdict; the first one met
  /// stops.
  std::optional<double> gtol;
  std::optional<double> xtol;
  std::optional<double> ftol;
  std::optional<std::size_t> max_iterations;
  std::uint64_t seed = 0;
  /// 0 uses every core. The result does not depend on it.
  int threads = 0;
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
