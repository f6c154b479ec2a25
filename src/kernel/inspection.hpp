// What a small fit's rows say of it: before the descent, and by their residuals after it.
//
// The `Rows` may be shared out in a team. They give:
//
//   for_each(visit)          visits a Row for each of a member's rows
//   in_order(visit, restart) the same in runs of neighbours. Some rows before the run may come
//                            first, and then `restart()`
//   total(x), greatest(x)    over the team
#pragma once

#include "kernel/scatter.hpp"
#include "kernel/serial.hpp"
#include "kernel/small_fit.hpp"

namespace talweg {

template <class Number>
struct Row {
  int index;
  Number response;
  /// The factor on the residual. It is negative in a row that is left out, whose other numbers are
  /// then 0.
  Number precision;
  /// Only once the rows have been told to `predict`.
  Number model;

  [[nodiscard]] TALWEG_KERNEL auto is_present() const { return precision >= Number(0); }
  [[nodiscard]] TALWEG_KERNEL Number residual() const { return (model - response) * precision; }
};

/// A row's precision. `zero` is the sum of zero times each of its numbers. It is NaN if a fit would
/// refuse the row.
template <class Number>
TALWEG_KERNEL Number precision_in_row(const SmallFitRules& rules, Number error, Number zero) {
  const Number none(0);
  auto present = zero == none;
  Number precision(1);
  if (rules.errors == ErrorColumn::sigma) {
    precision = where(error > none, Number(1) / error, sqrt(Number(-1)));
  } else if (rules.errors == ErrorColumn::weights) {
    present = present && !(error == none);
    precision = sqrt(error);
  }
  return where(present, precision, Number(-1));
}

template <class Number>
struct Survey {
  Number rows;
  /// The squared norm of the weighted data. It is NaN if a fit would refuse them.
  Number data_squared;
  Number mean;
};

template <class Number, class Rows>
[[gnu::flatten]] TALWEG_KERNEL Survey<Number> survey(const SmallFitRules& rules, const Rows& rows) {
  const Number zero(0);
  const bool counts = rules.loss >= Loss::poisson;
  Number count = zero, squares = zero, weights = zero, moments = zero;
  rows.for_each([&](const Row<Number>& row) {
    const auto left_out = row.precision < zero;
    const Number weight = where(left_out, zero, row.precision * row.precision);
    const Number moment = weight * row.response;
    count = count + one_if<Number>(!left_out);
    squares =
        squares + (counts ? where(moment < zero, sqrt(Number(-1)), moment) : moment * row.response);
    weights = weights + weight;
    moments = moments + moment;
  });
  return {rows.total(count), rows.total(squares), rows.total(moments) / rows.total(weights)};
}

/// The rows as the `Residuals` of kernel/scatter.hpp.
template <class Number, class Rows>
struct ResidualsOf {
  const Rows& rows;

  template <class Visit>
  TALWEG_KERNEL void for_each(Visit visit) const {
    rows.for_each([&](const Row<Number>& row) {
      visit(where(row.is_present(), row.residual(), sqrt(Number(-1))));
    });
  }
  [[nodiscard]] TALWEG_KERNEL Number total(Number share) const { return rows.total(share); }
  [[nodiscard]] TALWEG_KERNEL Number greatest(Number share) const { return rows.greatest(share); }
};

template <class Number>
struct Inspection {
  /// See SerialTest::evidence.
  Number evidence;
  /// Half of the Durbin-Watson statistic: about 1 for noise, and less for residuals with structure.
  Number roughness;
  /// 1 - R², with the rows' precisions but whatever the loss.
  Number unexplained;
};

/// As CurveValues::loss_residuals, whose test this repeats.
template <class Number>
TALWEG_KERNEL Number loss_residual(Loss loss, const Row<Number>& row, Number scale) {
  const Number residual = row.residual();
  if (loss < Loss::poisson) return residual * robust_charge(loss, residual, scale).weight;
  return residual * sqrt(loss == Loss::binomial ? binomial_charge(row.model, row.response).weight
                                                : poisson_charge(row.model, row.response).weight);
}

/// The neighbours of a row that is left out are taken as each other's.
template <class Number, class Rows>
[[gnu::flatten]] TALWEG_KERNEL Inspection<Number> inspect(Loss loss, const Rows& rows,
                                                          const Survey<Number>& data,
                                                          Number scale) {
  const Number zero(0);
  const Number unit = Number(1) / sqrt(data.data_squared);
  SerialTest<Number> test = {};
  Number misfit = zero;
  Number spread = zero;
  int taken = 0;
  const auto take = [&](const Row<Number>& row) {
    const Number before = test.last[0];
    test.add((loss == Loss::squares ? row.residual() : loss_residual(loss, row, scale)) * unit,
             taken++);
    test.last[0] = where(row.is_present(), test.last[0], before);
    const Number centred = (row.response - data.mean) * larger(row.precision, zero);
    misfit = misfit + row.residual() * row.residual();
    spread = spread + centred * centred;
  };
  rows.in_order(take, [&] {
    for (SerialSums<Number>& sums : test.sums) sums = {};
    misfit = spread = zero;
  });
  for (SerialSums<Number>& sums : test.sums)
    sums = {rows.total(sums.products), rows.total(sums.squared_products), rows.total(sums.squares)};
  return {test.evidence(data.rows), Number(1) - test.sums[0].products / test.sums[0].squares,
          rows.total(misfit) / rows.total(spread)};
}

template <class Number>
struct FitQuality {
  Number rows;
  /// The cost of a degree of freedom.
  Number variance;
  Number unexplained;
  Number roughness;
  /// The sum of squares of the model's weakest term, in variances.
  Number weakest_term;

  /// The best of many peaks fitted to noise reaches about four standard deviations, or 16
  /// variances.
  [[nodiscard]] TALWEG_KERNEL auto is_significant() const { return weakest_term > Number(30); }
};

/// `gram` is JᵀJ at the `point`. Only the diagonal entries of heights are read.
template <class Number, class Vector, class Triangle>
TALWEG_KERNEL FitQuality<Number> quality_of(const SmallFitRules& rules, int size,
                                            const Vector& point, const Triangle& gram, Number rows,
                                            Number cost, const Inspection<Number>& seen) {
  const Number freedom = rows - Number(size);
  const Number variance = cost / freedom;
  Number weakest = freedom * (Number(1) / seen.unexplained - Number(1));
  for (int i = 0; i < size; ++i) {
    if (has_bit(rules.heights, i))
      weakest = smaller(weakest, point[i] * (point[i] * gram[packed(i, i)]) / variance);
  }
  return {rows, variance, seen.unexplained, seen.roughness, weakest};
}

}  // namespace talweg
