// A small fit's descent and its verdict, as a resumable transition for a SIMD lane or a GPU thread.
// The caller evaluates the cost and the Gram matrix of [J r] at `lm.trial`, and calls
// `advance_fit`, for as long as the fit `is_busy`.
//
// Only a plain minimum is verified here: stationary, fully determined, well conditioned, and
// curving upward as the linear model says. All else is doubtful, and is left to the full solver.
// The curvature is tested by conjugate gradients (Nocedal and Wright, section 7.1), where each
// "probe" is a difference of gradients that gives the Hessian times a direction.
#pragma once

#include "kernel/lm.hpp"
#include "kernel/serial.hpp"
#include "talweg/loss.hpp"

namespace talweg {

/// Held in a Number, so that each lane has its own.
struct FitPhase {
  static constexpr int starting = 0;
  /// The same, but the linear parameters have no start and are first solved for.
  static constexpr int projecting = 1;
  static constexpr int descending = 2;
  static constexpr int probing = 3;
  static constexpr int verified = 4;
  static constexpr int doubtful = 5;
  /// The cost curves upward, but so gently that the steps fell short. It needs a `fine` descent.
  static constexpr int shallow = 6;
};

/// A Size that is known when compiling.
template <int count>
struct FixedSize {
  TALWEG_KERNEL constexpr operator int() const { return count; }
};

enum class ErrorColumn : int { none, sigma, weights };

/// Plain numbers, so that it can be passed to a GPU.
struct SmallFitRules {
  /// As in LmSettings. If negative, a fit stops within a thousandth of its standard errors.
  double tolerance;
  double max_iterations;
  double epsilon;
  /// The largest factor by which correlation may inflate a variance.
  double most_inflation;
  /// The variance of a weighted residual is taken from the cost, but is no more than this.
  double most_variance;
  ErrorColumn errors;
  Loss loss;
  /// Where each fit finds the scale of its robust loss: that, in standard deviations. Otherwise 0.
  double tuning;
  int scale_slot;
  bool full_covariance;
  /// A bit for each free parameter: whether it is linear; whether it is a height, which is linear
  /// in a term whose shape other parameters set; and whether its sign seems not to matter.
  unsigned long long linear;
  unsigned long long heights;
  unsigned long long even;
};

[[gnu::always_inline]] TALWEG_KERNEL bool has_bit(unsigned long long bits, int i) {
  return i < 64 && (bits >> i & 1) != 0;
}

template <class Number, class Size, class Vector, class Triangle>
struct SmallFit {
  static constexpr double first_damping = 1e-3;
  /// As a multiple of `allowed`: a hundredth of a standard error, by default.
  static constexpr double longest_last_step = 1000;
  /// The probes take in the last step in units of ten tolerances.
  static constexpr double last_step_share = 0.1;
  /// The squares of the least length of a probe: in standard errors, and in rounding errors.
  static constexpr double probe_in_errors = 1e-4;
  static constexpr double probe_in_rounding = 1e6;
  /// The `fineness` of a second descent, and of one that serves only to find a robust scale.
  static constexpr double fine = 0.2;
  static constexpr double rough = 30;

  LmState<Number, Vector> lm;
  GramModel<Number, Size, Triangle> model;
  Number phase;
  /// A factor on the tolerance, and on the least curvature that is verified. It is usually 1.
  Number fineness;
  Number rows;
  Number data_squared;
  /// What a step as long as the tolerance would gain, and what the undamped step would.
  Number allowed;
  Number decrease;
  Number rounding;
  /// 1 where further steps would be useless.
  Number is_last;

  /// Conjugate gradients on the true Hessian, with JᵀJ as the preconditioner.
  Vector cg_residual;
  Vector direction;
  Number cg_residual_squared;
  Number direction_squared;
  /// The probe lies this many times `direction` from the point.
  Number probe_scale;
  Number probes;
  /// The last probe's curvature, over that of JᵀJ.
  Number curvature_ratio;

  [[nodiscard]] TALWEG_KERNEL auto is(int which) const { return phase == Number(which); }
  [[nodiscard]] TALWEG_KERNEL auto is_busy() const { return phase < Number(FitPhase::verified); }
  template <class Condition>
  TALWEG_KERNEL void enter(int which, Condition chosen) {
    phase = where(chosen, Number(which), phase);
  }
  [[nodiscard]] TALWEG_KERNEL Number freedom() const { return rows - Number(model.size()); }
};

template <class Number, class Limits>
TALWEG_KERNEL Number within(const Limits& limits, int i, Number value) {
  return smaller(larger(value, limits.lower(i)), limits.upper(i));
}

/// Begins the descent where a lane is `fresh`, unless its data or its start are unfit for one.
template <class Number, class Fit, class Limits, class Condition>
TALWEG_KERNEL void start_fit(Fit& fit, const Limits& limits, const SmallFitRules& rules,
                             Condition fresh) {
  constexpr double rounding_in_pivot = 50;
  constexpr double least_data_squared = 1e-260;  // Below it, the squared rounding errors underflow.
  auto sound = fit.freedom() > Number(0) && is_finite(fit.data_squared) &&
               fit.data_squared > Number(least_data_squared);
  for (int i = 0; i < fit.model.size(); ++i)
    sound = sound && within(limits, i, fit.lm.trial[i]) == fit.lm.trial[i];
  fit.model.least_pivot = Number(rounding_in_pivot * rules.epsilon);
  lm_begin(fit.lm, fit.model.size(), Number(Fit::first_damping), fresh);
  fit.enter(FitPhase::descending, fresh);
  fit.enter(FitPhase::doubtful, fresh && !sound);
}

/// Whether a step would more than double a term's height.
template <class Number, class Fit>
TALWEG_KERNEL auto outgrows_start(const Fit& fit, const SmallFitRules& rules) {
  auto grows = Number(0) < Number(0);
  for (int i = 0; i < fit.model.size(); ++i) {
    const Number height = fit.lm.point[i];
    if (has_bit(rules.heights, i)) grows = grows || fit.lm.step[i] * height > height * height;
  }
  return grows;
}

/// Starts again with the linear parameters solved for: where that is `asked`, and where a `fresh`
/// height is so small that the first step would be thrown far off, unless a sign would change.
template <class Number, class Fit, class Limits, class Condition>
TALWEG_KERNEL void project_start(Fit& fit, const Limits& limits, const SmallFitRules& rules,
                                 Condition asked, Condition fresh) {
  const Number zero(0);
  auto& lm = fit.lm;
  for (int i = 0; i < fit.model.size(); ++i)
    lm.penalty[i] = Number(has_bit(rules.linear, i) ? 0 : -1);
  fit.model.solve(lm.penalty, lm.step);
  auto moves = fresh && outgrows_start<Number>(fit, rules);
  for (int i = 0; i < fit.model.size(); ++i) {
    lm.step[i] = within(limits, i, lm.point[i] + lm.step[i]);
    moves = moves && (lm.point[i] == zero || lm.step[i] * lm.point[i] > zero);
  }
  moves = (moves || asked) && is_finite(lm.cost);
  for (int i = 0; i < fit.model.size(); ++i) lm.trial[i] = where(moves, lm.step[i], lm.trial[i]);
  lm_begin(lm, fit.model.size(), Number(Fit::first_damping), moves);
}

/// One step of Levenberg-Marquardt in the lanes that are descending. The last step is taken without
/// being evaluated, so where the steps shrink fast it may be longer than the tolerance.
template <class Number, class Fit, class Triangle, class Limits>
TALWEG_KERNEL void descend_fit(Fit& fit, const Triangle& seen, Number cost, const Limits& limits,
                               const SmallFitRules& rules) {
  auto& lm = fit.lm;
  const Number running(LmOutcome::running);
  const Number before = lm.predicted_decrease;
  lm.outcome = where(fit.is(FitPhase::descending), running, Number(LmOutcome::stuck));
  const auto accepted = lm_judge(lm, fit.model.size(), cost);
  for (int k = 0; k < triangle_size(fit.model.size() + 1); ++k)
    fit.model.gram[k] = where(accepted, seen[k], fit.model.gram[k]);
  // The fraction of the residuals' norm by which the point may be off.
  constexpr double share_of_error = 3e-4;
  const Number tolerance =
      rules.tolerance >= 0
          ? Number(rules.tolerance) * fit.fineness
          : Number(share_of_error) * fit.fineness /
                sqrt(larger(fit.freedom(), lm.cost * Number(1 / rules.most_variance)));
  // On the way, J may be this much worse conditioned than at the end.
  constexpr double leeway = 1e3;
  fit.allowed = tolerance * tolerance * lm.cost;
  lm_propose(
      lm, fit.model, limits,
      LmSettings<Number>{tolerance, Number(rules.max_iterations), fit.data_squared,
                         Number(1 / (leeway * rules.most_inflation)), Number(rules.epsilon)});
  const Number now = lm.predicted_decrease;
  const auto nearly = accepted && lm.iterations > Number(0) && lm.outcome == running &&
                      now <= Number(Fit::longest_last_step) * fit.allowed &&
                      now * now <= fit.allowed * before;
  lm.outcome = where(nearly, Number(LmOutcome::settled), lm.outcome);
}

/// Leaves the undamped step in `lm.step`, and the factors of JᵀJ without the parameters that a
/// bound blocks. Where a descent has `ended`, it is probed if it is stationary, and else resumed or
/// given up. Returns where the probing begins.
template <class Number, class Fit, class Limits, class Condition>
TALWEG_KERNEL auto test_stationarity(Fit& fit, const Limits& limits, const SmallFitRules& rules,
                                     Condition ended) {
  auto& lm = fit.lm;
  const Number zero(0);
  const auto stuck = lm.outcome == Number(LmOutcome::stuck);
  const auto usable = stuck || lm.outcome == Number(LmOutcome::settled);
  for (int i = 0; i < fit.model.size(); ++i) {
    lm.penalty[i] =
        where(pushes_outward(limits, i, lm.point[i], -fit.model.gradient(i)), Number(-1), zero);
  }
  fit.model.solve(lm.penalty, lm.step);
  fit.decrease = zero;
  for (int i = 0; i < fit.model.size(); ++i)
    fit.decrease = fit.decrease - fit.model.gradient(i) * lm.step[i];
  fit.rounding = residual_rounding(fit.model, lm.point, fit.data_squared, Number(rules.epsilon));
  constexpr double noise_margin = 10;
  const auto exhausted =
      fit.decrease <= where(stuck, Number(noise_margin) * lm.noise, fit.rounding);
  const Number longest = where(stuck, Number(1), Number(Fit::longest_last_step));
  const auto stationary = exhausted || fit.decrease <= longest * fit.allowed;
  // Under a tight tolerance, a descent can settle on a short step before it is stationary.
  const auto may_go_on = !stuck && !exhausted && lm.iterations < Number(rules.max_iterations);
  fit.is_last = where(ended, where(exhausted || stuck, Number(1), zero), fit.is_last);
  fit.enter(FitPhase::doubtful, ended && !(usable && (stationary || may_go_on)));
  return ended && usable && stationary;
}

/// Takes in a probe: the change in the gradient is the Hessian times the direction. Gives up where
/// the cost curves much less than JᵀJ says, as at a saddle, or where a column's square has doubled
/// or halved within a hundredth of a standard error, as on a plateau.
template <class Number, class Fit, class Triangle>
TALWEG_KERNEL void take_probe(Fit& fit, const Triangle& seen, Number cost) {
  constexpr double least_curvature_ratio = 0.25;
  const auto probing = fit.is(FitPhase::probing);
  const int size = fit.model.size();
  auto regular = is_finite(cost);
  Number curvature(0);
  for (int i = 0; i < size; ++i) {
    const Number diagonal = seen[packed(i, i)];
    regular = regular && diagonal < Number(2) * fit.model.diagonal(i) &&
              Number(2) * diagonal > fit.model.diagonal(i);
    curvature = curvature + fit.direction[i] * (seen[packed(i, size)] - fit.model.gradient(i));
  }
  fit.curvature_ratio = curvature / (fit.probe_scale * fit.direction_squared);
  regular = regular && fit.curvature_ratio > Number(least_curvature_ratio * Fit::fine);
  const Number amount = fit.cg_residual_squared / curvature;
  for (int i = 0; i < size; ++i) {
    fit.cg_residual[i] =
        fit.cg_residual[i] - amount * (seen[packed(i, size)] - fit.model.gradient(i));
  }
  fit.probes = fit.probes + Number(1);
  fit.enter(FitPhase::shallow,
            probing && fit.curvature_ratio <= Number(least_curvature_ratio) * fit.fineness);
  fit.enter(FitPhase::doubtful, probing && !regular);
}

/// Draws a right-hand side that has a share of about 1 in each direction that JᵀJ = UᵀDU whitens,
/// and adds the last step to it, with the sign that cannot cancel.
template <class Number, class Fit, class Condition>
TALWEG_KERNEL void begin_probes(Fit& fit, Condition chosen) {
  const Number zero(0);
  const auto& factors = fit.model.work;
  const int size = fit.model.size();
  Number along = zero;
  for (int j = 0; j < size; ++j) {
    // Uneven shares, between 0.7 and 1.3, keep a symmetry of the model from hiding a direction.
    const double share = (j % 3 == 1 ? -0.01 : 0.01) * (70 + j * 37 % 61);
    const Number inverse = factors[packed(j, j)];
    fit.lm.penalty[j] = where(inverse > zero, Number(share) / sqrt(inverse), zero);
    Number entry = fit.lm.penalty[j];
    for (int i = 0; i < j; ++i) entry = entry + factors[packed(i, j)] * fit.lm.penalty[i];
    fit.cg_residual[j] = where(chosen, entry, fit.cg_residual[j]);
    along = along + entry * fit.lm.step[j];
  }
  const Number pull =
      where(along < zero, Number(Fit::last_step_share), Number(-Fit::last_step_share)) /
      sqrt(fit.allowed);
  for (int j = 0; j < size; ++j) {
    fit.cg_residual[j] = fit.cg_residual[j] +
                         where(chosen && fit.is_last == zero, pull * fit.model.gradient(j), zero);
  }
  fit.probes = where(chosen, zero, fit.probes);
  fit.enter(FitPhase::probing, chosen);
}

/// A Gauss-Newton step errs by as much as the Hessian differs from JᵀJ along it. The first probe
/// has the last step in it, and where that would end outside the tolerance, the descent goes on.
template <class Number, class Fit, class Limits>
TALWEG_KERNEL void check_last_step(Fit& fit, const Limits& limits, const SmallFitRules& rules,
                                   Number cg_residual_squared) {
  auto& lm = fit.lm;
  const Number off = fit.curvature_ratio - Number(1);
  const Number share = off * off * fit.cg_residual_squared +
                       fit.curvature_ratio * fit.curvature_ratio * cg_residual_squared;
  const auto resumes = fit.is(FitPhase::probing) && fit.probes == Number(1) &&
                       fit.is_last == Number(0) && fit.decrease > fit.allowed &&
                       share > Number(2 * Fit::last_step_share * Fit::last_step_share);
  if (!any(resumes)) return;
  const Number iterations = lm.iterations;
  lm_begin(lm, fit.model.size(), Number(0), resumes);
  lm.iterations = iterations;
  lm.predicted_decrease = where(resumes, fit.decrease, lm.predicted_decrease);
  lm.stiffness = where(resumes, Number(1), lm.stiffness);
  for (int i = 0; i < fit.model.size(); ++i)
    lm.trial[i] = where(resumes, within(limits, i, lm.point[i] + lm.step[i]), lm.trial[i]);
  fit.enter(FitPhase::descending, resumes);
  fit.enter(FitPhase::doubtful, resumes && iterations >= Number(rules.max_iterations));
}

/// Names the next probe. Conjugate gradients cannot shrink their residual along a direction that
/// curves downward without meeting one, so a small residual verifies the minimum.
template <class Number, class Fit, class Limits>
TALWEG_KERNEL void aim_probe(Fit& fit, const Limits& limits, const SmallFitRules& rules) {
  // The square of the residual's share that is left.
  constexpr double small_residual = 1e-2;
  const Number zero(0);
  auto& lm = fit.lm;
  auto& solved = lm.penalty;
  const int size = fit.model.size();
  for (int i = 0; i < size; ++i) solved[i] = fit.cg_residual[i];
  solve_factored<Number>(fit.model.size(), fit.model.work, solved);
  Number squared = zero;
  for (int i = 0; i < size; ++i) squared = squared + solved[i] * fit.cg_residual[i];
  check_last_step(fit, limits, rules, squared);
  fit.enter(FitPhase::verified, fit.is(FitPhase::probing) && (squared < Number(small_residual) ||
                                                              fit.probes >= Number(size)));

  const auto probing = fit.is(FitPhase::probing);
  const auto first = fit.probes == zero;
  const Number kept = squared / fit.cg_residual_squared;
  fit.cg_residual_squared = squared;
  fit.direction_squared = where(first, squared, squared + kept * kept * fit.direction_squared);
  fit.probe_scale = sqrt(larger(Number(Fit::probe_in_errors) * lm.cost / fit.freedom(),
                                Number(Fit::probe_in_rounding) * fit.rounding) /
                         fit.direction_squared);
  for (int i = 0; i < size; ++i) {
    fit.direction[i] = where(first, solved[i], solved[i] + kept * fit.direction[i]);
    const Number probe = lm.point[i] + fit.probe_scale * fit.direction[i];
    fit.enter(FitPhase::doubtful, probing && !(within(limits, i, probe) == probe));
    lm.trial[i] = where(probing, probe, lm.trial[i]);
  }
}

/// `seen` and `cost` are those at `lm.trial`, with a NaN cost where a derivative is not finite.
/// Each finished lane's last step and factors are left by a call that `pauses`, or leaves none
/// busy.
template <class Number, class Fit, class Triangle, class Limits>
[[gnu::flatten]] TALWEG_KERNEL void advance_fit(Fit& fit, const Triangle& seen, Number cost,
                                                const Limits& limits, const SmallFitRules& rules,
                                                bool pauses) {
  const auto fresh = fit.phase <= Number(FitPhase::projecting);
  const auto asked = fit.is(FitPhase::projecting);
  if (any(fresh)) start_fit<Number>(fit, limits, rules, fresh);
  const auto steps = fit.is(FitPhase::descending);
  if (any(steps)) descend_fit(fit, seen, cost, limits, rules);
  const auto too_low = steps && fresh && outgrows_start<Number>(fit, rules);
  if (any(too_low || asked)) project_start<Number>(fit, limits, rules, asked && steps, too_low);
  const auto ended = steps && !(fit.lm.outcome == Number(LmOutcome::running));
  if (any(fit.is(FitPhase::probing))) take_probe(fit, seen, cost);
  if (!any(ended || fit.is(FitPhase::probing)) && any(fit.is_busy()) && !pauses) return;
  // Probes alone leave the factors as they were.
  if (any(steps || fresh)) {
    const auto arrived = test_stationarity<Number>(fit, limits, rules, ended);
    if (any(arrived)) begin_probes<Number>(fit, arrived);
  }
  aim_probe<Number>(fit, limits, rules);
}

/// Whether the residuals are more than rounding error, so that they can show structure.
template <class Number, class Fit>
TALWEG_KERNEL auto has_residuals(const Fit& fit) {
  constexpr double rounding_margin = 100;
  return fit.lm.cost > larger(Number(least_misfit * least_misfit) * fit.data_squared,
                              Number(rounding_margin) * fit.rounding);
}

/// Calls `write(i, j, entry)` for the diagonal of the inverse of JᵀJ, or for its whole triangle,
/// after such a call. Returns where the fit is verified, and determines every parameter.
template <class Number, class Fit, class Write>
[[gnu::flatten]] TALWEG_KERNEL auto record_errors(Fit& fit, const SmallFitRules& rules,
                                                  Write write) {
  const Number zero(0);
  auto& factors = fit.model.work;
  const int size = fit.model.size();
  auto determined = fit.is(FitPhase::verified);
  auto blocked = Number(1) < zero;
  for (int i = 0; i < size; ++i) blocked = blocked || factors[packed(i, i)] == zero;
  if (any(determined && blocked)) {
    for (int k = 0; k < triangle_size(size); ++k) factors[k] = fit.model.gram[k];
    factorize(fit.model.size(), factors, fit.model.least_pivot);
  }
  invert_unit_factor<Number>(fit.model.size(), factors);
  for (int j = 0; j < size; ++j) {
    for (int i = 0; i <= j; ++i) {
      if (i < j && !rules.full_covariance) continue;
      Number entry = factors[packed(j, j)];
      if (i < j) entry = entry * factors[packed(i, j)];
      for (int k = j + 1; k < size; ++k)
        entry = entry + factors[packed(i, k)] * factors[packed(k, k)] * factors[packed(j, k)];
      write(i, j, entry);
      if (i < j) continue;
      determined = determined && factors[packed(j, j)] > zero &&
                   entry * fit.model.diagonal(j) <= Number(rules.most_inflation);
    }
  }
  return determined;
}

}  // namespace talweg
