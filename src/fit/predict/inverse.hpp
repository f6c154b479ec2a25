// Finding where a fitted curve has given responses.
#pragma once

#include <span>
#include <vector>

#include "talweg/fit_result.hpp"

namespace talweg {

/// The curve of a fit in one predictor, tabulated and cut into monotone stretches. The result,
/// which must have no groups, must outlive it.
class CurveInverter {
 public:
  CurveInverter(const FitResult& result, const InverseOptions& options);

  /// Fills in all but the warnings. `data` has a row for each response, with whatever the
  /// prediction band reads.
  [[nodiscard]] InversePredictions solve(std::span<const double> responses, const Data& data) const;

 private:
  /// From one point of the table to a later one.
  struct Stretch {
    std::size_t first;
    std::size_t last;
  };

  void find_stretches(bool anywhere);
  [[nodiscard]] InversePredictions::Note choose_cell(double response, std::size_t& cell) const;
  [[nodiscard]] std::vector<double> band_ends(std::span<const double> responses, const Data& data,
                                              std::span<const double> roots, int side) const;

  const FitResult& result_;
  double level_;
  Interval limits_;
  Interval fitted_;
  std::vector<double> x_;
  std::vector<double> curve_;
  std::vector<Stretch> stretches_;
};

}  // namespace talweg
