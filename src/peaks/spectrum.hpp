// A spectrum as the search for peaks sees it: in order of x, with a precision for each row.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "talweg/result.hpp"

namespace talweg::peak_search {

struct RowRange {
  std::size_t first = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t size() const { return end - first; }
  [[nodiscard]] std::span<const double> of(std::span<const double> column) const {
    return column.subspan(first, size());
  }
  [[nodiscard]] RowRange within(RowRange other) const {
    return {std::clamp(first, other.first, other.end), std::clamp(end, other.first, other.end)};
  }
};

struct Spectrum {
  std::vector<double> x;
  std::vector<double> y;
  /// One over sigma, or the root of a weight, or 1.
  std::vector<double> precision;
  std::vector<double> weighted_y;
  Interval y_range;
  /// No noise is taken to be smaller: it stands for the rounding of y.
  double least_noise = 0;
  /// The step in which y is counted, or 0 if it shows none.
  double step = 0;

  [[nodiscard]] std::size_t size() const { return x.size(); }
  [[nodiscard]] RowRange all() const { return {0, size()}; }
  [[nodiscard]] Interval ends() const { return {x.front(), x.back()}; }
  [[nodiscard]] double extent() const { return x.back() - x.front(); }
  [[nodiscard]] RowRange rows_in(Interval interval) const;
  /// The usual distance between rows near `at`.
  [[nodiscard]] double spacing_at(double at) const;
  /// The least width at which three rows still show a line there. It is no less than their spacing.
  [[nodiscard]] double resolution_at(double at) const;
  /// Each run of `factor` rows, averaged into one.
  [[nodiscard]] Spectrum binned(std::size_t factor) const;
};

[[nodiscard]] Spectrum sorted_spectrum(std::span<const double> x, std::span<const double> y,
                                       std::span<const double> precision);

/// The smallest difference between neighbours that is not zero.
[[nodiscard]] double least_change(std::span<const double> y);

}  // namespace talweg::peak_search
