// Fitting a model to data by least squares or a robust loss.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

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

enum class Intervals {
  none,
  symmetric,  ///< The standard error times a quantile, cut off at the bounds.
  profile,    ///< As far as a value can go, with the others refitted, before the fit is ruled out.
  bootstrap,  ///< Percentiles of fits to resampled data.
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

/// A column that a fit used, and as what.
struct ColumnUse {
  /// The name in the formula, or "response", "sigma" or "weights".
  std::string role;
  std::string column;
};

/// A row that a robust fit found far from the model.
struct Outlier {
  /// In the data that was given, from 0.
  std::size_t row = 0;
  /// The response less the model, in units of the scatter.
  double residual = 0;
};

/// How the best objective rises as one quantity is moved from its estimate.
struct Profile {
  std::string name;
  /// In rising order.
  std::vector<double> values;
  std::vector<double> objective;
  /// The interval ends where the objective reaches this.
  double threshold = unknown;
};

struct FitConstraint {
  std::string text;
  /// Whether it holds as an equality at the answer. The errors then respect it.
  bool active = false;
};

/// The model at some rows, and its uncertainty. What is not known is NaN.
struct Bands {
  std::vector<double> value;
  /// The standard error of `value`.
  std::vector<double> error;
  /// Where the true curve lies, at each row apart.
  std::vector<double> lower;
  std::vector<double> upper;
  /// Where a new measurement would lie. After a fit with sigma or weights, this needs that column.
  std::vector<double> prediction_lower;
  std::vector<double> prediction_upper;
};

struct PreparedModel;

struct FitResult : Result {
  std::string model;
  /// The rows that were used.
  std::size_t points = 0;
  /// The rows, less the number of parameters that they determine.
  std::size_t degrees_of_freedom = 0;
  /// Row by row, in the order of `parameters`. NaN for an undetermined one, and 0 for a fixed one.
  std::vector<double> covariance;
  /// F, with a row for each parameter, such that F·Fᵀ is the covariance. Errors that are carried
  /// through it keep their digits when parameters are strongly correlated.
  std::vector<double> covariance_factor;
  /// The part of the objective that is due to penalties.
  double penalty_value = 0;
  double reduced_chi_square = unknown;
  double r_squared = unknown;
  double aic = unknown;
  double bic = unknown;
  /// The standard deviation of a weighted residual, outliers aside; 1 where sigma or counts set it.
  double scatter = unknown;
  /// For a robust loss: its scale, as given or estimated, and the rows that it discounts.
  double loss_scale = unknown;
  std::vector<Outlier> outliers;
  std::vector<FitConstraint> constraints;
  /// How each `Estimate::interval` was found.
  Intervals intervals = Intervals::none;
  double level = 0.95;
  std::vector<Profile> profiles;

  /// With `by` or several data sets: a whole result for each. `parameters` then holds only those
  /// that are shared, and the objective and the points are totals.
  std::vector<FitResult> groups;
  /// In a member of `groups`: the value of `by`, or the data's source, or "source/value".
  std::string group;
  /// The column that `by` chose.
  std::string by;
  std::shared_ptr<const PreparedModel> prepared;

  [[nodiscard]] double correlation(std::size_t i, std::size_t j) const;
  [[nodiscard]] std::vector<ColumnUse> columns_used() const;
  [[nodiscard]] std::vector<std::string> columns_unused() const;

  /// The fitted model at new values of its one predictor.
  [[nodiscard]] std::vector<double> predict(std::span<const double> x) const;
  /// The same for any model: `data` has columns named as the predictors were.
  /// A fit with groups needs the `by` column too.
  [[nodiscard]] std::vector<double> predict(const Data& data) const;
  /// The same with confidence and prediction bands, by default at the fit's own level.
  [[nodiscard]] Bands bands(std::span<const double> x, std::optional<double> at_level = {}) const;
  [[nodiscard]] Bands bands(const Data& data, std::optional<double> at_level = {}) const;

  /// Throws InputError if there is none.
  [[nodiscard]] const FitResult& group_named(std::string_view name) const;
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
