// What a fit returns, and predicting from it.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "talweg/result.hpp"
#include "talweg/table.hpp"

namespace talweg {

enum class Intervals {
  none,
  symmetric,  ///< The standard error times a quantile, cut off at the bounds.
  profile,    ///< As far as a value can go, with the others refitted, before the fit is ruled out.
  bootstrap,  ///< Percentiles of fits to resampled data.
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

/// Where a predictor, sigma or the weights came from, for checking the columns of new data.
struct InputColumn {
  /// The column's other name, if the model took it as plain x.
  std::string alias;
  /// Empty for plain numbers, and nothing if it is not known.
  std::optional<std::string> unit;
  /// Whether it stood after the column that would be x by default.
  bool displaced = false;
};

/// Exponentials whose data lie far from the origin are fitted about references among the data:
/// a*exp(-k*(x - x0)) for a*exp(-k*x). Predictions come from that form. Empty for other fits.
struct CentredValues {
  /// These two have an entry, or a row, for each of the result's parameters; 0 for a tied one.
  std::vector<double> values;
  std::vector<double> covariance_factor;
  std::vector<double> references;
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
  CentredValues centred;
  /// The part of the objective that is due to penalties.
  double penalty_value = 0;
  double reduced_chi_square = unknown;
  double r_squared = unknown;
  /// The sum of the logarithms of any relative weights, which is part of the likelihood.
  double log_weight = 0;
  double aic = unknown;
  double bic = unknown;
  /// The standard deviation of a weighted residual, outliers aside; 1 where sigma or counts set it.
  double scatter = unknown;
  /// Where the noise was found to vary, as by `peaks`: its standard deviation at rising values of
  /// x.
  std::vector<double> noise_x;
  std::vector<double> noise_deviation;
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
  /// For each predictor, and then for sigma or the weights. Empty if nothing is known.
  std::vector<InputColumn> inputs;
  /// The text that it was loaded from, if it was. Saving keeps all that this holds.
  std::shared_ptr<const std::string> loaded_json;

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

}  // namespace talweg
