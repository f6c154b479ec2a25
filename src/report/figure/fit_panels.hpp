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

  /// Empty if there is none. Terms are drawn standing on it.
  std::vector<double> baseline;
  std::vector<Term> terms;
};

/// `total` is the whole model at each x.
using PartsOf = std::function<Parts(const FitResult&, std::span<const double> x,
                                    std::span<const double> total)>;

/// The additive terms in a model's graph. Those that are linear in all their parameters, such as a
/// constant or a slope, are its baseline.
[[nodiscard]] Parts additive_parts(const FitResult& result, std::span<const double> x,
                                   std::span<const double> total);

struct FitScene {
  const Model& model;
  std::span<const Data> sets;
  const FitOptions& options;
  const FitResult& result;
  /// Whether the result is the model at its start, rather than a fit.
  bool guess = false;
  PartsOf parts = additive_parts;
  /// For a model that reads no column: the x of each row, if it is known.
  std::vector<double> x;

  [[nodiscard]] const char* curve_name() const { return guess ? "guess" : "fit"; }
};

/// Not yet finished.
[[nodiscard]] Figure fit_figure(const FitScene& scene, const FigureOptions& look);

/// `fit` for one set of data, and `fit_together` for several.
[[nodiscard]] FitResult fit_sets(const Model& model, std::span<const Data> sets,
                                 const FitOptions& options);

/// The "fit" in which every parameter that has a start is held at it.
[[nodiscard]] FitOptions held_at_start(const Model& model, const Data& data, FitOptions options);

}  // namespace talweg::picture
