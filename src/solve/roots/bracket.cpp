// Closing in on a change of sign: by halving, or by Brent's method (1973), which interpolates when
// that does at least as well.
#include <array>

#include "solve/roots/roots.hpp"

namespace talweg::descent {
namespace {

// Halving closes any bracket of doubles in about 2,100 steps.
constexpr int most_bracket_steps = 5000;

struct Reading {
  double x = unknown;
  double value = unknown;
};

class Bracket {
 public:
  Bracket(const RootTask& task, Interval ends)
      : task_(task), best_(read(ends.upper)), other_(read(ends.lower)), last_(other_) {
    step_ = earlier_step_ = best_.x - other_.x;
    put_best_first();
  }

  // Whether the readings so far show a straight line through the bracket, which is then no pole and
  // no jump. That spares the verdict's further evaluations.
  [[nodiscard]] bool looks_linear() const {
    // The readings that count lie between these multiples of the resolution from the root.
    constexpr double nearest_use = 30;
    constexpr double farthest_use = 1e11;
    const double resolution = std::max(best_.value == 0 ? 0 : width(), epsilon * std::abs(best_.x));
    std::array<Reading, 2> nearest = {{{infinity, unknown}, {infinity, unknown}}};
    for (const Reading& reading : readings_) {
      const Reading away = {reading.x - best_.x, reading.value - best_.value};
      if (!(std::abs(away.x) >= nearest_use * resolution &&
            std::abs(away.x) < std::abs(nearest[1].x)) ||
          away.x == 0 || away.x == nearest[0].x)
        continue;
      nearest[1] = away;
      if (std::abs(away.x) < std::abs(nearest[0].x)) std::swap(nearest[0], nearest[1]);
    }
    const double slope = nearest[0].value / nearest[0].x;
    const double agreement = slope / (nearest[1].value / nearest[1].x);
    const double rise = best_.value == 0 ? 0 : std::abs(other_.value - best_.value);
    return agreement > 0.5 && agreement < 2 && std::abs(nearest[0].x) < farthest_use * resolution &&
           rise / resolution / 8 <= std::abs(slope);
  }

  [[nodiscard]] const Reading& best() const { return best_; }
  [[nodiscard]] double width() const { return std::abs(other_.x - best_.x); }
  [[nodiscard]] bool holds_zero() const { return (best_.x < 0) != (other_.x < 0); }
  [[nodiscard]] bool closed() const {
    return !(std::abs(best_.value) > 0) || std::nextafter(best_.x, other_.x) == other_.x;
  }

  [[nodiscard]] double midpoint() const { return best_.x / 2 + other_.x / 2; }

  double interpolate() {
    const double half = midpoint() - best_.x;
    double step = unknown;
    if (std::abs(last_.value) > std::abs(best_.value)) {
      // Newton's form of x as a polynomial in the value, through two points or three.
      const double near = (last_.x - best_.x) / (last_.value - best_.value);
      const double far = (other_.x - last_.x) / (other_.value - last_.value);
      const double bend = last_.x == other_.x ? 0 : (far - near) / (other_.value - best_.value);
      step = best_.value * (bend * last_.value - near);
    }
    const bool safe =
        step / half >= 0 && step / half < 1.5 && std::abs(step) < std::abs(earlier_step_) / 2;
    earlier_step_ = safe ? step_ : half;
    step_ = safe ? step : half;
    return best_.x + step_ == best_.x ? std::nextafter(best_.x, other_.x) : best_.x + step_;
  }

  void narrow(double x) {
    last_ = std::exchange(best_, read(x));
    if ((best_.value < 0) == (other_.value < 0)) {
      other_ = last_;
      step_ = earlier_step_ = best_.x - other_.x;
    }
    put_best_first();
  }

 private:
  [[nodiscard]] Reading read(double x) {
    Reading& reading = readings_[count_++ % readings_.size()] = {x, unknown};
    task_.equations.values({&x, 1}, {&reading.value, 1});
    return reading;
  }

  void put_best_first() {
    if (!(std::abs(other_.value) < std::abs(best_.value))) return;
    std::swap(best_, other_);
    last_ = other_;
  }

  const RootTask& task_;
  // The latest. One that was never taken is not a number.
  std::array<Reading, 16> readings_;
  std::size_t count_ = 0;
  Reading best_;
  Reading other_;  // Of the opposite sign.
  Reading last_;
  double step_;
  double earlier_step_;
};

}  // namespace

std::optional<Interval> bracket_by_secants(const std::function<double(double)>& equation,
                                           double before, double x) {
  Reading last = {before, equation(before)};
  for (int count = 0; count < 30 && std::isnormal(last.value) && std::isfinite(x); ++count) {
    const Reading here = {x, equation(x)};
    if (!std::isfinite(here.value)) break;
    if (here.value != 0 && (here.value < 0) != (last.value < 0))
      return Interval{std::min(last.x, x), std::max(last.x, x)};
    const double step = here.value * ((last.x - x) / (here.value - last.value));
    // Steps that close in from one side, or hit zero, are made to overshoot.
    if (here.value == 0) {
      x += 1e-6 * (x - last.x);
      continue;
    }
    x += step * (std::abs(step) < 1e-3 * std::abs(x) ? 1.01 : 1);
    last = here;
  }
  return {};
}

RootOutcome bracketed_root(const RootTask& task, Interval ends, const RootSettings& settings,
                           Progress& progress) {
  const bool halving = settings.method == RootMethod::bisection;
  const double reach = std::max(std::abs(ends.lower), std::abs(ends.upper));
  Bracket bracket(task, ends);
  const Reading& best = bracket.best();
  progress.begin({&best.x, 1}, std::abs(best.value), unknown);
  std::optional<RootOutcome> stop;
  for (int iteration = 0; iteration < most_bracket_steps && !bracket.closed(); ++iteration) {
    stop = stop_by_rule({&best.x, 1}, {&best.value, 1}, bracket.width(), settings, progress);
    if (stop) break;
    const bool try_zero = bracket.holds_zero() && bracket.width() < epsilon * reach;
    const double x = try_zero && best.x != 0 ? 0
                     : halving               ? bracket.midpoint()
                                             : bracket.interpolate();
    bracket.narrow(x);
    progress.advance({&best.x, 1}, std::abs(best.value), unknown);
  }
  // A narrow bracket may hold a pole, so it is closed unseen before the rule is trusted.
  const bool trusted =
      stop && (!stop->converged() || (settings.ftol && stop->size() <= *settings.ftol));
  for (int iteration = 0; iteration < most_bracket_steps && stop && !trusted; ++iteration) {
    if (bracket.closed() || bracket.looks_linear()) break;
    bracket.narrow(bracket.interpolate());
  }
  RootOutcome outcome = trusted                  ? *stop
                        : bracket.looks_linear() ? found_root({best.x}, {best.value})
                                                 : judge_root(task, {best.x}, {&reach, 1});
  if (stop && outcome.converged()) outcome = *stop;
  if (outcome.status == Status::no_root && best.value != 0) outcome.message = pole_or_jump;
  outcome.method = halving ? RootMethod::bisection : RootMethod::brent;
  return outcome;
}

}  // namespace talweg::descent
