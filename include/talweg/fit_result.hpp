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

/// How unlikely the data would be if a hypothesis were true.
struct HypothesisTest {
  std::string hypothesis;
  /// F; or chi-square, where `residual_degrees_of_freedom` is infinite. NaN if the refit failed.
  double statistic = unknown;
  /// How many fewer values the data determine under the hypothesis.
  std::size_t degrees_of_freedom = 0;
  /// Those of the scatter.
  double residual_degrees_of_freedom = infinity;
  double p_value = unknown;
};

/// One of several models that were fitted to the same rows.
struct ComparedModel {
  std::string model;
  Status status = Status::stalled;
  double objective = unknown;
  /// The values that the data determine, and the variance if that was estimated.
  std::size_t parameters = 0;
  double aicc = unknown;
  /// Above the lowest of them all.
  double delta_aicc = unknown;
  /// Akaike's: the model's share of the evidence.
  double weight = unknown;
};

/// The values of a sole predictor at which the curve has some responses. What is not known is NaN.
struct InversePredictions {
  enum class Note {
    none,
    extrapolated,  ///< The value lies beyond those that were fitted.
    out_of_range,  ///< The curve never has this response.
    ambiguous,     ///< The curve has it more than once.
  };

  std::vector<double> value;
  /// Between these, the prediction band holds the response. An end is infinite if it always does.
  std::vector<double> prediction_lower;
  std::vector<double> prediction_upper;
  std::vector<Note> notes;
  /// One for each kind of note, whose name is its code.
  std::vector<Warning> warnings;
};

struct InverseOptions {
  /// By default the fit's.
  std::optional<double> level;
  /// Look only here, as on one side of a peak.
  std::optional<Interval> range;
  /// The column of the responses, if it has another name than in the fit.
  std::string y;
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
  /// One for each of `FitOptions::test`.
  std::vector<HypothesisTest> tests;
  /// With `FitOptions::versus`: this model, and then each of those.
  std::vector<ComparedModel> comparison;
  /// Where rows repeat an x: whether the curve misses their means by more than they scatter.
  std::optional<HypothesisTest> lack_of_fit;
  /// The least and the greatest value of a sole predictor that were fitted.
  std::optional<Interval> fitted_range;

  /// With `by` or several data sets: a whole result for each. `parameters` and `derived` then hold
  /// only what is the same for all, and the objective and the points are totals.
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

  /// Reads unknowns off the curve. `data` has the responses, and any column of sigma or weights.
  [[nodiscard]] InversePredictions inverse(std::span<const double> y,
                                           const InverseOptions& options = {}) const;
  [[nodiscard]] InversePredictions inverse(const Data& data,
                                           const InverseOptions& options = {}) const;

  /// Throws InputError if there is none.
  [[nodiscard]] const FitResult& group_named(std::string_view name) const;
  /// A row for each group, or one for a fit that has none: its values, errors and intervals.
  [[nodiscard]] Table table() const;
};

/// Ranks fits to the same rows by AICc, in the order given. Throws InputError if they cannot be.
[[nodiscard]] std::vector<ComparedModel> compare_fits(std::span<const FitResult> fits);

/// "extrapolated", ...; empty for `none`.
[[nodiscard]] std::string_view to_string(InversePredictions::Note note);

}  // namespace talweg
