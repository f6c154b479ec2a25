// A baseline as a sum of fixed curves, each times a coefficient.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "peaks/family.hpp"

namespace talweg::peak_search {

/// One curve's values times the precision, on the rows where it is not zero.
struct BasisCurve {
  RowRange rows;
  std::vector<double> values;
  /// Of its coefficient.
  Interval limits;
};

using Basis = std::vector<BasisCurve>;

/// A line of height 1 whose top lies beyond the data. What is seen of it is a slope and no peak.
struct Flank {
  PeakShape shape;
  Line line;
};

[[nodiscard]] Flank flank_of(const Family& family, Line line);

/// The levels that lie behind all the data by at most this share of their range.
[[nodiscard]] Interval near_data(const Spectrum& spectrum, PeakDirection direction, double share);

/// Without any flanks. Of a Shirley baseline, only the constant is a fixed curve.
[[nodiscard]] std::size_t curve_count(const Baseline& baseline);

/// The curves as formulas in `variable`.
[[nodiscard]] std::vector<std::string> basis_formulas(const Baseline& baseline,
                                                      std::span<const Flank> flanks, Interval ends,
                                                      std::string_view variable);

/// `ends` are those of the spectrum before any binning.
[[nodiscard]] Basis make_basis(const Baseline& baseline, std::span<const Flank> flanks,
                               Interval ends, const Spectrum& spectrum, PeakDirection direction);

/// A constant and a slope on some rows, or the first `count` of them.
[[nodiscard]] Basis local_basis(const Spectrum& spectrum, RowRange rows, std::size_t count);

/// Adds `factor` times the values to those at `total`.
void add_multiple(std::span<const double> values, double factor, double* total);

}  // namespace talweg::peak_search
