// The picture of a fit: the data and the curve, with the residuals beneath.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "talweg/figure.hpp"
#include "talweg/fit.hpp"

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

/// Not yet finished.
[[nodiscard]] Figure fit_figure(const FitScene& scene, const FigureOptions& look);

/// Each state of a model with differential equations against time, whether it was measured or not.
[[nodiscard]] Figure states_figure(const FitScene& scene, const FigureOptions& look);

/// `fit` for one set of data, and `fit_together` for several.
[[nodiscard]] FitResult fit_sets(const Model& model, std::span<const Data> sets,
                                 const FitOptions& options);

/// The "fit" in which every parameter that has a start is held at it.
[[nodiscard]] FitOptions held_at_start(const Model& model, const Data& data, FitOptions options);

}  // namespace talweg::picture
