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

struct FitOptions {
  Values start;
  std::vector<Bound> bounds;
  std::vector<NamedValue> fix;
  std::vector<Definition> ties;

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

  Loss loss = Loss::squares;
  std::optional<double> loss_scale;

  /// Search for the lowest minimum even where the start leads to one.
  bool global = false;
  /// "lm" follows the start and never searches for another; empty lets Talweg choose.
  std::string method;
  /// Stop when a step would change the residuals by this fraction; 0 goes as far as rounding
  /// allows.
  std::optional<double> tolerance;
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

struct PreparedModel;

struct FitResult : Result {
  std::string model;
  /// The rows that were used.
  std::size_t points = 0;
  /// The rows, less the number of parameters that they determine.
  std::size_t degrees_of_freedom = 0;
  /// Row by row, in the order of `parameters`. NaN for an undetermined one, and 0 for a fixed one.
  std::vector<double> covariance;
  double reduced_chi_square = unknown;
  double r_squared = unknown;
  double aic = unknown;
  double bic = unknown;
  std::shared_ptr<const PreparedModel> prepared;

  [[nodiscard]] double correlation(std::size_t i, std::size_t j) const;
  [[nodiscard]] std::vector<ColumnUse> columns_used() const;
  [[nodiscard]] std::vector<std::string> columns_unused() const;

  /// The fitted model at new values of its one predictor.
  [[nodiscard]] std::vector<double> predict(std::span<const double> x) const;
  /// The same for any model: `data` has columns named as the predictors were.
  [[nodiscard]] std::vector<double> predict(const Data& data) const;
};

/// Throws InputError for bad input. A fit that fails is returned, with its status and best point.
[[nodiscard]] FitResult fit(const Model& model, const Data& data, const FitOptions& options = {});
[[nodiscard]] FitResult fit(const Model& model, std::span<const double> x,
                            std::span<const double> y, const FitOptions& options = {});

/// The number of parameters is that of `options.start`. To fit many times, make a Model once.
template <CurveFunction Function>
[[nodiscard]] FitResult fit(const Function& function, std::span<const double> x,
                            std::span<const double> y, const FitOptions& options) {
  return fit(to_model(function, options.start.ordered.size()), x, y, options);
}

/// The loss as the command line spells it, and back. Letter case and '_' for '-' do not matter.
[[nodiscard]] std::string_view to_string(Loss loss);
[[nodiscard]] Loss loss_named(std::string_view name);

}  // namespace talweg
