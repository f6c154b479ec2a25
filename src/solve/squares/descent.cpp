// The loop around the Levenberg-Marquardt transition, for every kind of linear model.
#include "solve/squares/descent.hpp"

#include <cmath>
#include <utility>

#include "core/interrupt.hpp"
#include "linalg/vectors.hpp"

namespace talweg::squares {
namespace {

// A share of the cost that is not worth a further evaluation.
constexpr double negligible_gain = 1e-9;

}  // namespace

Descent::Descent(Iterate& at, const Settings& settings, StopRule* rule)
    : at_(at), settings_(settings), rule_(rule), memory_(4 * at.point.size()) {
  const auto part = [&](std::size_t k) {
    return std::span(memory_).subspan(k * at.point.size(), at.point.size());
  };
  state_.point = at.point;
  state_.trial = part(0);
  state_.step = part(1);
  state_.scale = part(2);
  state_.penalty = part(3);
}

int Descent::run(Fold kind, double damping, std::span<const char> held) {
  held_ = held;
  const int outcome = iterate(kind, damping);
  return outcome == LmOutcome::ill_conditioned ? iterate(Fold::qr, state_.damping) : outcome;
}

int Descent::iterate(Fold kind, double damping) {
  constexpr double least_gram_pivot = 1e-11;
  LmSettings<double> settings = {
      .max_iterations = static_cast<double>(settings_.max_iterations - iterations_),
      .data_squared = at_.data_squared(),
      .epsilon = epsilon};
  const int size = at_.model->size();
  std::ranges::copy(state_.point, state_.trial.begin());
  lm_begin(state_, size, damping, true);
  for (std::size_t trials = 1; state_.outcome == LmOutcome::running; ++trials) {
    const double before = trials > 1 ? state_.cost : unknown;
    const bool accepted = lm_judge(state_, size, evaluate_trial(kind));
    if (accepted) std::swap(at_.model, at_.trial_model);
    at_.cost = state_.cost;
    if (rule_ != nullptr && trials >= rule_->max_trials && state_.outcome == LmOutcome::running)
      state_.outcome = LmOutcome::out_of_iterations;
    if (state_.outcome != LmOutcome::running || interrupted()) break;
    const double length = rule_ != nullptr && trials > 1 ? linalg::norm(state_.step) : unknown;
    settings.tolerance = settings_.tolerance * at_.inlier_share();
    settings.least_pivot = at_.model->kind() == Fold::gram ? least_gram_pivot : 0;
    lm_propose(state_, *at_.model, *this, settings);
    if (trials == 1) first_decrease_ = state_.predicted_decrease;
    if (rule_ != nullptr &&
        rule_->is_met(at_, {accepted, length, before - at_.cost, state_.predicted_decrease,
                            state_.damping, state_.step}))
      state_.outcome = LmOutcome::settled;
  }
  iterations_ += static_cast<std::size_t>(std::max(state_.iterations, 0.0));
  return static_cast<int>(state_.outcome);
}

// With no damping on the linear parameters, and an exact solve for them at each trial, the steps
// are those of Kaufman's variable projection (1975).
double Descent::evaluate_trial(Fold kind) {
  const bool first = std::exchange(at_start_, false);
  const bool asked = settings_.projecting || (first && settings_.project_start);
  if (!first && at_.problem.evaluator.has_cheap_cost()) {
    const double alone = at_.cost_at(state_.trial);
    if (!(alone <= state_.cost + state_.noise)) return alone;
    constexpr double good_agreement = 0.75;
    if (state_.cost - alone > std::max(good_agreement * state_.predicted_decrease, state_.noise))
      take_secant_steps(kind, alone);
  }
  const double cost = at_.linearize(state_.trial, kind);
  if (first) at_.first_cost = cost;
  const bool considered =
      asked || (first && !settings_.undamped_linear && !settings_.displacement &&
                std::ranges::count(at_.problem.linear, 1) > 0);
  if (!considered || std::isnan(cost)) return cost;
  solve_linear_part();
  if (!(asked || starts_too_small()) ||
      !(at_.trial_model->decrease(state_.step) > negligible_gain * cost))
    return cost;
  for (int i = 0; i < at_.model->size(); ++i)
    state_.trial[i] = std::clamp(state_.trial[i] + state_.step[i], lower(i), upper(i));
  return at_.linearize(state_.trial, kind);
}

// Moves the trial on by secant steps of one call each, before new differences are paid for. Only
// those differences ever end a run.
void Descent::take_secant_steps(Fold kind, double cost) {
  std::vector<double> step(state_.trial.size());
  std::vector<double> next(step.size());
  for (double& penalty : state_.penalty) penalty *= 0.1;
  for (std::size_t count = 0; count < at_.problem.evaluator.calls_in_fold() / 2; ++count) {
    if (std::isnan(at_.trial_model->evaluate_by_secant(state_.trial, kind))) return;
    at_.trial_model->solve(state_.penalty, step);
    for (int i = 0; i < at_.model->size(); ++i) {
      next[i] = std::clamp(state_.trial[i] + step[i], lower(i), upper(i));
      step[i] = next[i] - state_.trial[i];
    }
    const double promised = at_.trial_model->decrease(step);
    if (!(promised > std::max({1e-5 * (state_.cost - cost), negligible_gain * cost, state_.noise})))
      return;
    const double before = std::exchange(cost, at_.cost_at(next));
    if (!(before - cost > 0.1 * promised)) return;
    std::ranges::copy(next, state_.trial.begin());
  }
}

void Descent::solve_linear_part() {
  const std::span<double> trial = state_.trial;
  for (int i = 0; i < at_.model->size(); ++i) {
    const bool moves = at_.problem.linear[i] != 0 &&
                       !pushes_outward(*this, i, trial[i], -at_.trial_model->gradient(i));
    state_.penalty[i] = moves ? 0 : -1;
  }
  at_.trial_model->solve(state_.penalty, state_.step);
  for (int i = 0; i < at_.model->size(); ++i) {
    state_.step[i] = std::clamp(trial[i] + state_.step[i], lower(i), upper(i)) - trial[i];
  }
}

// A term's shape is moved in inverse proportion to its height, so a height that starts much too
// small throws the first step far off. It is solved for first, unless that would change a sign.
bool Descent::starts_too_small() const {
  bool too_small = false;
  for (int i = 0; i < at_.model->size(); ++i) {
    if (state_.trial[i] == 0) continue;
    const double growth = state_.step[i] / state_.trial[i];
    if (growth <= -1) return false;
    too_small = too_small || growth > 1;
  }
  return too_small;
}

bool Descent::shows_convexity() const {
  // A random direction has a smaller share along a given one about once in a thousand.
  constexpr double least_share = 1e-3;
  return settings_.displacement &&
         state_.predicted_decrease * at_.model->size() <
             least_share * least_share * std::max(*settings_.displacement, first_decrease_);
}

// Where the model barely responds, as on a sharp step, a step that promises nothing can be long.
void Descent::take_last_step() {
  const double short_step = std::max(1e-6, 10 * settings_.tolerance);
  bool is_short = true;
  for (int i = 0; i < at_.model->size(); ++i) {
    is_short = is_short && (at_.problem.linear[i] != 0 ||
                            std::abs(state_.step[i]) <= short_step * std::abs(state_.point[i]));
  }
  if (!is_short && !(at_.cost_at(state_.trial) <= at_.cost + clear_of_rounding * state_.noise))
    return;
  std::ranges::copy(state_.trial, at_.point.begin());
  at_.cost -= std::clamp(state_.predicted_decrease, 0.0, at_.cost);
}

Status status_after(int outcome) {
  if (outcome == LmOutcome::running) return Status::interrupted;
  if (outcome == LmOutcome::settled) return Status::converged;
  if (outcome == LmOutcome::not_finite) return Status::not_finite;
  return outcome == LmOutcome::out_of_iterations ? Status::iteration_limit : Status::stalled;
}

}  // namespace talweg::squares
