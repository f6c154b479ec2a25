// Running Levenberg-Marquardt on one dense problem.
#include "solve/squares/descent.hpp"

#include <cmath>
#include <utility>

#include "core/interrupt.hpp"

namespace talweg::squares {
namespace {

struct BySecant final : Residuals {
  explicit BySecant(Residuals& inner) : inner(inner) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    return inner.fold_by_secant(point, kind, triangle);
  }
  [[nodiscard]] double resolution() const override { return inner.resolution(); }

  Residuals& inner;
};

}  // namespace

Descent::Descent(Site& site, const Settings& settings)
    : site_(site), settings_(settings), memory_(4 * site.point.size()) {
  const auto part = [&](std::size_t k) {
    return std::span(memory_).subspan(k * site.point.size(), site.point.size());
  };
  state_.point = site.point;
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
  const LmSettings<double> settings = {
      .tolerance = settings_.tolerance,
      .max_iterations = static_cast<double>(settings_.max_iterations - iterations_),
      .data_squared = site_.data_squared(),
      .least_pivot = kind == Fold::gram ? 1e-11 : 0,
      .epsilon = epsilon};
  std::ranges::copy(state_.point, state_.trial.begin());
  lm_begin(state_, site_.model.size(), damping, true);
  do {
    if (lm_judge(state_, site_.model.size(), evaluate_trial(kind)))
      std::swap(site_.model, site_.nearby);
    if (state_.outcome == LmOutcome::running) lm_propose(state_, site_.model, *this, settings);
  } while (state_.outcome == LmOutcome::running && !interrupted());
  site_.cost = state_.cost;
  iterations_ += static_cast<std::size_t>(std::max(state_.iterations, 0.0));
  return static_cast<int>(state_.outcome);
}

// With no damping on the linear parameters, and an exact solve for them at each trial, the steps
// are those of Kaufman's variable projection (1975).
double Descent::evaluate_trial(Fold kind) {
  const bool first = std::exchange(at_start_, false);
  const bool asked = settings_.projecting || (first && settings_.project_start);
  if (!first && site_.looks_are_dear()) {
    const double alone = site_.cost_at(state_.trial);
    if (!(alone <= state_.cost + state_.noise)) return alone;
    if (state_.cost - alone > std::max(0.75 * state_.predicted_decrease, state_.noise))
      glide(kind, alone);
  }
  double cost = site_.look_at(state_.trial, kind);
  if (first) site_.first_cost = cost;
  // A solve from far away is accurate only relative to that distance, and may need repeating.
  for (int solves = 0; (asked || first) && solves < 4 && !std::isnan(cost); ++solves) {
    solve_linear_part();
    if (!(asked || starts_too_small()) || !(site_.nearby.decrease(state_.step) > 1e-9 * cost))
      break;
    for (int i = 0; i < site_.model.size(); ++i) {
      state_.trial[i] = std::clamp(state_.trial[i] + state_.step[i], lower(i), upper(i));
    }
    const double before = std::exchange(cost, site_.look_at(state_.trial, kind));
    if (!(cost < 1e-12 * before)) break;
  }
  return cost;
}

// Moves the trial on by secant steps of one call each, before new differences are paid for. Only
// those differences ever end a run.
void Descent::glide(Fold kind, double cost) {
  BySecant secant(site_.problem.residuals);
  std::vector<double> step(state_.trial.size());
  std::vector<double> next(step.size());
  for (double& penalty : state_.penalty) penalty *= 0.1;
  for (std::size_t count = 0; count < secant.inner.calls_in_fold() / 2; ++count) {
    if (std::isnan(site_.nearby.evaluate(secant, state_.trial, kind))) return;
    site_.nearby.solve(state_.penalty, step);
    for (int i = 0; i < site_.model.size(); ++i) {
      next[i] = std::clamp(state_.trial[i] + step[i], lower(i), upper(i));
      step[i] = next[i] - state_.trial[i];
    }
    const double promised = site_.nearby.decrease(step);
    if (!(promised > std::max({1e-5 * (state_.cost - cost), 1e-9 * cost, state_.noise}))) return;
    const double before = std::exchange(cost, site_.cost_at(next));
    if (!(before - cost > 0.1 * promised)) return;
    std::ranges::copy(next, state_.trial.begin());
  }
}

void Descent::solve_linear_part() {
  const std::span<double> trial = state_.trial;
  for (int i = 0; i < site_.model.size(); ++i) {
    const bool moves = site_.problem.linear[i] != 0 &&
                       !pushes_outward(*this, i, trial[i], -site_.nearby.gradient(i));
    state_.penalty[i] = moves ? 0 : -1;
  }
  site_.nearby.solve(state_.penalty, state_.step);
  for (int i = 0; i < site_.model.size(); ++i) {
    state_.step[i] = std::clamp(trial[i] + state_.step[i], lower(i), upper(i)) - trial[i];
  }
}

// A term's shape is moved in inverse proportion to its height, so a height that starts much too
// small throws the first step far off. It is solved for first, unless that would change a sign.
bool Descent::starts_too_small() const {
  bool too_small = false;
  for (int i = 0; i < site_.model.size(); ++i) {
    if (state_.trial[i] == 0) continue;
    const double growth = state_.step[i] / state_.trial[i];
    if (growth <= -1) return false;
    too_small = too_small || growth > 1;
  }
  return too_small;
}

// Where the model barely responds, as on a sharp step, a step that promises nothing can be long.
void Descent::take_last_step() {
  const double short_step = std::max(1e-6, 10 * settings_.tolerance);
  const bool is_short = std::ranges::equal(state_.step, state_.point, [&](double step, double at) {
    return std::abs(step) <= short_step * std::abs(at);
  });
  if (!is_short && !(site_.cost_at(state_.trial) <= site_.cost + 10 * state_.noise)) return;
  std::ranges::copy(state_.trial, site_.point.begin());
  site_.cost -= std::clamp(state_.predicted_decrease, 0.0, site_.cost);
}

}  // namespace talweg::squares
