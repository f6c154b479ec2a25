// Starts for fits that were given none. A few curves, the examples, have had the full search, and
// each of the others starts from the solution of the one that it most resembles. Its fit is kept
// only if nothing suggests that the search would do better.
#pragma once

#include "kernel/inspection.hpp"

namespace talweg {

/// A table of doubles with a column for each example. Its rows are the examples' quality, their
/// free parameters, and then their curves, centred and scaled to unit length.
struct ExampleTable {
  static constexpr int capacity = 8;
  static constexpr int variance = 0;
  static constexpr int unexplained = 1;
  static constexpr int roughness = 2;
  static constexpr int point = 3;

  const double* entries;
  int count;
};

/// The example that a fit follows.
template <class Number>
struct Followed {
  ExampleTable table;
  Number column;

  [[nodiscard]] TALWEG_KERNEL Number at(int row) const {
    const double* entries = table.entries + row * ExampleTable::capacity;
    Number entry(entries[0]);
    for (int k = 1; k < table.count; ++k)
      entry = where(column == Number(k), Number(entries[k]), entry);
    return entry;
  }

  /// Whether a fit that began here may be kept, with the quality `found`.
  template <class Vector, class Limits>
  [[nodiscard]] TALWEG_KERNEL auto accepts(const SmallFitRules& rules, const Limits& limits,
                                           int size, const Vector& end,
                                           const FitQuality<Number>& found) const {
    // A fit that leaves less than this unexplained is exact, but for rounding.
    constexpr double rounding_share = 1e-20;
    auto kept =
        found.unexplained < Number(rounding_share) || (found.is_significant() && is_as_good(found));
    // A fit that has met a new bound, or whose width or the like has turned negative, may be a
    // worse or mirrored form of what the search would find.
    for (int i = 0; i < size; ++i) {
      const Number began = at(ExampleTable::point + i);
      kept = kept && (end[i] == began || !(end[i] == limits.lower(i) || end[i] == limits.upper(i)));
      if (!has_bit(rules.linear, i)) kept = kept && !(began > Number(0) && end[i] < Number(0));
    }
    return kept;
  }

  /// Whether the residuals are noise, and at most about twice the example's; or have structure, but
  /// hardly more than the example's. The noise may be constant, or grow with the signal.
  [[nodiscard]] TALWEG_KERNEL auto is_as_good(const FitQuality<Number>& found) const {
    // The standard deviation that chance gives the roughness; that of the excess is twice as much.
    const Number chance = Number(1) / sqrt(found.rows);
    const Number excess = smaller(found.variance / at(ExampleTable::variance),
                                  found.unexplained / at(ExampleTable::unexplained));
    const auto is_noise = found.roughness > Number(1) - Number(2.5) * chance &&
                          excess < Number(2) + Number(4) * chance;
    const auto is_alike = found.roughness > Number(0.8) * at(ExampleTable::roughness) &&
                          excess < Number(1.2) + Number(2) * chance;
    return is_noise || is_alike;
  }
};

/// The one whose curve correlates best with the rows, whose response has about this `mean`.
template <class Number, class Rows>
[[gnu::flatten]] TALWEG_KERNEL Followed<Number> nearest_example(const ExampleTable& table, int size,
                                                                const Rows& rows, Number mean) {
  constexpr int capacity = ExampleTable::capacity;
  const double* shapes = table.entries + (ExampleTable::point + size) * capacity;
  Number scores[capacity];
  for (Number& score : scores) score = Number(0);
  rows.for_each([&](const Row<Number>& row) {
    const Number centred = where(row.is_present(), row.response - mean, Number(0));
    for (int k = 0; k < capacity; ++k)
      scores[k] = scores[k] + centred * Number(shapes[row.index * capacity + k]);
  });
  Followed<Number> followed = {table, Number(0)};
  Number best = rows.total(scores[0]);
  for (int k = 1; k < capacity && k < table.count; ++k) {
    const Number score = rows.total(scores[k]);
    followed.column = where(score > best, Number(k), followed.column);
    best = larger(best, score);
  }
  return followed;
}

}  // namespace talweg
