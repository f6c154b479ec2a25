// A baseline as a sum of fixed curves, each times a coefficient.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "peaks/family.hpp"

namespace talweg::peak_search {

inline constexpr std::size_t cubic = 3;
inline constexpr std::size_t highest_degree = 12;

/// One curve's values times the precision, on the rows where it is not zero.
struct BasisCurve {
  RowRange rows;
  std::vector<double> values;
  /// Of its coefficient.
  Interval limits;
};

using Basis = std::vector<BasisCurve>;

/// A baseline, with what the data have decided about its curves.
struct BaselineForm : Baseline {
  /// Of a spline whose knots are chosen: all of them, with four at or beyond each end.
  std::vector<double> knots;
  /// Of a background that is measured from the data: that curve, as coefficients of B-splines on
  /// even intervals. The baseline is a constant plus a multiple of it.
  std::vector<double> profile;
  /// The constant and the multiple, where the last fit holds them. The search fits them, or it
  /// would add lines to make up for their errors.
  std::vector<double> held;

  bool operator==(const BaselineForm&) const = default;
  [[nodiscard]] std::span<const double> inner_knots() const {
    if (knots.empty()) return {};
    return std::span(knots).subspan(4, knots.size() - 8);
  }
};

/// The centre of a B-spline on even intervals. Curve 1 lies at the lower end.
[[nodiscard]] double even_knot(Interval ends, std::size_t intervals, std::ptrdiff_t curve);
[[nodiscard]] Basis even_splines(Interval ends, std::size_t intervals, const Spectrum& spectrum);

/// The levels that lie behind all the data by at most this share of their range.
[[nodiscard]] Interval near_data(const Spectrum& spectrum, PeakDirection direction, double share);

/// Of a Shirley step that follows the lines, only the constant is a fixed curve.
[[nodiscard]] std::size_t curve_count(const BaselineForm& baseline);

/// The curves as formulas in `variable`.
[[nodiscard]] std::vector<std::string> basis_formulas(const BaselineForm& baseline, Interval ends,
                                                      std::string_view variable);

/// `ends` are those of the spectrum before any binning.
[[nodiscard]] Basis make_basis(const BaselineForm& baseline, Interval ends,
                               const Spectrum& spectrum, PeakDirection direction);

/// In inelastic.cpp. A Shirley, an anchored Shirley or a Tougaard baseline, measured from the
/// spectrum itself. It rises towards the higher end.
[[nodiscard]] BaselineForm inelastic_background(Baseline::Kind kind, Interval ends,
                                                const Spectrum& spectrum);

/// A constant and a slope on some rows, or the first `count` of them.
[[nodiscard]] Basis local_basis(const Spectrum& spectrum, RowRange rows, std::size_t count);

/// Adds `factor` times the values to those at `total`.
void add_multiple(std::span<const double> values, double factor, double* total);

}  // namespace talweg::peak_search
