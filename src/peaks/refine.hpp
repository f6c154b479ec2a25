// Least squares for a sum of lines and a baseline, on some of a spectrum's rows.
#pragma once

#include <span>
#include <vector>

#include "linalg/dense.hpp"
#include "peaks/basis.hpp"
#include "peaks/family.hpp"

namespace talweg::peak_search {

struct Window {
  const Spectrum& spectrum;
  const Family& family;
  const Basis& basis;
  RowRange rows;
  /// What is to be fitted, times the precision, for each of `rows`.
  std::span<const double> target;
  /// Whether the shared slots stay as they are, since other lines have them too.
  bool holds_shared = false;
};

struct LineFit {
  std::vector<Line> lines;
  /// Of the baseline's curves.
  std::vector<double> coefficients;
  /// The target less the fit, times the precision, and its sum of squares.
  std::vector<double> residual;
  double cost = unknown;
};

struct Effort {
  int evaluations;
  /// Stop when a step is worth less than this many times the mean cost of a row.
  double worth;
  /// Give up when the cost is clearly not going to fall below this.
  double goal = infinity;
};

/// Starts from these lines and coefficients or, if there are none, those that suit the lines best.
/// It gives no verdict.
[[nodiscard]] LineFit refine(const Window& window, std::vector<Line> lines,
                             std::span<const double> coefficients, Effort effort);

/// The cost as a function of the baseline's coefficients c alone: |root·c − target|² and a
/// constant.
struct BaselineCost {
  /// Upper triangular.
  linalg::Matrix root;
  std::vector<double> target;
};

/// The lines are eliminated: they follow each baseline as far as their linear model says.
[[nodiscard]] BaselineCost baseline_cost(const Window& window, std::vector<Line> lines);

}  // namespace talweg::peak_search
