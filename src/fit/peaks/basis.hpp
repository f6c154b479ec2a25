// A baseline as a sum of fixed curves, each times a coefficient.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fit/peaks/spectrum.hpp"
#include "talweg/peaks.hpp"

namespace talweg::peak_search {

/// One curve's values, on the rows where it is not zero.
struct BasisCurve {
  RowRange rows;
  std::vector<double> values;
  /// Of its coefficient.
  Interval limits;
};

using Basis = std::vector<BasisCurve>;

/// The curves as formulas in `variable`. Of a Shirley baseline, only the constant is here.
[[nodiscard]] std::vector<std::string> basis_formulas(const Baseline& baseline, Interval ends,
                                                      std::string_view variable);

/// `ends` are those of the spectrum before any binning.
[[nodiscard]] Basis make_basis(const Baseline& baseline, Interval ends, const Spectrum& spectrum,
                               PeakDirection direction);

/// A constant and a slope on some rows, or the first `count` of them.
[[nodiscard]] Basis local_basis(const Spectrum& spectrum, RowRange rows, std::size_t count);

}  // namespace talweg::peak_search
