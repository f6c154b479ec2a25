// Solving a system at many times.
#include "ode/integrator.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/interrupt.hpp"
#include "linalg/vectors.hpp"
#include "talweg/result.hpp"

namespace talweg::ode {
namespace {

constexpr double rounding = std::numeric_limits<double>::epsilon();
// A state that has decayed is followed to relative accuracy down to this share of its peak.
constexpr double followed_share = 1e-4;

thread_local double work_done = 0;

// The next step's length over this one's. An error of NaN means that the attempt failed.
double growth_after(double error, double order) {
  constexpr double safety = 0.85;
  constexpr double least = 0.1;
  constexpr double most = 8;
  constexpr double after_failure = 0.3;
  if (std::isnan(error)) return after_failure;
  return std::clamp(safety * std::exp(-std::log(error) / order), least, most);
}

// Enough steps for a cycle between each two times; and for some hundreds more, unless it is a
// trial.
std::size_t usual_budget(double tolerance, std::size_t times) {
  constexpr double steps_in_trial_cycle = 30;
  const double cycles = static_cast<double>(times) + (tolerance >= trial_tolerance ? 50 : 500);
  return static_cast<std::size_t>(cycles * steps_in_trial_cycle *
                                  std::pow(trial_tolerance / tolerance, 0.2));
}

}  // namespace

double work_of_thread() { return work_done; }

double Step::measure(std::span<const double> errors) const {
  double largest = 0;
  double total = 0;
  for (std::size_t k = 0; k < errors.size(); ++k) {
    largest = std::max(largest, std::abs(errors[k]) / std::max(sizes[k], std::abs(next[k])));
    total += errors[k] + next[k];
  }
  return std::isfinite(total) ? largest / tolerance : unknown;
}

Integrator::Integrator(const System& system)
    : system_(system),
      slopes_(system, system.slopes, system.problem.varying, system.problem.varying),
      initial_(system, system.initial, system.problem.varying, system.problem.varying),
      modes_(system, system.modes, 0, 0),
      crossings_(system, system.modes, system.problem.varying + 1, system.problem.varying + 1),
      jacobian_(system, system.slopes, system.size(), 0),
      explicit_(make_explicit_stepper(system, slopes_)),
      start_((system.size() + 1) * (system.problem.varying + 1)),
      floors_(system.size()),
      peaks_(system.size()),
      leverage_(system.problem.varying),
      held_(system.switches.size()),
      wanted_(held_.size()),
      scratch_(system.components()) {
  step_.values = step_.next = step_.sizes = scratch_;
}

void Integrator::set_everywhere(std::size_t parameter, double value) {
  for (Tangents* each : {&slopes_, &initial_, &modes_, &crossings_, &jacobian_})
    each->set(parameter, value);
}

bool Integrator::solve(std::span<const double> inputs, std::span<const double> times,
                       std::span<double> out) {
  // The derivatives need fewer digits than the values.
  constexpr double looser = 10;
  // Until a state has shown its size, it is taken to reach at least this share of the largest one.
  constexpr double presumed_share = 1e-6;
  times_ = times;
  out_ = out;
  for (std::size_t k = 0; k < inputs.size(); ++k) set_everywhere(k, inputs[k]);
  for (std::size_t j = 0; j < leverage_.size(); ++j)
    leverage_[j] = looser / (inputs[j] != 0 ? std::abs(inputs[j]) : 1);
  step_.tolerance = inputs.back();
  initial_.run(0, scratch_.data(), start_.data());
  step_.origin = start_[system_.size()];

  const std::span<const double> states = std::span(start_).first(system_.size());
  const double largest = linalg::largest(states) > 0 ? linalg::largest(states) : 1;
  for (std::size_t i = 0; i < states.size(); ++i) {
    floors_[i] = states[i] == 0 ? presumed_share * largest
                                : std::clamp(std::abs(states[i]), rounding * largest,
                                             presumed_share * largest);
  }
  most_steps_ = system_.problem.most_steps > 0 ? system_.problem.most_steps
                                               : usual_budget(step_.tolerance, times.size());
  if (!solve_both_legs()) return !interrupted();

  // A state that stayed below its floor has another unit, and is solved for again at its own scale.
  // If that takes far longer, the state is only the rounding of terms that cancel.
  bool is_coarse = false;
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (peaks_[i] == 0 || peaks_[i] >= floors_[i]) continue;
    floors_[i] = std::max(followed_share * peaks_[i], std::numeric_limits<double>::min());
    is_coarse = true;
  }
  if (!is_coarse) return true;
  std::vector<double> finer(out.size());
  out_ = finer;
  most_steps_ = std::min(most_steps_, 2000 + 20 * steps_);
  if (!solve_both_legs()) return !interrupted();
  std::ranges::copy(finer, out.begin());
  return true;
}

bool Integrator::solve_both_legs() {
  std::ranges::fill(out_, unknown);
  std::ranges::fill(peaks_, 0);
  steps_ = 0;
  if (!std::isfinite(step_.origin)) return false;
  const std::ptrdiff_t first = std::ranges::lower_bound(times_, step_.origin) - times_.begin();
  const bool forward = follow({first, std::ssize(times_), 1});
  const bool backward = follow({first - 1, -1, -1});
  work_done += static_cast<double>(steps_ * scratch_.size());
  return forward && backward;
}

// A later initial time moves the whole solution with it.
void Integrator::begin() {
  const std::size_t size = system_.size();
  step_.time = 0;
  std::ranges::fill(step_.sizes, 0);
  for (std::size_t j = 0; j <= leverage_.size(); ++j)
    std::copy_n(&start_[j * (size + 1)], size, &step_.values[j * size]);
  std::ranges::fill(held_, unknown);
  for (std::size_t k = 0; k < held_.size(); ++k) {
    modes_change(0, step_.values);
    adopt_mode(k);
  }
  slopes_.run(step_.origin, step_.values.data(), scratch_.data());
  for (std::size_t j = 1; j <= leverage_.size(); ++j) {
    const double delay = start_[j * (size + 1) + size];
    for (std::size_t i = 0; delay != 0 && i < size; ++i)
      step_.values[j * size + i] -= scratch_[i] * delay;
  }
  update_sizes();
  stepper_ = explicit_.get();
  stepper_->restart(step_);
}

// A size is forgotten slowly, so that a state that only passes through zero keeps its steps.
void Integrator::update_sizes() {
  constexpr double remembered = 0.8;
  const std::size_t size = system_.size();
  for (std::size_t i = 0; i < size; ++i) {
    const double now = std::abs(step_.values[i]);
    peaks_[i] = std::max(peaks_[i], now);
    const double own = step_.sizes[i] = std::max(std::max(now, remembered * step_.sizes[i]),
                                                 std::max(floors_[i], followed_share * peaks_[i]));
    for (std::size_t j = 0, k = size + i; j < leverage_.size(); ++j, k += size)
      step_.sizes[k] = std::max(own * leverage_[j], std::abs(step_.values[k]));
  }
}

// After `begin`, which leaves the slopes in the scratch.
double Integrator::first_length(double span) const {
  constexpr double share = 0.01;
  double length = share * span;
  for (std::size_t i = 0; i < system_.size(); ++i) {
    if (step_.values[i] != 0)
      length = std::fmin(length, share * step_.sizes[i] / std::abs(scratch_[i]));
  }
  return std::max(length, rounding * span);
}

void Integrator::write_outputs(Leg& leg, double until) {
  for (; leg.next != leg.end; leg.next += leg.direction) {
    const double time = times_[leg.next] - step_.origin;
    if (std::abs(time) > until) return;
    if (time != 0) stepper_->interpolate(step_, time, scratch_);
    std::ranges::copy(time != 0 ? scratch_ : step_.values, &out_[leg.next * scratch_.size()]);
  }
}

// Distances here are from the origin, whichever way the leg runs.
bool Integrator::follow(Leg leg) {
  // The implicit method's steps cost several times as much, so it must save many.
  constexpr double steps_worth_saving = 60;
  constexpr double longest_share = 0.25;
  constexpr std::size_t steps_between_checks = 1024;
  if (leg.next == leg.end) return true;
  const auto direction = static_cast<double>(leg.direction);
  const double span = std::abs(times_[leg.end - leg.direction] - step_.origin);
  begin();
  double length = first_length(span);
  write_outputs(leg, 0);
  std::optional<double> stop;
  for (double from = 0; from < span;) {
    ++steps_;
    if (steps_ > most_steps_ || !(length > 4 * rounding * from && length > 0) ||
        (steps_ % steps_between_checks == 0 && interrupted()))
      return false;
    const double to = stop.value_or(std::min(from + length, span));
    const bool meets_switch = std::exchange(stop, std::nullopt).has_value();
    step_.length = direction * (to - from);
    const double error = stepper_->attempt(step_);
    const double proposed = (to - from) * growth_after(error, stepper_->error_order());
    if (!(error <= 1)) {
      length = proposed;
      continue;
    }
    if (!meets_switch && !held_.empty() && modes_change(direction * to, step_.next)) {
      stop = time_of_switch(rounding * span);
      continue;
    }
    if (!meets_switch) length = std::min(proposed, longest_share * span);
    write_outputs(leg, to);
    stepper_->accept(step_);
    std::swap(step_.values, step_.next);
    step_.time = direction * (from = to);
    if (meets_switch) cross_switches();
    update_sizes();
    if (stepper_->is_held_back() && span - from > steps_worth_saving * length) {
      if (!implicit_) implicit_ = make_implicit_stepper(system_, slopes_, jacobian_);
      (stepper_ = implicit_.get())->restart(step_);
    }
  }
  return true;
}

bool Integrator::modes_change(double time, const std::vector<double>& values) {
  modes_.run(step_.origin + time, values.data(), wanted_.data());
  for (std::size_t k = 0; k < wanted_.size(); ++k) {
    const std::vector<double>* x = system_.switches[k].x;
    if (x != nullptr)
      wanted_[k] = static_cast<double>(std::ranges::upper_bound(*x, wanted_[k]) - x->begin());
  }
  return wanted_ != held_;
}

void Integrator::adopt_mode(std::size_t k) {
  held_[k] = wanted_[k];
  const auto [x, y] = system_.switches[k];
  if (x == nullptr) return set_everywhere(system_.mode(k), held_[k]);
  const auto above = static_cast<std::size_t>(held_[k]);
  const std::size_t below = std::max<std::size_t>(above, 1) - 1;
  const bool inside = above > 0 && above < x->size();
  set_everywhere(system_.mode(k), (*x)[below]);
  set_everywhere(system_.mode(k) + 1, (*y)[below]);
  set_everywhere(system_.mode(k) + 2,
                 inside ? ((*y)[above] - (*y)[below]) / ((*x)[above] - (*x)[below]) : 0);
}

// The distance to the first point of the last attempt at which a mode has changed, by bisection.
double Integrator::time_of_switch(double resolution) {
  constexpr std::size_t cost_in_steps = 8;
  steps_ += cost_in_steps;
  double before = step_.time;
  double after = step_.time + step_.length;
  while (std::abs(after - before) > resolution) {
    const double middle = (before + after) / 2;
    stepper_->interpolate(step_, middle, scratch_);
    (modes_change(middle, scratch_) ? after : before) = middle;
  }
  return std::abs(after);
}

// Where the slopes jump from f⁻ to f⁺ at a time τ that moves with an input, that input's
// sensitivities jump by (f⁻ - f⁺)·∂τ/∂q. A switch that another sets off has that one's τ.
void Integrator::cross_switches() {
  const std::size_t size = system_.size();
  const std::size_t count = held_.size();
  const double time = step_.origin + step_.time;
  modes_change(step_.time, step_.values);
  const std::vector<double> first_wanted = wanted_;
  slopes_.run(time, step_.values.data(), scratch_.data());
  std::vector<double> directions = step_.values;
  directions.insert(directions.end(), scratch_.begin(), scratch_.begin() + std::ssize(floors_));
  std::vector<double> rates(count * (leverage_.size() + 2));
  crossings_.run(time, directions.data(), rates.data());

  std::size_t cause = 0;
  for (std::size_t k = 0; k < count; ++k) {
    if (wanted_[k] == held_[k]) continue;
    if (first_wanted[k] != held_[k]) cause = k;
    adopt_mode(k);
    slopes_.run(time, step_.values.data(), step_.next.data());
    const double approach = rates[(leverage_.size() + 1) * count + cause];
    for (std::size_t j = 1; approach != 0 && j <= leverage_.size(); ++j) {
      const double delay = -rates[j * count + cause] / approach;
      for (std::size_t i = 0; i < size; ++i)
        step_.values[j * size + i] += (scratch_[i] - step_.next[i]) * delay;
    }
    std::swap(scratch_, step_.next);
    modes_change(step_.time, step_.values);
  }
  stepper_->restart(step_);
}

}  // namespace talweg::ode
