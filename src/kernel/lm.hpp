// Levenberg-Marquardt, as a resumable transition. It never calls the model. The caller repeats:
//
//   evaluate the cost and the linear model at `trial`
//   where `lm_judge` accepts, keep that linear model
//   `lm_propose` names the next trial, or sets `outcome`
//
// Number is a double, or SIMD lanes that each hold another fit. A linear model of the residuals
// r + J·s gives:
//
//   size()              the number of parameters
//   gradient(i)         (Jᵀr)[i]
//   diagonal(i)         (JᵀJ)[i, i]
//   solve(penalty, s)   the s that minimizes |r + J·s|² + Σ penalty[i]·s[i]², with s[i] = 0 where
//                       penalty[i] < 0; returns its weakest pivot, relative to the diagonal
//   decrease(s)         |r|² - |r + J·s|²
//
// and the limits give lower(i), upper(i) and damped(i), the last being 0 for a parameter that is
// projected out and 1 otherwise. Everything is free of units: damping is relative to the columns'
// norms (Moré, 1978), and every threshold to the cost or to its rounding error.
#pragma once

#include "kernel/number.hpp"
#include "kernel/triangle.hpp"

namespace talweg {

/// Held in a Number, so that each lane has its own.
struct LmOutcome {
  static constexpr int running = 0;
  /// The Gauss-Newton step is within the tolerance. `trial` is the point after that last step.
  static constexpr int settled = 1;
  /// Rounding, a kink or a plateau stops further progress. The verdict says which.
  static constexpr int stuck = 2;
  static constexpr int out_of_iterations = 3;
  static constexpr int not_finite = 4;
  /// This kind of linear model has lost too many digits; go on with a QR factor.
  static constexpr int ill_conditioned = 5;
};

template <class Number>
struct LmSettings {
  /// Stop when the Gauss-Newton step would change the residuals by this fraction of their norm.
  Number tolerance;
  Number max_iterations;
  /// The squared norm of the weighted data, which sets the rounding error of the residuals.
  Number data_squared;
  /// The weakest pivot that the linear model can bear.
  Number least_pivot;
  Number epsilon;
};

template <class Number, class Vector>
struct LmState {
  Vector point;
  Vector trial;
  Vector step;
  /// The squared norm of each column of J, with a fading memory of larger ones.
  Vector scale;
  Vector penalty;

  Number cost;
  Number predicted_decrease;
  /// The rounding error of the cost. A step that promises less is "blind": the cost cannot judge
  /// it.
  Number noise;
  /// What the last Gauss-Newton step promised, if that was blind; otherwise negative.
  Number blind_decrease;
  Number damping;
  /// The damping that would halve the present step.
  Number stiffness;
  /// How hard the next rejection, or the next good step, changes the damping.
  Number growth;
  Number relief;
  Number setbacks;
  /// -1 until the start has been judged.
  Number iterations;
  Number outcome;
};

/// Begins again from `trial`, in the lanes that are `chosen`.
template <class Number, class Vector, class Size, class Condition>
TALWEG_KERNEL void lm_begin(LmState<Number, Vector>& state, Size size, Number damping,
                            Condition chosen) {
  const auto reset = [&](Number& field, double value) {
    field = where(chosen, Number(value), field);
  };
  for (int i = 0; i < size; ++i) reset(state.scale[i], 0);
  state.damping = where(chosen, damping, state.damping);
  reset(state.blind_decrease, -1);
  reset(state.growth, 1);
  reset(state.relief, 0.1);
  reset(state.setbacks, 0);
  reset(state.iterations, -1);
  reset(state.outcome, LmOutcome::running);
}

/// Accepts or rejects the trial, and updates the damping. Pass a NaN cost where the derivatives are
/// not finite. Returns where the trial was accepted.
template <class Number, class Vector, class Size>
TALWEG_KERNEL auto lm_judge(LmState<Number, Vector>& state, Size size, Number trial_cost) {
  const Number zero(0);
  const Number one(1);
  const auto running = state.outcome == Number(LmOutcome::running);
  const auto first = state.iterations < zero;
  const auto blind = abs(state.predicted_decrease) <= state.noise;
  const Number decrease = state.cost - trial_cost;
  const auto helps = (blind && decrease >= -state.noise) ||
                     (decrease > zero && decrease > Number(1e-4) * state.predicted_decrease);
  const auto accepted = running && is_finite(trial_cost) && (first || helps);
  const auto stepped = accepted && !first;
  const auto rejected = running && !accepted;

  // Nielsen's rule (1999), with a floor that drops as long as the model keeps predicting well.
  const Number surplus = Number(2) * decrease / state.predicted_decrease - one;
  const Number shrink = smaller(Number(2), larger(state.relief, one - surplus * surplus * surplus));
  const auto good = blind || shrink < Number(0.5);
  const Number raised = state.damping + state.growth * state.stiffness;
  state.damping = where(stepped, where(blind, zero, state.damping * shrink),
                        where(rejected, raised, state.damping));
  state.setbacks = state.setbacks + where(running && blind && state.growth > one, one, zero);
  state.relief =
      where(first, state.relief,
            where(stepped && good, larger(Number(0.5) * state.relief, Number(0.01)), Number(0.33)));
  state.growth = where(rejected, Number(2) * state.growth + one, one);

  for (int i = 0; i < size; ++i) state.point[i] = where(accepted, state.trial[i], state.point[i]);
  state.cost = where(accepted || (running && first), trial_cost, state.cost);
  state.iterations = state.iterations + where(accepted, one, zero);
  state.outcome = where(rejected && first, Number(LmOutcome::not_finite), state.outcome);
  return accepted;
}

/// The squared rounding error of the residuals: from the data, and from the parameters' last
/// digits.
template <class Number, class Vector, class Model>
TALWEG_KERNEL Number residual_rounding(const Model& model, const Vector& point, Number data_squared,
                                       Number epsilon) {
  Number total = data_squared;
  for (int i = 0; i < model.size(); ++i) total = total + point[i] * (point[i] * model.diagonal(i));
  return epsilon * epsilon * total;
}

template <class Number>
TALWEG_KERNEL Number cost_rounding(Number cost, Number residual_rounding, Number epsilon) {
  return Number(16) * epsilon * cost + Number(2) * sqrt(abs(cost)) * sqrt(residual_rounding) +
         residual_rounding;
}

template <class Number, class Limits>
TALWEG_KERNEL auto pushes_outward(const Limits& limits, int i, Number at, Number direction) {
  return (at <= limits.lower(i) && direction < Number(0)) ||
         (at >= limits.upper(i) && direction > Number(0));
}

/// Solves for the damped step, holding each parameter that lies on a bound and would leave it.
/// Returns the weakest pivot.
template <class Number, class Vector, class Model, class Limits>
TALWEG_KERNEL Number lm_solve(LmState<Number, Vector>& state, Model& model, const Limits& limits) {
  const Number held(-1);
  for (int i = 0; i < model.size(); ++i) {
    const Number faded =
        where(state.growth > Number(1), state.scale[i], Number(0.5) * state.scale[i]);
    state.scale[i] = larger(model.diagonal(i), faded);
    state.penalty[i] = where(pushes_outward(limits, i, state.point[i], -model.gradient(i)), held,
                             state.damping * state.scale[i] * limits.damped(i));
  }
  while (true) {
    const Number weakest = model.solve(state.penalty, state.step);
    bool again = false;
    for (int i = 0; i < model.size(); ++i) {
      const auto leaves =
          pushes_outward(limits, i, state.point[i], state.step[i]) && state.penalty[i] >= Number(0);
      state.penalty[i] = where(leaves, held, state.penalty[i]);
      again = again || any(leaves);
    }
    if (!again) return weakest;
  }
}

template <class Number>
TALWEG_KERNEL auto is_slight(Number step, Number value, Number tolerance) {
  return abs(step) <= Number(10) * tolerance * abs(value);
}

/// Whether an undamped step is within the tolerance. It may promise more if it is `slight` in every
/// parameter.
template <class Number, class Condition>
TALWEG_KERNEL auto is_settled(Number promised, Condition slight, Number cost, Number tolerance) {
  const Number allowed = tolerance * cost;
  return promised <= tolerance * allowed || (slight && promised <= Number(0.01) * allowed);
}

/// Names the next trial, or ends the run. `model` is the linear model at `point`.
template <class Number, class Vector, class Model, class Limits>
TALWEG_KERNEL void lm_propose(LmState<Number, Vector>& state, Model& model, const Limits& limits,
                              const LmSettings<Number>& settings) {
  const Number zero(0);
  const Number weakest = lm_solve(state, model, limits);

  Number promised = zero;  // By the step before any bound cuts it short, to within a factor of 2.
  Number length = zero;
  auto undamped = zero < Number(1);  // True, as the type of a condition.
  auto slight = undamped;
  auto unmoved = undamped;
  for (int i = 0; i < model.size(); ++i) {
    const Number step = state.step[i];
    promised = promised - model.gradient(i) * step;
    length = length + limits.damped(i) * state.scale[i] * step * step;
    undamped = undamped && (state.penalty[i] <= Number(0.05) * weakest * model.diagonal(i) ||
                            model.diagonal(i) == zero);
    slight = slight && is_slight(step, state.point[i], settings.tolerance);
    state.trial[i] = smaller(larger(state.point[i] + step, limits.lower(i)), limits.upper(i));
    state.step[i] = state.trial[i] - state.point[i];
    unmoved = unmoved && state.step[i] == zero;
  }
  state.predicted_decrease = model.decrease(state.step);
  state.stiffness = where(length > zero && promised > zero, promised / length, Number(1));
  state.noise = cost_rounding(
      state.cost, residual_rounding(model, state.point, settings.data_squared, settings.epsilon),
      settings.epsilon);

  // The last digits come from blind Gauss-Newton steps, taken for as long as they keep shrinking.
  const auto blind = undamped && promised <= state.noise;
  const auto settled = undamped && is_settled(promised, slight, state.cost, settings.tolerance);
  const auto stuck =
      (undamped && unmoved) || state.setbacks >= Number(2) || state.growth > Number(1e12) ||
      (blind && state.blind_decrease >= zero && promised >= Number(0.95) * state.blind_decrease);
  state.blind_decrease = where(blind, abs(promised), Number(-1));

  const auto conclude = [&](auto condition, int outcome) {
    state.outcome = where(state.outcome == Number(LmOutcome::running) && condition, Number(outcome),
                          state.outcome);
  };
  conclude(weakest < settings.least_pivot, LmOutcome::ill_conditioned);
  conclude(settled, LmOutcome::settled);
  conclude(stuck, LmOutcome::stuck);
  conclude(state.iterations >= settings.max_iterations, LmOutcome::out_of_iterations);
}

/// The linear model held as the Gram matrix of the columns [J r]. `work` has room for JᵀJ.
template <class Number, class Size, class Triangle>
struct GramModel {
  Size count;
  Triangle gram;
  Triangle work;
  /// Below this, a pivot is rounding error.
  Number least_pivot;

  [[nodiscard]] TALWEG_KERNEL Size size() const { return count; }
  [[nodiscard]] TALWEG_KERNEL Number gradient(int i) const {
    return gram[packed(i, static_cast<int>(count))];
  }
  [[nodiscard]] TALWEG_KERNEL Number diagonal(int i) const { return gram[packed(i, i)]; }

  template <class Penalty, class Vector>
  TALWEG_KERNEL Number solve(const Penalty& penalty, Vector& step) {
    for (int j = 0; j < count; ++j) {
      for (int i = 0; i < j; ++i) work[packed(i, j)] = gram[packed(i, j)];
      const auto held = penalty[j] < Number(0) || diagonal(j) == Number(0);
      work[packed(j, j)] = where(held, Number(0), diagonal(j) + penalty[j]);
      step[j] = -gradient(j);
    }
    const Number weakest = factorize(count, work, least_pivot);
    solve_factored<Number>(count, work, step);
    return weakest;
  }

  template <class Vector>
  [[nodiscard]] TALWEG_KERNEL Number decrease(const Vector& step) const {
    Number rise(0);
    for (int j = 0; j < count; ++j) {
      Number slope = gradient(j) + Number(0.5) * diagonal(j) * step[j];
      for (int i = 0; i < j; ++i) slope = slope + gram[packed(i, j)] * step[i];
      rise = rise + slope * step[j];
    }
    return Number(-2) * rise;
  }
};

}  // namespace talweg
