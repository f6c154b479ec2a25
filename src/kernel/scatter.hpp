// How far residuals scatter, and so how large a fit's errors are, measured so that outliers do not
// disturb it. `fitted` is the number of parameters that went into the residuals.
//
// The `Residuals` give for_each(visit), which visits a share of them, and total(x) and greatest(x)
// over all the shares. A residual that is NaN is no row.
#pragma once

#include "kernel/loss.hpp"

namespace talweg {

template <class Number, class Condition>
TALWEG_KERNEL Number one_if(Condition condition) {
  return where(condition, Number(1), Number(0));
}

/// The multiple of the deviation that normal errors seldom reach even once in so many rows.
template <class Number>
TALWEG_KERNEL Number outlier_multiple(Number rows) {
  return larger(Number(3), sqrt(Number(2) * log(rows)) + Number(0.45));
}

/// The multiple of the deviation beyond which a residual is clipped. With few rows the deviation is
/// itself uncertain, so the limit is wider.
template <class Number>
TALWEG_KERNEL Number clipping_multiple(Number rows, Number fitted) {
  return Number(2.5) * (Number(1) + Number(4) / larger(rows - fitted, Number(1)));
}

/// The deviation that the median size suggests, less the smallest `fitted`. It is found by counting
/// the sizes below a pivot, since lanes and GPU threads have no room to sort them.
template <class Number, class Residuals>
TALWEG_KERNEL Number deviation_by_counting(const Residuals& residuals, Number rows, Number fitted,
                                           Number guess) {
  constexpr double median_of_normal = 0.6745;
  constexpr int proportional_steps = 3;
  constexpr int most_steps = 60;
  const Number zero(0);
  const Number infinite = Number(1) / zero;
  const Number rank = smaller(floor(Number(0.5) * (rows + fitted)), rows - Number(1));
  Number low = zero;
  Number high = infinite;
  Number pivot = Number(median_of_normal) * guess;
  for (int step = 0; step < most_steps; ++step) {
    const auto open = Number(1.001) * low < high && rank > zero && is_finite(pivot);
    if (!any(open)) break;
    Number count = zero;
    Number below = zero;
    Number above = infinite;
    residuals.for_each([&](Number residual) {
      const Number size = abs(residual);
      const auto inside = size <= pivot;
      count = count + one_if<Number>(inside);
      below = where(inside, larger(below, size), below);
      above = where(inside, above, smaller(above, size));
    });
    count = residuals.total(count);
    below = residuals.greatest(below);
    above = -residuals.greatest(-above);
    low = where(open && count <= rank + Number(1), where(count > rank, below, above), low);
    high = where(open && count >= rank, where(count > rank, below, above), high);
    const Number aimed = pivot * (rank + Number(0.5)) / (count + Number(0.5));
    pivot = where(high < infinite, Number(0.5) * (low + high), Number(4) * low);
    if (step < proportional_steps) pivot = where(aimed >= low && aimed < high, aimed, pivot);
  }
  return low / Number(median_of_normal);
}

/// The standard deviation of the residuals within a `multiple` of `deviation`, made up for the cut.
template <class Number, class Residuals>
TALWEG_KERNEL Number deviation_within(const Residuals& residuals, Number fitted, Number deviation,
                                      Number multiple) {
  constexpr double root_two_over_pi = 0.7978845608028654;
  constexpr double root_half = 0.7071067811865476;
  const Number limit = multiple * deviation;
  Number squares(0);
  Number kept(0);
  residuals.for_each([&](Number residual) {
    const auto inside = abs(residual) <= limit;
    squares = squares + where(inside, residual * residual, Number(0));
    kept = kept + one_if<Number>(inside);
  });
  const Number freedom = residuals.total(kept) - fitted;
  // The variance of a standard normal variable that is cut off there.
  const Number truncated = Number(1) - Number(root_two_over_pi) * multiple *
                                           exp(Number(-0.5) * multiple * multiple) /
                                           erf(Number(root_half) * multiple);
  const Number found = sqrt(residuals.total(squares) / freedom / truncated);
  return where(freedom > Number(0) && deviation > Number(0) && is_finite(deviation), found,
               deviation);
}

/// The standard deviation of the rows that lie within a few times itself, from a first `guess`.
template <class Number, class Residuals>
TALWEG_KERNEL Number deviation_by_clipping(const Residuals& residuals, Number rows, Number fitted,
                                           Number guess) {
  constexpr int most_rounds = 20;
  constexpr double least_change = 0.01;
  // A last, wider cut takes in the tails.
  constexpr double widening = 1.3;
  const Number multiple = clipping_multiple(rows, fitted);
  Number deviation = guess;
  auto moving = Number(0) < Number(1);
  for (int round = 0; round < most_rounds && any(moving); ++round) {
    const Number before = deviation;
    deviation = where(moving, deviation_within(residuals, fitted, before, multiple), before);
    moving = abs(deviation - before) > Number(least_change) * before;
  }
  return deviation_within(residuals, fitted, deviation, Number(widening) * multiple);
}

/// As in Dispersion, for residuals of unknown scale.
template <class Number>
struct RobustScatter {
  Number variance;
  Number cost_unit;
  Number freedom;
};

/// Huber's sandwich, with the rows of J weighted so that outliers lend no leverage (Yohai, Stahel
/// and Zamar, 1991). With ψ = w·r as half of the loss's slope, the covariance is
/// Σψ²·Σw / (Σψ')² · (JᵀWJ)⁻¹, times a correction for few rows. Far inside the loss's scale, this
/// is that of least squares. `observed` is the residuals' deviation.
template <class Number, class Residuals>
TALWEG_KERNEL RobustScatter<Number> sandwich_scatter(const Residuals& residuals, Number rows,
                                                     Number fitted, Loss loss, Number scale,
                                                     Number observed) {
  const Number zero(0);
  const Number limit = outlier_multiple(rows) * observed;
  Number weights = zero, pulls = zero, slopes = zero, squared_slopes = zero;
  Number inliers = zero, inlier_moments = zero;
  residuals.for_each([&](Number residual) {
    const Number weight = robust_charge(loss, residual, scale).weight;
    const auto counts = weight > zero && is_finite(residual);
    const Number slope = where(counts, weight * curvature_share(loss, residual, scale), zero);
    const Number pull = where(counts, weight * residual, zero);
    weights = weights + where(counts, weight, zero);
    pulls = pulls + pull * pull;
    slopes = slopes + slope;
    squared_slopes = squared_slopes + slope * slope;
    inliers = inliers + one_if<Number>(abs(residual) <= limit);
    inlier_moments = inlier_moments + where(abs(residual) <= limit, pull * residual, zero);
  });
  Number* const sums[] = {&weights, &pulls, &slopes, &squared_slopes, &inliers, &inlier_moments};
  for (Number* sum : sums) *sum = residuals.total(*sum);

  const Number freedom = inliers - fitted;
  // Too few rows lie inside a very small scale to show the mean of ψ'. For normal errors it is the
  // mean of ψ·r/σ² (Stein's lemma).
  const auto few_inside = scale < observed || !(slopes > zero);
  const Number unevenness = where(
      few_inside, zero, larger(inliers * squared_slopes / (slopes * slopes) - Number(1), zero));
  slopes = where(few_inside, inlier_moments / (observed * observed) * inliers / freedom, slopes);
  const Number root = Number(1) + fitted / inliers * unevenness;
  const Number cost_unit = inliers / freedom * (root * root) * pulls / slopes;
  return {where(pulls == zero, zero, cost_unit * weights / slopes),
          where(pulls == zero, zero, cost_unit), freedom};
}

}  // namespace talweg
