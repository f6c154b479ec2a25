// The tests of misfit: chi-square, and serial correlation in residuals. Neighbouring rows show a
// sharp misfit, and neighbouring sums of rows a faint and broad one.
#pragma once

#include "kernel/number.hpp"

namespace talweg {

/// A residual below this share of the weighted data's norm is rounding error, and is no misfit.
constexpr double least_misfit = 1e-12;

/// Wilson and Hilferty's normal form of chi-square (1931).
template <class Number>
TALWEG_KERNEL Number normal_score(Number chi_square, Number freedom) {
  const Number variance = Number(2) / (Number(9) * freedom);
  return (cbrt(chi_square / freedom) - Number(1) + variance) / sqrt(variance);
}

/// Whether noise of the stated size gives so large a chi-square less than once in a thousand.
template <class Number>
TALWEG_KERNEL auto exceeds_chance(Number chi_square, Number freedom) {
  constexpr double one_in_a_thousand = 3.09;
  return freedom > Number(0) && chi_square > freedom &&
         normal_score(chi_square, freedom) > Number(one_in_a_thousand);
}

/// The correlation of each number with the next. The sum of their products is judged against the
/// products' own squares, which keeps its tails thin whatever the noise (de la Peña, 1999).
template <class Number>
struct SerialSums {
  Number products;
  Number squared_products;
  Number squares;

  TALWEG_KERNEL void add(Number before, Number next) {
    const Number product = before * next;
    products = products + product;
    squared_products = squared_products + product * product;
    squares = squares + next * next;
  }

  /// A slight correlation does no harm, and a strong one needs less proof, as few rows can give.
  [[nodiscard]] TALWEG_KERNEL auto fails() const {
    const auto exceeds = [&](double score, double correlation) {
      return products > Number(correlation) * squares &&
             products * products > Number(score * score) * squared_products;
    };
    return exceeds(3.5, 0.1) || exceeds(2.3, 0.7);
  }
};

/// The first level has the rows, and each further one the sums of groups of the level before.
constexpr int serial_levels = 3;
constexpr int serial_group = 8;

/// Takes residuals one at a time. They should be over the data's norm, to keep their fourth powers
/// in range. It starts as all zeros.
template <class Number>
struct SerialTest {
  SerialSums<Number> sums[serial_levels];
  Number last[serial_levels];
  /// The sum of each level's unfinished group.
  Number open[serial_levels];

  /// `index` counts the level's numbers from 0.
  TALWEG_KERNEL void take(int level, Number next, int index) {
    if (index > 0) sums[level].add(last[level], next);
    last[level] = next;
    open[level] = open[level] + next;
  }

  /// Passes on the groups that end with the first `rows` rows.
  TALWEG_KERNEL void close_groups(int rows) {
    for (int level = 1; level < serial_levels; ++level) {
      if (rows % serial_group != 0) return;
      rows /= serial_group;
      take(level, open[level - 1], rows - 1);
      open[level - 1] = Number(0);
    }
  }

  TALWEG_KERNEL void add(Number residual, int row) {
    take(0, residual, row);
    close_groups(row + 1);
  }

  /// 0 if the test is passed. Otherwise how far beyond chance the correlation is: twice the
  /// logarithm of its likelihood ratio under normal noise.
  [[nodiscard]] TALWEG_KERNEL Number evidence(Number rows) const {
    constexpr double least_unshared = 1e-6;
    Number most(0);
    for (const SerialSums<Number>& level : sums) {
      if (const auto failed = level.fails(); any(failed)) {
        const Number correlation = level.products / level.squares;
        const Number unshared =
            larger(Number(least_unshared), Number(1) - correlation * correlation);
        most = where(failed, larger(most, -rows * log(unshared)), most);
      }
      rows = rows * Number(1.0 / serial_group);
    }
    return most;
  }
};

}  // namespace talweg
