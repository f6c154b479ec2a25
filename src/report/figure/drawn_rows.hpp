// The rows of a fit, divided into the curves that are drawn, and those curves between the rows.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fit/predict/fitted.hpp"
#include "talweg/figure.hpp"

namespace talweg::picture {

/// A model taken apart at some values of x.
struct Parts {
  struct Term {
    std::string label;
    std::vector<double> values;
  };

  std::vector<Term> terms;
  /// Whether the rest of the model is drawn as a baseline, with the terms standing on it.
  bool has_baseline = false;
  /// Whether the terms are drawn. A sole one on its baseline would only repeat the curve.
  bool shows_terms = true;
};

/// The additive terms in a model's graph. Those that are linear in all their parameters, such as a
/// constant or a slope, are its baseline.
[[nodiscard]] Parts additive_parts(const FitResult& result, std::span<const double> x);

struct FitScene {
  const Model& model;
  std::span<const Data> sets;
  const FitOptions& options;
  const FitResult& result;
  /// Whether the result is the model at its start, rather than a fit.
  bool guess = false;
  std::function<Parts(const FitResult&, std::span<const double> x)> parts = additive_parts;
  /// For a model that reads no column: the x of each row, if it is known.
  std::vector<double> x;

  [[nodiscard]] const char* curve_name() const { return guess ? "guess" : "fit"; }
};

/// The fitted rows of one group and response, and where each is drawn along the x axis.
struct DrawnRows : FittedRows {
  std::vector<double> x;
  /// The response's place among several.
  std::size_t place = 0;
  /// The predictor that `x` is, if all others are constant in these rows. Otherwise `x` is the
  /// model's value.
  std::optional<std::size_t> along;
  /// "inhibitor = 5", where a group was divided by its other predictors.
  std::string others;

  /// Whether they are the bins of a histogram of events.
  [[nodiscard]] bool is_histogram() const;
  [[nodiscard]] bool is_known_between_rows() const;
  /// At other values of the predictor `along`.
  [[nodiscard]] std::vector<double> values_at(std::span<const double> at) const;
  [[nodiscard]] Bands bands_at(std::span<const double> at) const;
};

struct ShownRows {
  /// At most `most_places`.
  std::vector<DrawnRows> drawn;
  std::size_t count = 0;
};

/// With `divide`, a group whose other predictors take a few values has a curve for each.
[[nodiscard]] ShownRows rows_shown(const FitScene& scene, const FigureOptions& look, bool divide);

struct Curve {
  std::vector<double> x;
  Bands bands;
};

[[nodiscard]] Curve curve_of(const DrawnRows& rows, bool log);

struct ScaledResiduals {
  std::string label;
  std::vector<double> values;
};

/// In units of sigma, where the fit has one.
[[nodiscard]] ScaledResiduals scaled_residuals(const DrawnRows& rows);

[[nodiscard]] Axis axis_for(const FitScene& scene, const FitResult& result, std::size_t column);
[[nodiscard]] Axis response_axis(const FitScene& scene, const DrawnRows& rows);
/// "drug = A"; nothing for a fit without groups.
[[nodiscard]] std::string title_of(const FitScene& scene, const FitResult& result);
/// The same, with the other predictors.
[[nodiscard]] std::string curve_label(const FitScene& scene, const DrawnRows& rows);

}  // namespace talweg::picture
